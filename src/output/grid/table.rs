//! Tables, a page at a time, so that a huge result starts printing at once and each page has all its columns.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use comfy_table::presets::UTF8_FULL_CONDENSED;
use comfy_table::{Attribute, CellAlignment, ColumnConstraint, ContentLineStyle, Table, TableStyle, Width};
use unicode_width::UnicodeWidthStr;

use super::{Cell, Columns, Kind, cells, rows, tabulate};
use crate::base::terminal;
use crate::exec::{Env, Stream};
use crate::output::file::{Arrival, Destination};
use crate::output::relay::Relay;

const UPRIGHTS: ContentLineStyle = ContentLineStyle::new('│', '│', '│');
const STYLE: TableStyle = UTF8_FULL_CONDENSED.header_lines(UPRIGHTS).content_lines(UPRIGHTS);

const PAGE_ROWS: usize = 1000;
const PAGE_CELLS: usize = 100_000;
const PAGE_BYTES: usize = 1 << 20;

/// A page that has waited this long is drawn as it is, once a task of a pipe brings so few bytes.
const PATIENCE: Duration = Duration::from_millis(200);
const TRICKLE: u64 = 16 << 10;

/// A page of so few rows has room to wrap long text over several lines.
const FEW_ROWS: usize = 20;
const WRAPPED_LINES: usize = 6;

/// How narrow text may get before columns move to another table.
const LEAST_TEXT: usize = 14;
/// What a column takes besides its text: two spaces and a line.
const FRAME: usize = 3;

pub fn print(documents: Stream, header: bool, out: &Destination, env: Env) -> Result<()> {
    let layout = Layout { header, width: out.terminal_width(), colour: out.has_colour() };
    let (mut page, full) = (Page::default(), Relay::new());
    let bytes_read = &env.runtime.stats.bytes_read;
    let (read_before, is_live) = (bytes_read.get(), out.arrival != Arrival::Stored);
    let mut read = read_before;
    let take = |block: Vec<u8>, columns: &Columns| {
        if page.headings.len() < columns.count() {
            page.headings = columns.headings();
        }
        for row in rows(&block) {
            out.documents.add(1);
            if page.add(row) {
                full.add(page.turn());
            }
        }
        let earlier = std::mem::replace(&mut read, bytes_read.get());
        // After a blocking stage nothing is read, and that is no pause.
        let is_slow = is_live && read > read_before && (read - earlier).max(block.len() as u64) < TRICKLE;
        if is_slow && page.begun.is_some_and(|begun| begun.elapsed() >= PATIENCE) {
            full.add(page.turn());
        }
        Ok(())
    };
    let draw = || full.run(|page| layout.draw(&page), |text| out.write(text.as_bytes())).and_then(|()| out.tidy());
    let outcome = tabulate(documents, env, take, draw);
    // As in the other formats, what came before an error is printed.
    full.add(page);
    let drawn = draw();
    outcome.and(drawn)
}

#[derive(Default)]
struct Page {
    rows: Vec<u8>,
    count: usize,
    /// One more than the last column in use.
    width: usize,
    headings: Vec<Vec<u8>>,
    /// When its first row came.
    begun: Option<Instant>,
}

impl Page {
    /// Gives this page, and starts the next.
    fn turn(&mut self) -> Self {
        let next = Self { headings: self.headings.clone(), ..Self::default() };
        std::mem::replace(self, next)
    }

    /// Returns whether the page is now full.
    fn add(&mut self, row: &[u8]) -> bool {
        self.rows.extend_from_slice(row);
        self.begun.get_or_insert_with(Instant::now);
        self.count += 1;
        self.width = cells(row).fold(self.width, |width, cell| width.max(cell.column + 1));
        self.count >= PAGE_ROWS || self.count * self.width >= PAGE_CELLS || self.rows.len() >= PAGE_BYTES
    }

    fn columns(&self, header: bool) -> Vec<Column> {
        let mut columns = BTreeMap::new();
        for (at, row) in rows(&self.rows).enumerate() {
            cells(row)
                .for_each(|cell| columns.entry(cell.column).or_insert_with(|| vec![None; self.count])[at] = Some(cell));
        }
        let heading = |number: usize| if header { &self.headings[number][..] } else { b"" };
        columns.iter().map(|(number, cells)| Column::new(heading(*number), cells)).collect()
    }
}

struct Column {
    heading: String,
    texts: Vec<String>,
    is_numeric: bool,
    /// The width at which all of it shows, and the least that is still of use.
    full: usize,
    least: usize,
}

impl Column {
    fn new(heading: &[u8], cells: &[Option<Cell>]) -> Self {
        let has_only = |kinds: &[Kind]| cells.iter().flatten().all(|cell| kinds.contains(&cell.kind));
        let is_numeric = has_only(&[Kind::Number, Kind::Null]);
        let mut texts: Vec<_> =
            cells.iter().map(|cell| terminal::visible(cell.map_or(b"", |cell| cell.text))).collect();
        if is_numeric {
            align_points(&mut texts);
        }
        let heading = terminal::visible(heading);
        let widest = texts.iter().map(|text| text.width()).max().unwrap_or(0);
        let full = widest.max(heading.width()).max(1);
        let uncut = if has_only(&[Kind::Number, Kind::Null, Kind::Token]) { widest } else { 0 };
        Self {
            least: full.min(LEAST_TEXT).max(uncut).max(heading.width().min(2 * LEAST_TEXT)),
            heading,
            texts,
            is_numeric,
            full,
        }
    }
}

/// Pads numbers on the right, so that their decimal points line up.
fn align_points(numbers: &mut [String]) {
    let fraction = |number: &String| number.find('.').map_or(0, |point| number.len() - point);
    let longest = numbers.iter().map(fraction).max().unwrap_or(0);
    numbers.iter_mut().for_each(|number| number.extend(std::iter::repeat_n(' ', longest - fraction(number))));
}

struct Layout {
    header: bool,
    /// Of the terminal. Anywhere else, nothing is cut.
    width: Option<usize>,
    colour: bool,
}

impl Layout {
    fn draw(&self, page: &Page) -> String {
        let columns = page.columns(self.header);
        let room = self.width.map_or(usize::MAX, |width| width.saturating_sub(1));
        bands(&columns, room).iter().map(|band| format!("{}\n", self.table(band, page.count, room))).collect()
    }

    fn table(&self, columns: &[&Column], count: usize, room: usize) -> Table {
        let mut table = Table::new();
        table.load_style(STYLE).set_truncation_indicator("…").force_no_tty();
        if self.colour {
            table.enforce_styling().style_text_only();
        }
        if self.header {
            let bold = |column: &&Column| comfy_table::Cell::new(&column.heading).add_attribute(Attribute::Bold);
            table.set_header(columns.iter().map(bold));
        }
        let lines = if count <= FEW_ROWS { WRAPPED_LINES } else { 1 };
        // Wrapping text that can never show would take long.
        let shown = |text: &str| text[..text.floor_char_boundary(room.saturating_mul(8 * lines))].to_owned();
        for at in 0..count {
            let mut row = comfy_table::Row::from(columns.iter().map(|column| shown(&column.texts[at])));
            if self.width.is_some() {
                row.max_height(lines);
            }
            table.add_row(row);
        }
        for ((drawn, column), width) in table.column_iter_mut().zip(columns).zip(share(columns, room)) {
            let padded = (width + 2).try_into().unwrap_or(u16::MAX);
            drawn.set_constraint(ColumnConstraint::Absolute(Width::Fixed(padded)));
            if column.is_numeric {
                drawn.set_cell_alignment(CellAlignment::Right);
            }
            if lines == 1 {
                // A single line is filled to its end rather than to the last whole word. No cell has this character.
                drawn.set_delimiter('\0');
            }
        }
        table
    }
}

/// Splits the columns into tables that each fit. The first column, if narrow, is repeated to tell the rows apart.
fn bands(columns: &[Column], room: usize) -> Vec<Vec<&Column>> {
    let Some((first, others)) = columns.split_first() else { return Vec::new() };
    let need = |column: &Column| column.least + FRAME;
    let (mut bands, mut band, mut used) = (Vec::new(), vec![first], need(first));
    for column in others {
        if used + need(column) > room {
            let repeats = need(first) <= room / 3 && need(first) + need(column) <= room;
            bands.push(std::mem::replace(&mut band, Vec::from_iter(repeats.then_some(first))));
            used = if repeats { need(first) } else { 0 };
        }
        used += need(column);
        band.push(column);
    }
    bands.push(band);
    bands
}

/// The width of each column: the widest give way first.
fn share(columns: &[&Column], room: usize) -> Vec<usize> {
    let room = room.saturating_sub(FRAME * columns.len());
    let capped = |cap: usize| columns.iter().map(move |column| cap.clamp(column.least, column.full));
    let widest = columns.iter().map(|column| column.full).max().unwrap_or(0);
    let cap = (0..=widest.min(room)).rev().find(|cap| capped(*cap).sum::<usize>() <= room).unwrap_or(0);
    capped(cap).map(|width| width.min(room).max(1)).collect()
}
