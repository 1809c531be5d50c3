//! Predicting what stands between two values.
//!
//! Documents in a collection repeat their keys in nearly the same order. A step is all the text up to the next thing
//! that needs work, such as `}],"total":`, and it remembers the steps that came after it. One wide compare confirms
//! the next, which also checks its syntax and tells what to do.
//!
//! Each step waits to learn where the value before it ends. So where strings keep one length, as ids, dates and codes
//! do, that is predicted too, and the processor runs ahead while it is confirmed.

#![allow(unsafe_op_in_unsafe_fn, reason = "the functions share one contract, which `Id` states")]

use std::hash::BuildHasher;
use std::ops::RangeInclusive;
use std::ptr::NonNull;

use foldhash::fast::FixedState;

use super::skim::Needed;
use super::state::State;
use crate::base::vector::{Pattern, WIDTH, Window};
use crate::value::Needs;

/// How many steps are remembered, since some collections use ids as keys.
const CAPACITY: usize = 1024;

/// How many of the steps that have followed one are tried. It covers a few fields in any order.
const GUESSES: usize = 12;

/// Predicting stops paying at about one miss in this many bytes.
const MISS: usize = 80;
const HOPELESS: usize = CAPACITY * MISS;

/// The bytes with which these values may begin. Whatever else lies in the ranges fails when it is read.
pub const NUMBER: RangeInclusive<u8> = b'-'..=b'9';
pub const WORD: RangeInclusive<u8> = b'f'..=b't';

/// What follows a step. A string's quote and a container's bracket belong to the step.
#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    SkipString,
    SkipNumber,
    SkipWord,
    /// A container that is not wanted, for which the [`State`] has no room.
    SkipContainer,
    String,
    Number,
    /// `true`, `false` or `null`.
    Word,
    Object,
    Array,
    /// The end of the container that is being built.
    Close,
    /// Another step.
    Nothing,
}

/// Where the name of a field that is kept comes from.
#[derive(Clone, Copy)]
pub enum Name {
    /// The plan's own copy, which is found again by its address.
    Known(&'static [u8]),
    /// It starts this far before the end of the step.
    InText { back: u8, size: u8 },
    /// The step was not learned, so the parser has just read it.
    JustRead,
}

/// The address of a [`Step`], so that going from one to the next is a single load.
///
/// # Safety
///
/// One that is passed to [`Steps`] must have come from the same, since its last review.
#[derive(Clone, Copy, PartialEq)]
pub struct Id(NonNull<()>);

#[derive(Clone, Copy)]
pub struct Step<'p> {
    text: Pattern,
    /// The steps last seen after this one and its value.
    next: [Option<Id>; GUESSES],
    pub size: u8,
    pub action: Action,
    /// For the start of a container, the most items that it has had, up to a point.
    pub width: u8,
    /// The length that the string after it has had lately, unless that varies, and how often it has changed.
    pub length: Option<u8>,
    changes: u32,
    pub name: Name,
    /// What stands for the start of the container that it opens.
    pub inside: Id,
    /// The place after it and its value.
    pub to: State<'p>,
    from: [u64; 2],
}

/// What reading a step the long way has found.
#[derive(Clone, Copy)]
pub struct Found<'p> {
    pub action: Action,
    pub name: Name,
    pub to: State<'p>,
    /// The start of the container that it opens.
    pub inside: Option<State<'p>>,
}

pub struct Steps<'p> {
    /// It never grows past its first capacity, so no step moves.
    all: Vec<Step<'p>>,
    /// By hash, for steps that were not predicted. A collision only costs a second copy of a step.
    index: Vec<Option<Id>>,
    /// The start of a document.
    pub root: Id,
    /// It stands for each step that is not learned, and predicts nothing.
    unknown: Id,
    /// The names that may be needed, once it is hopeless.
    needed: Option<Box<Needed>>,
    needs: &'p Needs,
    /// The cost of recent misses, in bytes that could have been read instead, less the bytes that were.
    debt: usize,
    documents: u32,
}

// SAFETY: its ids point only into `all`, which goes with it.
unsafe impl Send for Steps<'_> {}

impl<'p> Steps<'p> {
    /// For documents of which `needs` is needed.
    pub fn new(needs: &'p Needs) -> Self {
        Self::with_debt(needs, 0)
    }

    fn with_debt(needs: &'p Needs, debt: usize) -> Self {
        let mut all = Vec::<Step>::with_capacity(CAPACITY + 1);
        let [unknown, inside, root] = [0, 1, 2].map(|at| address(&mut all, at));
        let blank = Step {
            text: Pattern::ANY,
            next: [None; GUESSES],
            size: 0,
            action: Action::Nothing,
            width: 4,
            length: None,
            changes: 0,
            name: Name::JustRead,
            inside,
            to: State::OUTSIDE.enter(false, Some(needs)),
            from: [0; 2],
        };
        all.extend([blank; 3]);
        let needed = (debt == usize::MAX).then(|| Box::new(Needed::new(needs)));
        Self { all, index: vec![None; 2 * CAPACITY], root, unknown, needed, needs, debt, documents: 0 }
    }

    /// Whether keys come in no order, as in sparse or shuffled documents. No more steps are learned then.
    #[inline(always)]
    pub fn is_hopeless(&self) -> bool {
        self.debt == usize::MAX
    }

    #[inline(always)]
    pub fn needed(&self) -> Option<&Needed> {
        self.needed.as_deref()
    }

    /// Takes stock after a document of `size` bytes. Every [`Id`] from before is void.
    #[inline(always)]
    pub fn review(&mut self, size: usize) {
        self.documents = self.documents.wrapping_add(1);
        if self.debt != 0 && !self.is_hopeless() {
            self.review_misses(size);
        }
    }

    fn review_misses(&mut self, size: usize) {
        self.debt = self.debt.saturating_sub(size);
        // Forgetting also makes room for the keys of later documents.
        if self.debt > HOPELESS || self.all.len() >= CAPACITY {
            let debt = if self.debt > HOPELESS { usize::MAX } else { self.debt };
            *self = Self::with_debt(self.needs, debt);
        }
    }

    #[inline(always)]
    pub unsafe fn get(&mut self, id: Id) -> &mut Step<'p> {
        debug_assert!(id.0.addr().get().wrapping_sub(self.all.as_ptr().addr()) < self.all.len() * size_of::<Step>());
        id.0.cast().as_mut()
    }

    /// The step after `previous` with which `text` begins, if it is one of those seen there before.
    #[inline(always)]
    pub unsafe fn predict<W: Window>(&mut self, previous: Id, text: W) -> Option<Id> {
        for at in 0..GUESSES {
            let id = self.get(previous).next[at]?;
            if self.get(id).text.matches(text) {
                return Some(id);
            }
        }
        None
    }

    /// Notes that the string after the step `id` did not have the length foreseen, but this one.
    #[cold]
    pub unsafe fn revise_length(&mut self, id: Id, length: usize) {
        // A wrong guess costs about what ten right ones save.
        let patience = 4 + self.documents / 10;
        let step = self.get(id);
        step.changes += 1;
        step.length = (length < 2 * WIDTH && step.changes < patience).then_some(length as u8);
    }

    /// An id for a step that is used once, and is good until the next such call.
    #[inline(always)]
    pub unsafe fn improvise(&mut self, found: Found<'p>) -> Id {
        self.debt = self.debt.saturating_add(MISS);
        let step = self.get(self.unknown);
        (step.action, step.name, step.to) = (found.action, found.name, found.to);
        if let (Some(start), inside) = (found.inside, step.inside) {
            self.get(inside).to = start;
        }
        self.unknown
    }

    /// Notes that the first `size` bytes of `text` came after `previous`. None if there is no room for them.
    #[inline(always)]
    pub unsafe fn learn<W: Window>(
        &mut self,
        previous: Id,
        text: &[u8; WIDTH],
        size: usize,
        found: Found<'p>,
    ) -> Option<Id> {
        let from = self.get(previous).to.identity();
        let slot = FixedState::default().hash_one((from, &text[..size])) as usize % (2 * CAPACITY);
        // A second slot makes it rare for two steps to push each other out in turn.
        let known = [self.index[slot], self.index[slot ^ 1]].into_iter().flatten().find(|id| {
            let step = self.get(*id);
            usize::from(step.size) == size && step.from == from && step.text.matches(W::new(text))
        });
        let id = known.or_else(|| self.add(&text[..size], from, found, slot))?;
        self.debt += MISS;
        // The two that are improvised stand in many places, so nothing can be predicted from them.
        let unknown = self.unknown;
        if previous != unknown && previous != self.get(unknown).inside {
            let [earlier @ .., last] = &mut self.get(previous).next;
            *earlier.iter_mut().find(|guess| guess.is_none()).unwrap_or(last) = Some(id);
        }
        Some(id)
    }

    #[inline(never)]
    unsafe fn add(&mut self, literal: &[u8], from: [u64; 2], found: Found<'p>, slot: usize) -> Option<Id> {
        if self.all.len() >= CAPACITY {
            return None;
        }
        let (Found { action, name, to, inside }, size) = (found, literal.len());
        let blank = Step { width: 4, ..*self.get(self.unknown) };
        let mut step = Step { size: size as u8, action, name, to, from, ..blank };
        step.text.require(0, literal);
        if let Some(to) = inside {
            step.inside = self.push(Step { to, ..blank });
        }
        match action {
            Action::Number | Action::SkipNumber => step.text.restrict(size, NUMBER),
            Action::Word | Action::SkipWord => step.text.restrict(size, WORD),
            Action::String | Action::SkipString => step.length = Some(0),
            _ => {}
        }
        let (id, is_taken) = (self.push(step), self.index[slot].is_some());
        self.index[slot ^ usize::from(is_taken)] = Some(id);
        Some(id)
    }

    fn push(&mut self, step: Step<'p>) -> Id {
        let at = self.all.len();
        assert!(at < self.all.capacity(), "steps never move");
        self.all.push(step);
        address(&mut self.all, at)
    }
}

fn address(all: &mut Vec<Step>, at: usize) -> Id {
    Id(NonNull::new(all.as_mut_ptr().wrapping_add(at).cast()).expect("the steps have memory"))
}
