//! The few vector primitives on which the scanners are written.
//!
//! [`Narrow`] works on every processor: SSE2, NEON or plain loops. [`with_widest`] chooses AVX2 at run time.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

/// The bytes that are looked at in one step.
pub const WIDTH: usize = 32;

/// Work that can be done with windows of any kind.
pub trait Vectored {
    type Output;

    fn run<W: Window>(self) -> Self::Output;
}

/// The only way to the wide window, whose instructions a processor may lack. Tests rule it out with `DUMPQ_NARROW`.
#[inline(always)]
pub fn with_widest<V: Vectored>(work: V) -> V::Output {
    static HAS_WIDE: LazyLock<bool> = LazyLock::new(|| arch::has_wide() && std::env::var_os("DUMPQ_NARROW").is_none());
    if *HAS_WIDE { work.run::<arch::Wide>() } else { work.run::<Narrow>() }
}

/// [`WIDTH`] bytes. Each test gives a bit per byte, the first in the lowest.
pub trait Window: Copy {
    fn new(bytes: &[u8; WIDTH]) -> Self;
    fn splat(byte: u8) -> Self;
    fn equal(self, other: Self) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    fn bits(self) -> u32;

    /// For [`call_for`].
    #[inline(never)]
    fn call<A, B, C, D, R>(function: impl FnOnce(A, B, C, D) -> R, a: A, b: B, c: C, d: D) -> R {
        function(a, b, c, d)
    }

    #[inline(always)]
    fn at_most(self, most: u8) -> Self {
        self.min(Self::splat(most)).equal(self)
    }

    #[inline(always)]
    fn is(self, byte: u8) -> Self {
        self.equal(Self::splat(byte))
    }

    #[inline(always)]
    fn digits(self) -> u32 {
        self.xor(Self::splat(b'0')).at_most(9).bits()
    }

    #[inline(always)]
    fn hex_digits(self) -> u32 {
        // This turns the letters from a to f into 1 to 6, and the one before them into 0.
        let letters = self.or(Self::splat(0x20)).xor(Self::splat(0x60));
        self.digits() | letters.at_most(6).bits() & !letters.is(0).bits()
    }

    /// Quotes, backslashes and control characters: all that interrupts a JSON string.
    #[inline(always)]
    fn string_stops(self) -> u32 {
        // Flipping this bit makes the quote the neighbour of the control characters.
        self.xor(Self::splat(2)).at_most(0x20).or(self.is(b'\\')).bits()
    }
}

/// A range for each byte of a window.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub struct Pattern {
    low: [u8; WIDTH],
    high: [u8; WIDTH],
}

impl Pattern {
    pub const ANY: Self = Self { low: [0; WIDTH], high: [u8::MAX; WIDTH] };

    pub fn require(&mut self, at: usize, literal: &[u8]) {
        self.low[at..at + literal.len()].copy_from_slice(literal);
        self.high[at..at + literal.len()].copy_from_slice(literal);
    }

    pub fn restrict(&mut self, at: usize, range: RangeInclusive<u8>) {
        (self.low[at], self.high[at]) = range.into_inner();
    }

    #[inline(always)]
    pub fn matches<W: Window>(&self, window: W) -> bool {
        window.max(W::new(&self.low)).min(W::new(&self.high)).equal(window).bits() == u32::MAX
    }
}

/// Asks for `lines` cache lines from the start of `items` on, whether or not it is that long.
#[inline(always)]
pub fn prefetch<T>(items: &[T], lines: usize) {
    prefetch_at(items, 0, lines);
}

/// As [`prefetch`], from the item at `at` on, whether or not there is one.
#[inline(always)]
pub fn prefetch_at<T>(items: &[T], at: usize, lines: usize) {
    (0..lines).for_each(|line| arch::prefetch(items.as_ptr().wrapping_add(at).cast::<u8>().wrapping_add(64 * line)));
}

/// Calls a function that is always inlined, in a copy that is compiled for the instructions of a [`Window`].
macro_rules! call_for {
    ($window:ty, $function:expr, $a:expr, $b:expr, $c:expr, $d:expr) => {
        <$window>::call(
            #[inline(always)]
            |a, b, c, d| $function(a, b, c, d),
            $a,
            $b,
            $c,
            $d,
        )
    };
}
pub(crate) use call_for;

/// Defines functions that are one intrinsic each.
macro_rules! primitives {
    ($($visible:vis fn $name:ident($($arg:ident $(: $kind:ty)?),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        #[allow(unused_unsafe)]
        $visible fn $name($($arg $(: $kind)?),*) -> $result {
            // SAFETY: the architecture guarantees the instruction, or `with_widest` does. A load takes a whole
            // array, and a prefetch never faults.
            unsafe { $body }
        }
    )*};
}

/// Two halves of sixteen bytes.
#[derive(Clone, Copy)]
pub struct Narrow(arch::Half, arch::Half);

impl Narrow {
    /// Sixteen bytes twice, which the compiler then tests once.
    #[inline(always)]
    pub fn repeating(bytes: &[u8; 16]) -> Self {
        Self(arch::load(bytes), arch::load(bytes))
    }
}

impl Window for Narrow {
    primitives! {
        fn new(bytes: &[u8; WIDTH]) -> Self = Self(arch::load(&bytes.as_chunks().0[0]), arch::load(&bytes.as_chunks().0[1]));
        fn splat(byte: u8) -> Self = Self(arch::splat(byte), arch::splat(byte));
        fn equal(self, other: Self) -> Self = Self(arch::equal(self.0, other.0), arch::equal(self.1, other.1));
        fn min(self, other: Self) -> Self = Self(arch::min(self.0, other.0), arch::min(self.1, other.1));
        fn max(self, other: Self) -> Self = Self(arch::max(self.0, other.0), arch::max(self.1, other.1));
        fn or(self, other: Self) -> Self = Self(arch::or(self.0, other.0), arch::or(self.1, other.1));
        fn xor(self, other: Self) -> Self = Self(arch::xor(self.0, other.0), arch::xor(self.1, other.1));
        fn bits(self) -> u32 = arch::bits(self.0, self.1);
    }
}

#[cfg(target_arch = "x86_64")]
mod arch {
    use std::arch::x86_64::*;

    pub type Half = __m128i;

    primitives! {
        pub fn load(bytes: &[u8; 16]) -> Half = _mm_loadu_si128(bytes.as_ptr().cast());
        pub fn splat(byte: u8) -> Half = _mm_set1_epi8(byte as i8);
        pub fn equal(a: Half, b: Half) -> Half = _mm_cmpeq_epi8(a, b);
        pub fn min(a: Half, b: Half) -> Half = _mm_min_epu8(a, b);
        pub fn max(a: Half, b: Half) -> Half = _mm_max_epu8(a, b);
        pub fn or(a: Half, b: Half) -> Half = _mm_or_si128(a, b);
        pub fn xor(a: Half, b: Half) -> Half = _mm_xor_si128(a, b);
        pub fn bits(low: Half, high: Half) -> u32 = (_mm_movemask_epi8(low) | _mm_movemask_epi8(high) << 16) as u32;
        pub fn prefetch(address: *const u8) -> () = _mm_prefetch::<_MM_HINT_T0>(address.cast());
        pub fn has_wide() -> bool =
            is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("bmi2")
                && is_x86_feature_detected!("popcnt");
    }

    #[derive(Clone, Copy)]
    pub struct Wide(__m256i);

    impl super::Window for Wide {
        primitives! {
            fn new(bytes: &[u8; 32]) -> Self = Self(_mm256_loadu_si256(bytes.as_ptr().cast()));
            fn splat(byte: u8) -> Self = Self(_mm256_set1_epi8(byte as i8));
            fn equal(self, other: Self) -> Self = Self(_mm256_cmpeq_epi8(self.0, other.0));
            fn min(self, other: Self) -> Self = Self(_mm256_min_epu8(self.0, other.0));
            fn max(self, other: Self) -> Self = Self(_mm256_max_epu8(self.0, other.0));
            fn or(self, other: Self) -> Self = Self(_mm256_or_si256(self.0, other.0));
            fn xor(self, other: Self) -> Self = Self(_mm256_xor_si256(self.0, other.0));
            fn bits(self) -> u32 = _mm256_movemask_epi8(self.0) as u32;
        }

        #[inline(always)]
        fn call<A, B, C, D, R>(function: impl FnOnce(A, B, C, D) -> R, a: A, b: B, c: C, d: D) -> R {
            #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
            #[inline(never)]
            fn call<A, B, C, D, R>(function: impl FnOnce(A, B, C, D) -> R, a: A, b: B, c: C, d: D) -> R {
                function(a, b, c, d)
            }
            // SAFETY: only `with_widest` names this type.
            unsafe { call(function, a, b, c, d) }
        }
    }
}

#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
mod arch {
    use std::arch::aarch64::*;

    pub type Half = uint8x16_t;
    pub type Wide = super::Narrow;

    primitives! {
        pub fn load(bytes: &[u8; 16]) -> Half = vld1q_u8(bytes.as_ptr());
        pub fn splat(byte: u8) -> Half = vdupq_n_u8(byte);
        pub fn equal(a: Half, b: Half) -> Half = vceqq_u8(a, b);
        pub fn min(a: Half, b: Half) -> Half = vminq_u8(a, b);
        pub fn max(a: Half, b: Half) -> Half = vmaxq_u8(a, b);
        pub fn or(a: Half, b: Half) -> Half = vorrq_u8(a, b);
        pub fn xor(a: Half, b: Half) -> Half = veorq_u8(a, b);
        pub fn bits(low: Half, high: Half) -> u32 = {
            // Each lane keeps its own bit, and three pairwise sums gather eight lanes into a byte.
            let own = vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201));
            let pairs = vpaddq_u8(vandq_u8(low, own), vandq_u8(high, own));
            let fours = vpaddq_u8(pairs, pairs);
            vgetq_lane_u32::<0>(vreinterpretq_u32_u8(vpaddq_u8(fours, fours)))
        };
        pub fn prefetch(address: *const u8) -> () =
            std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
        pub fn has_wide() -> bool = false;
    }
}

#[cfg(not(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little"))))]
mod arch {
    use std::array::from_fn;

    pub type Half = [u8; 16];
    pub type Wide = super::Narrow;

    primitives! {
        pub fn load(bytes: &[u8; 16]) -> Half = *bytes;
        pub fn splat(byte: u8) -> Half = [byte; 16];
        pub fn equal(a: Half, b: Half) -> Half = from_fn(|at| u8::from(a[at] == b[at]));
        pub fn min(a: Half, b: Half) -> Half = from_fn(|at| a[at].min(b[at]));
        pub fn max(a: Half, b: Half) -> Half = from_fn(|at| a[at].max(b[at]));
        pub fn or(a: Half, b: Half) -> Half = from_fn(|at| a[at] | b[at]);
        pub fn xor(a: Half, b: Half) -> Half = from_fn(|at| a[at] ^ b[at]);
        pub fn bits(low: Half, high: Half) -> u32 = low.iter().chain(&high).rfold(0, |all, bit| all << 1 | *bit as u32);
        pub fn prefetch(_address: *const u8) -> () = ();
        pub fn has_wide() -> bool = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every byte in every place, against the plain definition.
    struct Check;

    impl Vectored for Check {
        type Output = ();

        fn run<W: Window>(self) {
            for first in 0..=255u8 {
                let bytes: [u8; WIDTH] = std::array::from_fn(|at| first.wrapping_add(7 * at as u8));
                let places =
                    |test: fn(&u8) -> bool| bytes.iter().rfold(0, |bits, byte| bits << 1 | u32::from(test(byte)));
                let window = W::new(&bytes);
                assert_eq!(window.digits(), places(u8::is_ascii_digit));
                assert_eq!(window.hex_digits(), places(u8::is_ascii_hexdigit));
                assert_eq!(window.string_stops(), places(|byte| matches!(byte, b'"' | b'\\' | ..b' ')));
                assert_eq!(window.is(b'{').or(window.is(0xff)).bits(), places(|byte| matches!(byte, b'{' | 0xff)));
                assert_eq!(window.max(W::splat(200)).equal(window).bits(), places(|byte| *byte >= 200));
                prefetch(&bytes, 4);
            }
        }
    }

    #[test]
    fn both_widths_classify_every_byte() {
        Check.run::<Narrow>();
        with_widest(Check);
    }
}
