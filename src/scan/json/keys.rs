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
const CAPACITY: usize = 1024;

/// The index of a [`Key`].
pub type Id = u16;

/// It matches no text, and stands for whatever has not been learned.
pub const UNKNOWN: Id = 0;

/// The top of a document, as if it were the value of a key.
pub const ROOT: Id = 1;

/// All from the brace or comma before a name up to its value.
#[derive(Clone, Copy)]
pub struct Key<'p> {
    literal: Window,
    /// The bits of the window past the literal.
    ignored: u32,
    pub size: u8,
    pub name_start: u8,
    pub name_size: u8,
    /// The most fields that the value has had, up to a point.
    pub width: u8,
    /// The keys last seen after this one, and first inside its value.
    guesses: [[Id; 2]; 2],
    /// What is needed of the value, and of the document in which the key stands.
    pub needs: Option<&'p Needs>,
    parent: Option<&'p Needs>,
}

/// Where a key is looked for.
#[derive(Clone, Copy)]
pub enum Position {
    After,
    Inside,
}

pub struct Keys<'p> {
    keys: Vec<Key<'p>>,
    /// By hash, for keys that were not predicted. A collision only costs a second copy of a key.
    index: Box<[Id; 2 * CAPACITY]>,
}

impl<'p> Keys<'p> {
    pub fn new() -> Self {
        let blank = Key {
            // No text equals this: a literal is compared only where a brace or comma may stand.
            literal: Window::new(&[0xff; WIDTH]),
            ignored: 0,
            size: 0,
            name_start: 0,
            name_size: 0,
            width: 4,
            guesses: [[UNKNOWN; 2]; 2],
            needs: None,
            parent: None,
        };
        Self { keys: vec![blank; 2], index: Box::new([UNKNOWN; _]) }
    }

    /// Starts afresh if there is no more room, so that the keys of later documents can be learned.
    #[inline]
    pub fn make_room(&mut self) {
        if self.keys.len() == CAPACITY {
            *self = Self::new();
        }
    }

    #[inline(always)]
    pub fn get(&mut self, id: Id) -> &mut Key<'p> {
        debug_assert!(usize::from(id) < self.keys.len());
        // SAFETY: ids are only made for keys that are there, and none is kept when they are forgotten.
        unsafe { self.keys.get_unchecked_mut(usize::from(id)) }
    }

    /// The `rank`th guess at what comes at `position` of the key `from`, if `text` starts with it.
    #[inline(always)]
    pub fn predict(&mut self, from: Id, position: Position, rank: usize, text: Window) -> Option<Id> {
        let id = self.get(from).guesses[position as usize][rank];
        let key = self.get(id);
        (key.literal.same_as(text) | key.ignored == u32::MAX && id != UNKNOWN).then_some(id)
    }

    /// The id of `literal` in a document of which `parent` is needed. `make` describes it, if it is new.
    pub fn learn(
        &mut self,
        (from, position): (Id, Position),
        parent: Option<&'p Needs>,
        (text, literal): (Window, &[u8]),
        describe: impl FnOnce(&mut Key<'p>),
    ) -> Id {
        if literal.len() > WIDTH {
            return UNKNOWN;
        }
        let address = |needs: Option<&Needs>| needs.map_or(0, |needs| std::ptr::from_ref(needs).addr());
        let slot = FixedState::with_seed(address(parent) as u64).hash_one(literal) as usize % self.index.len();
        let mut id = self.index[slot];
        let known = self.get(id);
        let is_same =
            usize::from(known.size) == literal.len() && known.literal.same_as(text) | known.ignored == u32::MAX;
        if !is_same || address(known.parent) != address(parent) {
            if self.keys.len() == CAPACITY {
                return UNKNOWN;
            }
            id = self.keys.len() as Id;
            let ignored = u32::MAX.unbounded_shl(literal.len() as u32);
            let mut key = Key { literal: text, ignored, size: literal.len() as u8, parent, ..*self.get(UNKNOWN) };
            describe(&mut key);
            self.keys.push(key);
            self.index[slot] = id;
        }
        // The unknown key stands in many kinds of document, so nothing can be predicted from it.
        if from != UNKNOWN {
            match &mut self.get(from).guesses[position as usize] {
                [first @ UNKNOWN, _] => *first = id,
                [_, second] => *second = id,
            }
        }
        id
    }
}
