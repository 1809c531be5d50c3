//! The series of round numbers to which `$bucketAuto` can move its boundaries.

use anyhow::{Result, ensure};

use crate::lang::expr::number::{divide, multiply};
use crate::value::{Decimal, Spec, Value, compare_numbers};

// One decade of each series, as MongoDB has it: its R40 lacks 335, and its R80 has only what R40 does not. The scale
// of the numbers decides how a boundary rounds, so it is MongoDB's too.
const R5: &[u16] = &[10, 16, 25, 40, 63];
const R20: &[u16] =
    &[100, 112, 125, 140, 160, 180, 200, 224, 250, 280, 315, 355, 400, 450, 500, 560, 630, 710, 800, 900];
const R40: &[u16] = &[
    100, 106, 112, 118, 125, 132, 140, 150, 160, 170, 180, 190, 200, 212, 224, 236, 250, 265, 280, 300, 315, 355, 375,
    400, 425, 450, 475, 500, 530, 560, 600, 630, 670, 710, 750, 800, 850, 900, 950,
];
const R80: &[u16] = &[
    103, 109, 115, 122, 128, 136, 145, 155, 165, 175, 185, 195, 206, 218, 230, 243, 258, 272, 290, 307, 325, 345, 365,
    387, 412, 437, 462, 487, 515, 545, 575, 615, 650, 690, 730, 775, 825, 875, 925, 975,
];
const E24: &[u16] = &[10, 11, 12, 13, 15, 16, 18, 20, 22, 24, 27, 30, 33, 36, 39, 43, 47, 51, 56, 62, 68, 75, 82, 91];
const E192: &[u16] = &[
    100, 101, 102, 104, 105, 106, 107, 109, 110, 111, 113, 114, 115, 117, 118, 120, 121, 123, 124, 126, 127, 129, 130,
    132, 133, 135, 137, 138, 140, 142, 143, 145, 147, 149, 150, 152, 154, 156, 158, 160, 162, 164, 165, 167, 169, 172,
    174, 176, 178, 180, 182, 184, 187, 189, 191, 193, 196, 198, 200, 203, 205, 208, 210, 213, 215, 218, 221, 223, 226,
    229, 232, 234, 237, 240, 243, 246, 249, 252, 255, 258, 261, 264, 267, 271, 274, 277, 280, 284, 287, 291, 294, 298,
    301, 305, 309, 312, 316, 320, 324, 328, 332, 336, 340, 344, 348, 352, 357, 361, 365, 370, 374, 379, 383, 388, 392,
    397, 402, 407, 412, 417, 422, 427, 432, 437, 442, 448, 453, 459, 464, 470, 475, 481, 487, 493, 499, 505, 511, 517,
    523, 530, 536, 542, 549, 556, 562, 569, 576, 583, 590, 597, 604, 612, 619, 626, 634, 642, 649, 657, 665, 673, 681,
    690, 698, 706, 715, 723, 732, 741, 750, 759, 768, 777, 787, 796, 806, 816, 825, 835, 845, 856, 866, 876, 887, 898,
    909, 920, 931, 942, 953, 965, 976, 988,
];

#[derive(Clone, Copy)]
pub enum Granularity {
    /// Every so many numbers of a decade.
    Series(&'static [u16], usize),
    PowersOfTwo,
}

const NAMES: &[(&str, Granularity)] = &[
    ("R5", Granularity::Series(R5, 1)),
    ("R10", Granularity::Series(R20, 2)),
    ("R20", Granularity::Series(R20, 1)),
    ("R40", Granularity::Series(R40, 1)),
    ("R80", Granularity::Series(R80, 1)),
    ("1-2-5", Granularity::Series(&[10, 20, 50], 1)),
    ("E6", Granularity::Series(E24, 4)),
    ("E12", Granularity::Series(E24, 2)),
    ("E24", Granularity::Series(E24, 1)),
    ("E48", Granularity::Series(E192, 4)),
    ("E96", Granularity::Series(E192, 2)),
    ("E192", Granularity::Series(E192, 1)),
    ("POWERSOF2", Granularity::PowersOfTwo),
];

impl Granularity {
    pub fn parse(spec: Spec) -> Result<Self> {
        let found = NAMES.iter().find(|(name, _)| spec.as_str() == Some(name)).map(|(_, granularity)| *granularity);
        let names = || NAMES.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        found.ok_or_else(|| spec.expected(&format!("one of the granularities {}", names())))
    }

    #[inline]
    pub fn check(value: Value) -> Result<()> {
        let fits = value.as_f64().is_some_and(|x| (0.0..f64::INFINITY).contains(&x));
        ensure!(fits, value.expected("a finite number, 0 or more, since there is a granularity"));
        Ok(())
    }

    /// The least round number above `value`. Zero stays as it is.
    pub fn above(self, value: Value) -> Result<Spec> {
        self.round(value, true)
    }

    /// The greatest round number below `value`. Zero stays as it is.
    pub fn below(self, value: Value) -> Result<Spec> {
        self.round(value, false)
    }

    fn round(self, value: Value, up: bool) -> Result<Spec> {
        match self {
            _ if !value.is_true() => multiply(value, Value::Int(1)),
            Self::Series(decade, stride) => round_in_series(decade.iter().step_by(stride), value, up),
            Self::PowersOfTwo => Ok(round_to_power(value, up)),
        }
    }
}

fn round_in_series<'s>(decade: impl Iterator<Item = &'s u16> + Clone, value: Value, up: bool) -> Result<Spec> {
    let scaled =
        |scale| decade.clone().map(|n| multiply(Value::Double((*n).into()), scale)).collect::<Result<Vec<_>>>();
    // How many of a decade lie on the lower side of the cut. The value itself counts as lower when rounding up.
    let lower = |numbers: &[Spec]| {
        numbers.partition_point(|n| compare_numbers(*n, value).is_lt() || up && compare_numbers(*n, value).is_eq())
    };

    // The scale moves a decade at a time, since its rounding errors show in MongoDB's boundaries.
    let mut scale = if let Value::Decimal(_) = value { Value::Decimal(Decimal::ONE) } else { Value::Double(1.0) };
    let mut numbers = scaled(scale)?;
    let rises = lower(&numbers) > 0;
    loop {
        let at = lower(&numbers);
        if (1..numbers.len()).contains(&at) {
            return Ok(numbers[at - usize::from(!up)]);
        }
        scale = if rises { multiply(scale, Value::Int(10)) } else { divide(scale, Value::Int(10)) }?;
        let next = scaled(scale)?;
        let (low, high) = if rises { (&numbers, &next) } else { (&next, &numbers) };
        if lower(low) == low.len() && lower(high) == 0 {
            return Ok(if up { high[0] } else { low[low.len() - 1] });
        }
        numbers = next;
    }
}

fn round_to_power(value: Value, up: bool) -> Spec {
    let exponent = match (value, value.as_i64(), value.as_f64().unwrap_or_default().log2()) {
        (Value::Int(_) | Value::Long(_), Some(n), _) if up => f64::from(n.ilog2() + 1),
        (Value::Int(_) | Value::Long(_), Some(n), _) => (n - 1).checked_ilog2().map_or(-1.0, f64::from),
        (_, _, log) if up => log.floor() + 1.0,
        (_, _, log) => log.ceil() - 1.0,
    };
    let power = Value::Double(exponent.exp2());
    match (value, Decimal::for_comparison(power)) {
        // MongoDB gives all 34 digits.
        (Value::Decimal(_), Some(x)) => Value::Decimal(x * Decimal::from_parts(false, 10u128.pow(33), -33)),
        _ => power.as_i64().map_or(power, Value::integer),
    }
}
