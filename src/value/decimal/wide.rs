//! The bridge to decNumber, whose numbers are arrays of three-digit units.

use std::ops;
use std::sync::LazyLock;

use dec::Context;

use super::{DIGITS, Decimal, EXPONENTS, digit_count};

/// Just enough units for a [`Decimal`].
pub type Narrow = dec::Decimal<12>;

// decNumber's flags.
const NEGATIVE: u8 = 0x80;
const INFINITE: u8 = 0x40;
const NAN: u8 = 0x20;

/// The precision, range and rounding of Decimal128.
pub fn narrow_context() -> Context<Narrow> {
    static CONTEXT: LazyLock<Context<Narrow>> = LazyLock::new(|| {
        let mut context = context(DIGITS, *EXPONENTS.end() as isize + DIGITS as isize - 1);
        context.set_clamp(true);
        context
    });
    CONTEXT.clone()
}

fn context<const UNITS: usize>(digits: usize, max_exponent: isize) -> Context<dec::Decimal<UNITS>> {
    let mut context = Context::<dec::Decimal<UNITS>>::default();
    context.set_rounding(dec::Rounding::HalfEven);
    context.set_precision(digits).expect("the units hold the digits");
    context.set_max_exponent(max_exponent).expect("within decNumber's range");
    context.set_min_exponent(1 - max_exponent).expect("within decNumber's range");
    context
}

impl Decimal {
    pub(super) fn unpack<const UNITS: usize>(self) -> dec::Decimal<UNITS> {
        let (sign, mut units) = (if self.is_negative() { NEGATIVE } else { 0 }, [0; UNITS]);
        let Some((_, coefficient, exponent)) = self.parts() else {
            return dec::Decimal::from_raw_parts(1, 0, sign | if self.is_nan() { NAN } else { INFINITE }, units);
        };
        // Halves of 18 digits keep the loop in 64 bits.
        let halves = [coefficient % 10u128.pow(18), coefficient / 10u128.pow(18)].map(|half| half as u64);
        for (units, mut half) in units.chunks_mut(6).zip(halves) {
            for unit in units {
                (*unit, half) = ((half % 1000) as u16, half / 1000);
            }
        }
        dec::Decimal::from_raw_parts(digit_count(coefficient).max(1) as u32, exponent, sign, units)
    }

    /// `x` is a result of [`narrow_context`].
    pub(super) fn pack(x: &Narrow) -> Self {
        if x.is_special() {
            return if x.is_nan() { Self::NAN } else { Self::INFINITY }.with_sign(x.is_negative());
        }
        let coefficient = x.coefficient_units().iter().rev().fold(0, |sum, &unit| sum * 1000 + u128::from(unit));
        Self::from_parts(x.is_negative(), coefficient, x.exponent())
    }
}

/// A number of `3 * UNITS` digits, for working out a function before it is rounded once.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Wide<const UNITS: usize>(dec::Decimal<UNITS>);

impl<const UNITS: usize> Wide<UNITS> {
    /// The largest exponent that decNumber's functions accept.
    const MAX_EXPONENT: isize = 999_999;

    pub fn of(x: Decimal) -> Self {
        Self(x.unpack())
    }

    pub fn whole(n: i64) -> Self {
        Self::of(Decimal::from_i64(n))
    }

    pub fn round(self) -> Decimal {
        Decimal::pack(&narrow_context().to_width(self.0))
    }

    pub fn resize<const OTHER: usize>(self) -> Wide<OTHER> {
        Wide(context(3 * OTHER, Self::MAX_EXPONENT).to_width(self.0))
    }

    fn apply(mut self, operation: impl FnOnce(&mut Context<dec::Decimal<UNITS>>, &mut dec::Decimal<UNITS>)) -> Self {
        operation(&mut context(3 * UNITS, Self::MAX_EXPONENT), &mut self.0);
        self
    }

    pub fn sqrt(self) -> Self {
        self.apply(|context, x| context.sqrt(x))
    }

    pub fn exp(self) -> Self {
        self.apply(|context, x| context.exp(x))
    }

    pub fn ln(self) -> Self {
        self.apply(|context, x| context.ln(x))
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident => $call:ident),*) => {$(
        impl<const UNITS: usize> ops::$operator for Wide<UNITS> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.apply(|context, x| context.$call(x, &other.0))
            }
        }
    )*};
}
// The remainder is the one nearest to zero.
operators!(Add add => add, Sub sub => sub, Mul mul => mul, Div div => div, Rem rem => rem_near);
