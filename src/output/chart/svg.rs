//! Charts as SVG pictures.

use unicode_width::UnicodeWidthStr;

use super::axis::{Scale, time_labels};
use super::{Bar, Chart, Marks, cut};

const WIDTH: f64 = 800.0;
const MARGIN: f64 = 20.0;
/// The height of a bar or a line of text, and a generous width of a character.
const ROW: f64 = 24.0;
const CHARACTER: f64 = 8.0;
const LINE_HEIGHT: f64 = 220.0;
const STEPS: usize = 4;
const INK: &str = "#2f6fb0";

pub fn draw(chart: &Chart) -> String {
    let mut canvas = Canvas { shapes: String::new(), top: MARGIN };
    for panel in &chart.panels {
        canvas.caption(&panel.title, r#"font-size="15" font-weight="bold""#);
        match &panel.marks {
            Marks::Bars(bars) => canvas.bars(bars),
            Marks::Line(points) => canvas.line(points),
        }
        canvas.top += MARGIN;
    }
    chart.note.iter().for_each(|note| canvas.caption(note, r#"font-style="italic""#));
    let Canvas { shapes, top: height } = canvas;
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" fill="#222">
<rect width="{WIDTH}" height="{height}" fill="#fff"/>
{shapes}</svg>
"##
    )
}

struct Canvas {
    shapes: String,
    /// Where the next thing is drawn.
    top: f64,
}

const START: &str = r#"text-anchor="start""#;
const MIDDLE: &str = r#"text-anchor="middle""#;
const END: &str = r#"text-anchor="end""#;

impl Canvas {
    fn caption(&mut self, text: &str, attributes: &str) {
        self.text(MARGIN, self.top + ROW / 2.0, &cut(text, 80), attributes);
        self.top += 1.5 * ROW;
    }

    fn bars(&mut self, bars: &[Bar]) {
        let labels = bars.iter().map(|bar| bar.label.width()).max().unwrap_or(0).min(36);
        let figures = bars.iter().map(|bar| bar.figure.len()).max().unwrap_or(0).min(24);
        let left = MARGIN + (labels + 1) as f64 * CHARACTER;
        let room = WIDTH - MARGIN - left - (figures + 1) as f64 * CHARACTER;
        let scale = Scale::of_bars(bars);
        for bar in bars {
            let [from, to] = [bar.value.min(0.0), bar.value.max(0.0)].map(|value| left + scale.place(value) * room);
            let (y, middle, width, height) = (self.top + 3.0, self.top + ROW / 2.0, to - from, ROW - 6.0);
            self.add(format!(r#"<rect x="{from:.1}" y="{y}" width="{width:.1}" height="{height}" fill="{INK}"/>"#));
            self.text(left - CHARACTER, middle, &cut(&bar.label, labels), END);
            self.text(to + CHARACTER, middle, &bar.figure, START);
            self.top += ROW;
        }
    }

    fn line(&mut self, points: &[(i64, f64)]) {
        let (times, (values, figures)) = (Scale::of_times(points), Scale::of_values(points, STEPS));
        let left = MARGIN + (figures.iter().map(String::len).max().unwrap_or(0) + 1) as f64 * CHARACTER;
        let (room, bottom) = (WIDTH - MARGIN - left, self.top + LINE_HEIGHT);
        for (at, figure) in figures.iter().enumerate() {
            let y = bottom - at as f64 / STEPS as f64 * LINE_HEIGHT;
            self.add(format!(r##"<path d="M{left} {y}h{room}" stroke="#ddd"/>"##));
            self.text(left - CHARACTER, y, figure, END);
        }
        for (place, label) in time_labels(points, (room / CHARACTER) as usize) {
            let x = left + place * room;
            self.add(format!(r##"<path d="M{x:.1} {bottom}v5" stroke="#888"/>"##));
            self.text(
                x,
                bottom + 0.7 * ROW,
                &label,
                match place {
                    0.0 => START,
                    1.0 => END,
                    _ => MIDDLE,
                },
            );
        }
        let places = points
            .iter()
            .map(|&(time, value)| (left + times.place(time as f64) * room, bottom - values.place(value) * LINE_HEIGHT));
        let path = places.clone().map(|(x, y)| format!("{x:.1},{y:.1}")).collect::<Vec<_>>().join(" ");
        self.add(format!(
            r#"<polyline points="{path}" fill="none" stroke="{INK}" stroke-width="2" stroke-linejoin="round"/>"#
        ));
        // Where they are few, the points tell measurements from the line between them.
        if points.len() <= 60 {
            places.for_each(|(x, y)| self.add(format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="3" fill="{INK}"/>"#)));
        }
        self.top = bottom + ROW;
    }

    /// `text` has no control characters.
    fn text(&mut self, x: f64, middle: f64, text: &str, attributes: &str) {
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        // XML has no spelling for these two.
        let text = text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
        self.add(format!(r#"<text x="{x:.1}" y="{:.1}" {attributes}>{text}</text>"#, middle + 4.5));
    }

    fn add(&mut self, shape: String) {
        self.shapes += &(shape + "\n");
    }
}
