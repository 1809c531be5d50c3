//! Charts: bars for a label and numbers, and a time line for a date and numbers. Each number has its own panel.

mod axis;
mod svg;
mod text;

use anyhow::{Result, ensure};

use super::file::Destination;
use super::grid::{self, Cell, Kind};
use crate::base::terminal;
use crate::exec::{Env, Stream};
use crate::value::extended;

/// A chart is held in memory, and far less than this is already more than the eye takes in.
const MAX_DOCUMENTS: u64 = 100_000;
const MAX_CELLS: usize = 2_000_000;
const MAX_PANELS: usize = 50;
const LABEL_BYTES: usize = 200;

pub fn print(documents: Stream, is_picture: bool, out: &Destination, env: Env) -> Result<()> {
    let (mut fields, mut count, mut held) = (Vec::<Field>::new(), 0, 0);
    let take = |block: Vec<u8>, columns: &grid::Columns| {
        fields.resize_with(columns.count(), Field::default);
        for row in grid::rows(&block) {
            held += grid::cells(row).map(|cell| fields[cell.column].add(count, cell)).count();
            count += 1;
            ensure!(
                count as u64 <= MAX_DOCUMENTS && held <= MAX_CELLS,
                "a chart is limited to {MAX_DOCUMENTS} documents and {MAX_CELLS} values: $group or $project them first"
            );
        }
        Ok(())
    };
    let headings = grid::tabulate(documents, env, take, || Ok(()))?.headings();
    out.documents.add(count);
    fields.iter_mut().zip(headings).for_each(|(field, heading)| field.name = terminal::visible(&heading));
    let chart = if count == 0 { Chart::default() } else { Chart::of(&fields, count)? };
    let drawing = match is_picture {
        true => svg::draw(&chart),
        false => text::draw(&chart, out.terminal_width().unwrap_or(80), out.has_colour()),
    };
    out.write(drawing.as_bytes())
}

/// The cells of one column.
#[derive(Default)]
struct Field {
    name: String,
    /// By row, in order. Nulls are left out.
    cells: Vec<(usize, Kind, String)>,
}

impl Field {
    fn add(&mut self, row: usize, cell: Cell) {
        if cell.kind != Kind::Null {
            let kept = if cell.kind == Kind::Number { cell.text.len() } else { cell.text.len().min(LABEL_BYTES) };
            self.cells.push((row, cell.kind, terminal::visible(&cell.text[..kept])));
        }
    }

    fn text(&self, row: usize) -> Option<&str> {
        self.cells.binary_search_by_key(&row, |cell| cell.0).ok().map(|at| self.cells[at].2.as_str())
    }

    fn is(&self, kind: Kind) -> bool {
        self.cells.iter().all(|cell| cell.1 == kind)
    }

    fn is_key(&self) -> bool {
        self.name == "_id" || self.name.starts_with("_id.")
    }

    fn is_time(&self) -> bool {
        self.cells.iter().all(|(_, kind, text)| *kind != Kind::Number && time(text).is_some())
    }
}

/// A date, or text such as `2024-03`, `2024/03/01` or `2024-03-01 09:00`.
fn time(text: &str) -> Option<i64> {
    let text = Some(text.replace('/', "-")).filter(|text| text.as_bytes().get(4) == Some(&b'-'))?;
    extended::date(if text.len() == 7 { text + "-01" } else { text }.as_bytes()).ok()
}

#[derive(Default)]
struct Chart {
    panels: Vec<Panel>,
    /// What could not be drawn.
    note: Option<String>,
}

struct Panel {
    title: String,
    marks: Marks,
}

enum Marks {
    Bars(Vec<Bar>),
    /// Times in order, with their values.
    Line(Vec<(i64, f64)>),
}

struct Bar {
    label: String,
    /// Zero for what is no finite number.
    value: f64,
    figure: String,
}

impl Chart {
    fn of(fields: &[Field], count: usize) -> Result<Self> {
        let (labels, numbers) = roles(fields);
        ensure!(!numbers.is_empty(), "a chart needs a field of numbers, such as the count that $sortByCount gives");
        let chart = match labels.iter().position(|field| field.is_time() && field.cells.len() > 1) {
            Some(at) => Self::lines(labels[at], &[&labels[..at], &labels[at + 1..]].concat(), &numbers, count)?,
            None => Self::bars(&labels, &numbers, count)?,
        };
        Ok(chart)
    }

    fn bars(labels: &[&Field], numbers: &[&Field], count: usize) -> Result<Self> {
        check_panels(numbers.len())?;
        let panel = |field: &&Field| {
            let bar = |row| {
                let figure = field.text(row).unwrap_or("null");
                Bar { label: label(labels, row), value: number(figure).unwrap_or(0.0), figure: axis::shorten(figure) }
            };
            Panel { title: field.name.clone(), marks: Marks::Bars((0..count).map(bar).collect()) }
        };
        Ok(Self { panels: numbers.iter().map(panel).collect(), note: None })
    }

    /// A panel for each number and each value of the other labels.
    fn lines(times: &Field, labels: &[&Field], numbers: &[&Field], count: usize) -> Result<Self> {
        let mut series = std::collections::BTreeMap::<_, Vec<_>>::new();
        for (row, _, text) in &times.cells {
            for (at, field) in numbers.iter().enumerate() {
                if let Some(point) = time(text).zip(field.text(*row).and_then(number)) {
                    series.entry((at, label(labels, *row))).or_default().push(point);
                    check_panels(series.len())?;
                }
            }
        }
        let panel = |((at, label), mut points): ((usize, String), Vec<(i64, f64)>)| {
            points.sort_by_key(|point| point.0);
            let name = &numbers[at].name;
            Panel {
                title: if labels.is_empty() { name.clone() } else { format!("{name}: {label}") },
                marks: Marks::Line(points),
            }
        };
        let undated = count - times.cells.len();
        let note = (undated > 0).then(|| format!("not drawn: {undated} of {count} documents, for lack of a date"));
        Ok(Self { panels: series.into_iter().map(panel).collect(), note })
    }
}

/// Which fields name the documents, and which are drawn.
fn roles(fields: &[Field]) -> (Vec<&Field>, Vec<&Field>) {
    let (keys, others): (Vec<_>, Vec<_>) =
        fields.iter().filter(|field| !field.cells.is_empty()).partition(|field| field.is_key());
    let (mut numbers, words): (Vec<_>, Vec<_>) = others.into_iter().partition(|field| field.is(Kind::Number));
    // What was grouped by says most, unless it is a mere number or id and the documents have a date or a name.
    let keys_speak = keys.iter().any(|key| key.is_time() || !key.is(Kind::Number) && !key.is(Kind::Token));
    let word = words.iter().find(|field| !field.is(Kind::Json));
    let labels = match word {
        Some(word) if !keys_speak => vec![*word],
        None if keys.is_empty() && numbers.len() > 1 && numbers[0].cells.len() > 1 => vec![numbers.remove(0)],
        _ => keys,
    };
    (labels, numbers)
}

fn label(labels: &[&Field], row: usize) -> String {
    labels.iter().map(|field| field.text(row).unwrap_or("null")).collect::<Vec<_>>().join(", ")
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|x: &f64| x.is_finite())
}

fn check_panels(count: usize) -> Result<()> {
    ensure!(count <= MAX_PANELS, "a chart is limited to {MAX_PANELS} series: $project or $match the ones to draw");
    Ok(())
}

/// `text` in at most `width` columns.
fn cut(text: &str, width: usize) -> String {
    use unicode_width::UnicodeWidthStr;
    if text.width() <= width {
        return text.to_owned();
    }
    let ends = text.char_indices().map(|(at, _)| at).take_while(|at| text[..*at].width() < width);
    format!("{}…", &text[..ends.last().unwrap_or(0)])
}
