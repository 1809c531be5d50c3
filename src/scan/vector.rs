//! The few vector primitives on which the scanners are written.
//!
//! SSE2 and NEON are part of every x86-64 and 64-bit Arm processor, so they need no build flags and no detection.

/// The bytes that are looked at in one step.
pub const WIDTH: usize = 32;

/// [`WIDTH`] bytes of text. Each test gives a bit per byte, the first in the lowest.
#[derive(Clone, Copy)]
pub struct Window([lanes::Lanes; 2]);

impl Window {
    #[inline(always)]
    pub fn new(bytes: &[u8; WIDTH]) -> Self {
        let halves = bytes.as_chunks().0;
        Self([lanes::load(&halves[0]), lanes::load(&halves[1])])
    }

    /// The bytes from `at` on, with zeros for those past the end, so that nothing is ever read there.
    #[inline(always)]
    pub fn at(text: &[u8], at: usize) -> Self {
        match text.get(at..at + WIDTH).and_then(<[u8]>::first_chunk) {
            Some(bytes) => Self::new(bytes),
            None => Self::new(&padded(text, at)),
        }
    }

    #[inline(always)]
    fn bits(self, test: impl Fn(lanes::Lanes) -> lanes::Lanes) -> u32 {
        lanes::bits(test(self.0[0]), test(self.0[1]))
    }

    #[inline(always)]
    pub fn same_as(self, other: Self) -> u32 {
        lanes::bits(lanes::equal(self.0[0], other.0[0]), lanes::equal(self.0[1], other.0[1]))
    }

    #[inline(always)]
    pub fn any_of(self, a: u8, b: u8) -> u32 {
        self.bits(|x| lanes::or(lanes::equal(x, lanes::splat(a)), lanes::equal(x, lanes::splat(b))))
    }

    #[inline(always)]
    pub fn equal_to(self, byte: u8) -> u32 {
        self.bits(|x| lanes::equal(x, lanes::splat(byte)))
    }

    #[inline(always)]
    pub fn digits(self) -> u32 {
        self.bits(|x| lanes::at_most(lanes::subtract(x, lanes::splat(b'0')), 9))
    }

    /// Quotes, backslashes and control characters: all that interrupts a JSON string.
    #[inline(always)]
    pub fn string_stops(self) -> u32 {
        self.bits(|x| {
            // Flipping this bit makes the quote the neighbour of the control characters.
            let quote_or_control = lanes::at_most(lanes::xor(x, lanes::splat(2)), 0x20);
            lanes::or(quote_or_control, lanes::equal(x, lanes::splat(b'\\')))
        })
    }
}

#[cold]
pub fn padded<const N: usize>(text: &[u8], at: usize) -> [u8; N] {
    let mut bytes = [0; N];
    bytes.iter_mut().zip(text.get(at..).unwrap_or_default()).for_each(|(to, from)| *to = *from);
    bytes
}

/// Asks for `lines` cache lines from the start of `bytes` on, whether or not it is that long.
#[inline(always)]
pub fn prefetch(bytes: &[u8], lines: usize) {
    (0..lines).for_each(|line| lanes::prefetch(bytes.as_ptr().wrapping_add(64 * line)));
}

// SAFETY, for both sets of intrinsics: the architecture guarantees them, a load takes a whole array, and a
// prefetch never faults.

#[cfg(target_arch = "x86_64")]
mod lanes {
    use std::arch::x86_64::*;

    pub type Lanes = __m128i;

    super::primitives! {
        fn load(bytes: &[u8; 16]) -> Lanes = _mm_loadu_si128(bytes.as_ptr().cast());
        fn splat(byte: u8) -> Lanes = _mm_set1_epi8(byte as i8);
        fn equal(a: Lanes, b: Lanes) -> Lanes = _mm_cmpeq_epi8(a, b);
        fn at_most(a: Lanes, most: u8) -> Lanes = equal(_mm_min_epu8(a, splat(most)), a);
        fn or(a: Lanes, b: Lanes) -> Lanes = _mm_or_si128(a, b);
        fn xor(a: Lanes, b: Lanes) -> Lanes = _mm_xor_si128(a, b);
        fn subtract(a: Lanes, b: Lanes) -> Lanes = _mm_sub_epi8(a, b);
        fn bits(low: Lanes, high: Lanes) -> u32 = (_mm_movemask_epi8(low) | _mm_movemask_epi8(high) << 16) as u32;
        fn prefetch(address: *const u8) -> () = _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
}

#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
mod lanes {
    use std::arch::aarch64::*;

    pub type Lanes = uint8x16_t;

    super::primitives! {
        fn load(bytes: &[u8; 16]) -> Lanes = vld1q_u8(bytes.as_ptr());
        fn splat(byte: u8) -> Lanes = vdupq_n_u8(byte);
        fn equal(a: Lanes, b: Lanes) -> Lanes = vceqq_u8(a, b);
        fn at_most(a: Lanes, most: u8) -> Lanes = vcleq_u8(a, splat(most));
        fn or(a: Lanes, b: Lanes) -> Lanes = vorrq_u8(a, b);
        fn xor(a: Lanes, b: Lanes) -> Lanes = veorq_u8(a, b);
        fn subtract(a: Lanes, b: Lanes) -> Lanes = vsubq_u8(a, b);
        fn bits(low: Lanes, high: Lanes) -> u32 = {
            // Each lane keeps its own bit, and three pairwise sums gather eight lanes into a byte.
            let own = vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201));
            let pairs = vpaddq_u8(vandq_u8(low, own), vandq_u8(high, own));
            let fours = vpaddq_u8(pairs, pairs);
            vgetq_lane_u32::<0>(vreinterpretq_u32_u8(vpaddq_u8(fours, fours)))
        };
        fn prefetch(address: *const u8) -> () =
            std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

#[cfg(not(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little"))))]
#[allow(unused_unsafe)]
mod lanes {
    use std::array::from_fn;

    pub type Lanes = [u8; 16];

    super::primitives! {
        fn load(bytes: &[u8; 16]) -> Lanes = *bytes;
        fn splat(byte: u8) -> Lanes = [byte; 16];
        fn equal(a: Lanes, b: Lanes) -> Lanes = from_fn(|at| u8::from(a[at] == b[at]));
        fn at_most(a: Lanes, most: u8) -> Lanes = a.map(|byte| u8::from(byte <= most));
        fn or(a: Lanes, b: Lanes) -> Lanes = from_fn(|at| a[at] | b[at]);
        fn xor(a: Lanes, b: Lanes) -> Lanes = from_fn(|at| a[at] ^ b[at]);
        fn subtract(a: Lanes, b: Lanes) -> Lanes = from_fn(|at| a[at].wrapping_sub(b[at]));
        fn bits(low: Lanes, high: Lanes) -> u32 = low.iter().chain(&high).rfold(0, |all, bit| all << 1 | *bit as u32);
        fn prefetch(_address: *const u8) -> () = ();
    }
}

macro_rules! primitives {
    ($(fn $name:ident($($arg:ident: $kind:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        pub fn $name($($arg: $kind),*) -> $result {
            unsafe { $body }
        }
    )*};
}
use primitives;
