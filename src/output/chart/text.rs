//! Charts for a terminal: bars of block characters, and lines of Braille dots.

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use super::axis::{Scale, time_labels};
use super::{Bar, Chart, Marks, cut};

/// A time line has this many steps between its figures, each of so many lines.
const STEPS: usize = 4;
const STEP_LINES: usize = 3;

pub fn draw(chart: &Chart, width: usize, colour: bool) -> String {
    let (bold, ink) = if colour { (Style::new().bold(), AnsiColor::Cyan.on_default()) } else { Default::default() };
    let panels = chart.panels.iter().map(|panel| {
        let lines = match &panel.marks {
            Marks::Bars(bars) => draw_bars(bars, width, ink),
            Marks::Line(points) => draw_line(points, width, ink),
        };
        format!("{bold}{}{bold:#}\n{lines}", cut(&panel.title, width))
    });
    panels.chain(chart.note.iter().map(|note| format!("{note}\n"))).collect::<Vec<_>>().join("\n")
}

fn draw_bars(bars: &[Bar], width: usize, ink: Style) -> String {
    let figures = bars.iter().map(|bar| bar.figure.len()).max().unwrap_or(0);
    let labels = bars.iter().map(|bar| bar.label.width()).max().unwrap_or(0).min(width * 2 / 5);
    let room = width.saturating_sub(labels + figures + 4).max(1) as f64;
    let scale = Scale::of_bars(bars);
    let zero = (scale.place(0.0) * room).round() as usize;
    let line = |bar: &Bar| {
        let eighths = ((scale.place(bar.value) - scale.place(0.0)).abs() * room * 8.0).round().max(1.0) as usize;
        let blocks = if bar.value < 0.0 {
            format!("{:>zero$}", "█".repeat(eighths.div_ceil(8).min(zero)))
        } else if bar.value > 0.0 {
            " ".repeat(zero) + &"█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
        } else {
            String::new()
        };
        let label = cut(&bar.label, labels);
        let padding = " ".repeat(labels.saturating_sub(label.width()));
        format!("{label}{padding}  {:>figures$} {ink}{blocks}{ink:#}", bar.figure).trim_end().to_owned() + "\n"
    };
    bars.iter().map(line).collect()
}

fn draw_line(points: &[(i64, f64)], width: usize, ink: Style) -> String {
    let (times, (values, figures)) = (Scale::of_times(points), Scale::of_values(points, STEPS));
    let margin = figures.iter().map(String::len).max().unwrap_or(0);
    let (room, height) = (width.saturating_sub(margin + 3).max(2), STEPS * STEP_LINES + 1);

    // A character is two dots wide and four high. The ends of the scale fall in the middle of theirs.
    let mut dots = vec![vec![0u8; room]; height];
    let place = |&(time, value): &(i64, f64)| {
        (times.place(time as f64) * (2 * room - 1) as f64, (1.0 - values.place(value)) * (4 * height - 4) as f64 + 1.5)
    };
    for (from, to) in points.iter().map(place).zip(points.iter().skip(1).chain(points.last()).map(place)) {
        let steps = (to.0 - from.0).abs().max((to.1 - from.1).abs()).ceil().max(1.0);
        for step in 0..=steps as usize {
            let between = |from: f64, to: f64| (from + (to - from) * step as f64 / steps).round() as usize;
            let (x, y) = (between(from.0, to.0), between(from.1, to.1));
            dots[y / 4][x / 2] |= [[0x01, 0x02, 0x04, 0x40], [0x08, 0x10, 0x20, 0x80]][x % 2][y % 4];
        }
    }

    let mut text = String::new();
    for (at, line) in dots.iter().enumerate() {
        let (figure, tick) =
            if at % STEP_LINES == 0 { (&*figures[STEPS - at / STEP_LINES], '┤') } else { ("", '│') };
        let braille = |&dots: &u8| char::from_u32(0x2800 + u32::from(dots)).filter(|_| dots != 0).unwrap_or(' ');
        text += &format!(
            "{figure:>margin$} {tick}{ink}{}{ink:#}\n",
            line.iter().map(braille).collect::<String>().trim_end()
        );
    }
    let (mut rule, mut labels) = (vec!['─'; room], String::new());
    for (place, label) in time_labels(points, room) {
        let column = (place * (room - 1) as f64).round() as usize;
        rule[column] = '┬';
        let start = column.saturating_sub(label.len() / 2).min(room.saturating_sub(label.len()));
        labels = format!("{labels:start$}{}", cut(&label, room));
    }
    text + &format!("{:margin$} └{}\n{:margin$}  {labels}\n", "", String::from_iter(rule), "")
}
