//! Predicting the next key.
//!
//! Documents in a collection repeat their keys in nearly the same order. For each key we remember the literal bytes
//! that came next, such as `,"status":`. One wide compare confirms them, which also checks their syntax and tells
//! whether the field is wanted.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use crate::plan::Needs;
use crate::scan::vector::{WIDTH, Window};

/// How many keys are remembered, since some collections use ids as keys.
const CAPACITY: usize = 2048;

/// Predicting stops paying at about one miss in this many bytes.
const MISS: usize = 48;
const HOPELESS: usize = CAPACITY * MISS;

/// Where a [`Key`] lies among the others, in bytes, which spares a multiplication per field.
#[derive(Clone, Copy, PartialEq)]
pub struct Id(u32);

/// It matches no JSON, and stands for whatever has not been learned.
pub const UNKNOWN: Id = Id(0);

/// The top of a document, as if it were the value of a key.
pub const ROOT: Id = Id(size_of::<Key>() as u32);

/// A field that is needed: its name if the plan knows it, and what is needed of its value.
pub type Wanted = (&'static [u8], Needs);

/// All from the brace or comma before a name up to its value.
#[derive(Clone, Copy)]
pub struct Key<'p> {
    literal: [u8; WIDTH],
    /// The bits of a window past the literal.
    ignored: u32,
    pub size: u8,
    pub name_start: u8,
    pub name_size: u8,
    /// The most fields that the value has had, up to a point.
    pub width: u8,
    /// The keys last seen after this one, and first inside its value.
    pub after: [Id; 2],
    pub inside: [Id; 2],
    pub wanted: Option<&'p Wanted>,
    /// The address of what is needed of the document in which the key stands.
    parent: usize,
}

impl Key<'_> {
    #[inline(always)]
    pub fn matches<W: Window>(&self, text: W) -> bool {
        W::new(&self.literal).equal(text).bits() | self.ignored == u32::MAX
    }
}

pub struct Keys<'p> {
    keys: Vec<Key<'p>>,
    /// By hash, for keys that were not predicted. A collision only costs a second copy of a key.
    index: Vec<Id>,
    /// The cost of recent misses, in bytes that could have been read instead, less the bytes that were.
    debt: usize,
}

impl<'p> Keys<'p> {
    pub fn new() -> Self {
        let blank = Key {
            literal: [0xff; WIDTH],
            ignored: 0,
            size: 0,
            name_start: 0,
            name_size: 0,
            width: 4,
            after: [UNKNOWN; 2],
            inside: [UNKNOWN; 2],
            wanted: None,
            parent: 0,
        };
        Self { keys: vec![blank; 2], index: vec![UNKNOWN; 4 * CAPACITY], debt: 0 }
    }

    /// Whether keys come in no order, as in sparse or shuffled documents. No more are learned then.
    #[inline(always)]
    pub fn is_hopeless(&self) -> bool {
        self.debt == usize::MAX
    }

    /// Takes stock after a document of `size` bytes.
    #[inline(always)]
    pub fn review(&mut self, size: usize) {
        if self.debt != 0 && !self.is_hopeless() {
            self.review_misses(size);
        }
    }

    fn review_misses(&mut self, size: usize) {
        self.debt = self.debt.saturating_sub(size);
        if self.debt > HOPELESS {
            *self = Self { debt: usize::MAX, ..Self::new() };
        } else if self.keys.len() == CAPACITY {
            // This makes room for the keys of later documents.
            *self = Self { debt: self.debt, ..Self::new() };
        }
    }

    #[inline(always)]
    pub fn get(&mut self, id: Id) -> &mut Key<'p> {
        debug_assert!((id.0 as usize) < size_of_val(&*self.keys));
        // SAFETY: ids are only made for keys that are there, and none is kept when they are forgotten.
        unsafe { &mut *self.keys.as_mut_ptr().byte_add(id.0 as usize) }
    }

    /// The id of the first `size` bytes of `text`, in a document of which `parent` is needed. If the key is new,
    /// `describe` fills it in.
    #[inline(always)]
    pub fn learn<W: Window>(
        &mut self,
        (text, size): (&[u8; WIDTH], usize),
        parent: Option<&Needs>,
        describe: impl FnOnce(&mut Key<'p>),
    ) -> Id {
        let Some(literal) = text.get(..size) else { return UNKNOWN };
        let parent = parent.map_or(0, |needs| std::ptr::from_ref(needs).addr());
        let slot = FixedState::with_seed(parent as u64).hash_one(literal) as usize % (4 * CAPACITY);
        // A second slot makes it rare for two keys to push each other out in turn.
        for id in [self.index[slot], self.index[slot ^ 1]] {
            let known = self.get(id);
            if usize::from(known.size) == size && known.parent == parent && known.matches(W::new(text)) {
                return id;
            }
        }
        if self.keys.len() == CAPACITY {
            return UNKNOWN;
        }
        let (id, ignored) = (Id(size_of_val(&*self.keys) as u32), u32::MAX.unbounded_shl(size as u32));
        let mut key = Key { literal: *text, ignored, size: size as u8, parent, ..*self.get(UNKNOWN) };
        describe(&mut key);
        self.keys.push(key);
        let is_taken = self.index[slot] != UNKNOWN;
        self.index[slot ^ usize::from(is_taken)] = id;
        id
    }

    /// Notes that `id` came after `from`, or first inside its value.
    #[inline(always)]
    pub fn note(&mut self, from: Id, is_first: bool, id: Id) {
        self.debt = self.debt.saturating_add(MISS);
        // The unknown key stands in many kinds of document, so nothing can be predicted from it.
        if from != UNKNOWN {
            let from = self.get(from);
            let guesses = if is_first { &mut from.inside } else { &mut from.after };
            guesses[usize::from(guesses[0] != UNKNOWN)] = id;
        }
    }
}
