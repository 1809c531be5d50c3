//! Scales, and the text along them.

use crate::value::json::spell;

/// A range of values, as fractions of the way from its low end to its high end.
#[derive(Clone, Copy)]
pub struct Scale {
    low: f64,
    high: f64,
}

impl Scale {
    fn spanning(values: impl Iterator<Item = f64>) -> Self {
        let widen = |Self { low, high }, value: f64| Self { low: low.min(value), high: high.max(value) };
        values.fold(Self { low: f64::MAX, high: f64::MIN }, widen)
    }

    /// Bars start at zero.
    pub fn of_bars(bars: &[super::Bar]) -> Self {
        Self::spanning(bars.iter().map(|bar| bar.value).chain([0.0]))
    }

    pub fn of_times(points: &[(i64, f64)]) -> Self {
        Self::spanning(points.iter().map(|point| point.0 as f64))
    }

    /// A range around the values that `steps` round steps cover, and the figure at each step from the low end.
    pub fn of_values(points: &[(i64, f64)], steps: usize) -> (Self, Vec<String>) {
        let Self { mut low, mut high } = Self::spanning(points.iter().map(|point| point.1));
        // Zero is left out only where it would flatten the line.
        if low == high || low < high / 2.0 {
            (low, high) = (low.min(0.0), high.max(0.0));
        }
        let steps = steps as f64;
        let rough = Some(high / steps - low / steps).filter(|rough| *rough > 0.0).unwrap_or(1.0 / steps);
        let power = 10f64.powf(rough.log10().floor());
        let start = |step: f64| (low / step).floor() * step;
        let round = [1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0, 15.0, 20.0].map(|factor| factor * power);
        let fits = |step: &f64| (high..=f64::MAX).contains(&(start(*step) + steps * step));
        let (low, step) = round.into_iter().find(fits).map_or((low, rough), |step| (start(step), step));
        let decimals = (1.0 - power.log10()).max(0.0) as usize;
        let figures = (0..=steps as usize).map(|at| figure((at as f64).mul_add(step, low), decimals));
        (Self { low, high: steps.mul_add(step, low) }, figures.collect())
    }

    /// From 0 to 1. Halving first keeps the largest doubles from overflowing.
    pub fn place(self, value: f64) -> f64 {
        let place = (value / 2.0 - self.low / 2.0) / (self.high / 2.0 - self.low / 2.0);
        if place.is_nan() { 0.0 } else { place.clamp(0.0, 1.0) }
    }
}

/// A number without the long tail of an average.
pub fn shorten(text: &str) -> String {
    match super::number(text) {
        Some(x) if text.split_once('.').is_some_and(|(_, fraction)| fraction.len() > 4) => {
            figure(x, (3.0 - x.abs().log10().floor()).clamp(2.0, 20.0) as usize)
        }
        _ => text.to_owned(),
    }
}

fn figure(x: f64, decimals: usize) -> String {
    if x != 0.0 && (x.abs() >= 1e15 || decimals > 12) {
        return format!("{x:.3e}");
    }
    let text = format!("{x:.decimals$}");
    let text = if decimals > 0 { text.trim_end_matches('0').trim_end_matches('.') } else { &text };
    if text == "-0" { "0" } else { text }.to_owned()
}

/// Times of the points to name along an axis `room` characters long, each with its place on it.
pub fn time_labels(points: &[(i64, f64)], room: usize) -> Vec<(f64, String)> {
    let (Some(&(first, _)), Some(&(last, _))) = (points.first(), points.last()) else { return Vec::new() };
    let is_enough = |unit: i64| last - first > 10 * unit || points.iter().all(|point| point.0 % unit == 0);
    let length =
        [(crate::value::calendar::DAY, 10), (60_000, 16), (1000, 19)].into_iter().find(|(unit, _)| is_enough(*unit));
    let length = length.map_or(23, |(_, length)| length);
    let scale = Scale::of_times(points);
    let label = |time: i64| {
        let mut text = Vec::new();
        spell::date(time, &mut text);
        let text: String =
            String::from_utf8_lossy(&text).replace('T', " ").replace('Z', "").chars().take(length).collect();
        (scale.place(time as f64), text)
    };
    // The labels at the ends lie inside the axis, and the others are centred on their places.
    let gap = (1.5 * length as f64 + 2.0) / room as f64;
    let mut labels = vec![label(first)];
    for &(time, _) in points {
        let place = scale.place(time as f64);
        if labels.last().is_some_and(|before| place >= before.0 + gap) && place <= 1.0 - gap {
            labels.push(label(time));
        }
    }
    labels.extend((last > first && room > 2 * length).then(|| label(last)));
    labels
}
