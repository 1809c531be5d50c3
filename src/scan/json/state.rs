//! Where a parser stands in a document, which settles what may come next and whether it is wanted.

use crate::base::bytes::same_bytes;
use crate::value::Needs;

/// One address for all that is needed whole lets such documents share their steps.
static WHOLE: Needs = Needs::whole();

/// A place between two tokens. Only containers that are built cost a call: the others are bits in here.
#[derive(Clone, Copy)]
pub struct State<'p> {
    /// What is needed of the innermost container that has a call of its own.
    needs: Option<&'p Needs>,
    /// The fields below, in one word so that a place stays in registers.
    bits: u64,
}

/// A one, then a bit for that container and for each that is open inside it, set for an array.
const LEVELS: u64 = u32::MAX as u64;
/// The innermost container has nothing in it yet.
const IS_FIRST: u64 = 1 << 32;
const IS_WRAPPER: u64 = 1 << 33;
/// The rest counts the open containers.
const DEPTH: u64 = 1 << 34;

/// A value that is needed: its name if the plan knows it, and what is needed of it.
pub type Wanted<'p> = (Option<&'static [u8]>, &'p Needs);

impl<'p> State<'p> {
    /// Before any document.
    pub const OUTSIDE: Self = Self { needs: None, bits: 1 };

    /// Equal for equal places.
    #[inline(always)]
    pub fn identity(self) -> [u64; 2] {
        [self.needs.map_or(0, |needs| std::ptr::from_ref(needs).addr()) as u64, self.bits]
    }

    #[inline(always)]
    pub fn depth(self) -> usize {
        (self.bits / DEPTH) as usize
    }

    #[inline(always)]
    pub fn is_first(self) -> bool {
        self.bits & IS_FIRST != 0
    }

    /// Whether the container that is built began with a `$` name, so that it may be Extended JSON for another type.
    #[inline(always)]
    pub fn is_wrapper(self) -> bool {
        self.bits & IS_WRAPPER != 0
    }

    #[inline(always)]
    pub fn is_in_array(self) -> bool {
        self.bits & 1 == 1
    }

    /// Whether the innermost container is stepped over without a call.
    #[inline(always)]
    pub fn is_passing(self) -> bool {
        self.bits & LEVELS > 0b11
    }

    /// Whether the innermost container is stepped over, and an item of an array.
    #[inline(always)]
    pub fn is_passing_item(self) -> bool {
        self.is_passing() && self.bits & 0b10 != 0
    }

    /// Whether it is in a document of which some fields are not wanted.
    #[inline(always)]
    pub fn skips_fields(self) -> bool {
        !self.is_in_array() && (self.is_passing() || self.needs.is_none_or(|needs| !needs.is_whole()))
    }

    /// Moves past a field that is not wanted.
    #[inline(always)]
    pub fn pass_field(&mut self) {
        self.bits &= !IS_FIRST;
    }

    /// The start of a container that has a call of its own.
    #[inline(always)]
    pub fn enter(self, is_array: bool, needs: Option<&'p Needs>) -> Self {
        let needs = needs.map(|needs| if needs.is_whole() { &WHOLE } else { needs });
        Self { needs, bits: ((self.bits / DEPTH + 1) * DEPTH) | IS_FIRST | 0b10 | u64::from(is_array) }
    }

    /// The start of a container that is stepped over, if there is a bit left for it.
    #[inline(always)]
    pub fn pass_into(self, is_array: bool) -> Option<Self> {
        let levels = (self.bits as u32).checked_mul(2)? | u32::from(is_array);
        Some(Self { bits: ((self.bits & !LEVELS) + DEPTH) | IS_FIRST | u64::from(levels), ..self })
    }

    #[inline(always)]
    pub fn pass_out(self) -> Self {
        Self { bits: ((self.bits & !LEVELS & !IS_FIRST) - DEPTH) | (self.bits & LEVELS) >> 1, ..self }
    }

    /// Moves past a field called `name`, or an item of an array.
    #[inline(always)]
    pub fn take(&mut self, name: &[u8]) -> Option<Wanted<'p>> {
        let is_first = self.is_first();
        self.bits &= !IS_FIRST;
        let needs = self.needs.filter(|_| !self.is_passing())?;
        if is_first && self.depth() > 1 && name.starts_with(b"$") {
            *self = Self { needs: Some(&WHOLE), bits: self.bits | IS_WRAPPER };
            return Some((None, &WHOLE));
        }
        if needs.is_whole() || self.is_in_array() {
            return Some((None, needs));
        }
        for (known, inner) in needs.fields() {
            if same_bytes(known, name) {
                return Some((Some(known), inner));
            }
        }
        None
    }
}
