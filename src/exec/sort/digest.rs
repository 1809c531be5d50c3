//! Packing the bits that tell records apart into one number, so that a sort compares numbers and visits no record.
//!
//! Keys are wide, but most of their bits are the same throughout one sort: types, exponents, common beginnings.

/// How many words of an order are looked at in one round.
const WORDS: usize = 4;

/// Some bytes of a record's order, and whatever follows if that is shorter. No order is a prefix of another, so what
/// follows never decides a comparison.
#[derive(Clone, Copy)]
pub struct Head([u64; WORDS]);

impl Head {
    #[inline(always)]
    pub fn of(bytes: &[u8]) -> Self {
        match bytes.first_chunk::<{ 8 * WORDS }>() {
            Some(bytes) => Self(std::array::from_fn(|at| u64::from_ne_bytes(bytes.as_chunks().0[at]))),
            None => Self::padded(bytes),
        }
    }

    #[cold]
    #[inline(never)]
    fn padded(bytes: &[u8]) -> Self {
        let mut padded = [0; 8 * WORDS];
        padded[..bytes.len()].copy_from_slice(bytes);
        Self::of(&padded)
    }
}

/// The bits that are set in all of some heads, and those that are set in any.
#[derive(Clone, Copy)]
pub struct Spread {
    all: [u64; WORDS],
    any: [u64; WORDS],
}

impl Spread {
    pub const NONE: Self = Self { all: [u64::MAX; WORDS], any: [0; WORDS] };

    #[inline(always)]
    pub fn with(self, Head(words): Head) -> Self {
        self.join(Self { all: words, any: words })
    }

    #[inline(always)]
    pub fn join(self, other: Self) -> Self {
        let all = std::array::from_fn(|at| self.all[at] & other.all[at]);
        Self { all, any: std::array::from_fn(|at| self.any[at] | other.any[at]) }
    }
}

/// Takes from each word the bits from the first that varies to the last, for as long as there is room.
pub struct Digester {
    /// For each word: the bits taken, how far left to move them to the top of it, and how far down from there.
    moves: [(u64, u32, u32); WORDS],
    /// How many bytes at their start two heads share if their digests are equal.
    pub settled: usize,
}

impl Digester {
    /// For digests in the top `room` bits of a number.
    pub fn new(spread: Spread, room: u32) -> Self {
        let (mut digester, mut used) = (Self { moves: [(0, 0, 0); WORDS], settled: 8 * WORDS }, 0);
        for at in 0..WORDS {
            let varying = u64::from_be(spread.any[at] & !spread.all[at]);
            if varying == 0 {
                continue;
            }
            let (before, width) = (varying.leading_zeros(), (varying >> varying.trailing_zeros()).ilog2() + 1);
            let taken = width.min(room - used);
            digester.moves[at] = (!u64::MAX.unbounded_shr(taken) >> before, before, used);
            used += taken;
            if taken < width {
                digester.settled = 8 * at + (before + taken) as usize / 8;
                break;
            }
        }
        digester
    }

    #[inline(always)]
    pub fn digest(&self, Head(words): Head) -> u128 {
        let part = |(word, (taken, up, down))| u128::from((u64::from_be(word) & taken) << up) << 64 >> down;
        words.into_iter().zip(self.moves).map(part).fold(0, |digest, part: u128| digest | part)
    }
}
