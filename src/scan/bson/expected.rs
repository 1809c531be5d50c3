//! Elements that are expected next, each recognised by its type and name in one comparison.

use std::marker::PhantomData;

use crate::base::vector::{Pattern, WIDTH, Window};
use crate::value::bson::{self, Element, Elements};
use crate::value::{Arena, join};

/// One element, and the unneeded ones of a fixed size before it, as far as a window shows them all.
pub struct Expected {
    headers: Pattern,
    /// Where the element's value starts.
    start: usize,
    /// Its end is this, plus the length with which the value begins under the mask.
    least_end: usize,
    length_mask: u32,
    /// The type of an element that is kept, or zero.
    pub kept: u8,
    /// Which of the needed members it is, and the plan's copy of its name.
    pub place: usize,
    pub name: &'static [u8],
    /// How many of these, and the bits of which needed fields, there are up to and with this one.
    pub count: usize,
    pub seen: u64,
    /// A list compiles to a leaner loop than a slice does.
    pub next: List,
}

pub type List = Option<Box<Expected>>;

impl Expected {
    /// Expects `element` at the end of `list`. False for a long name or a regular expression.
    pub fn append(mut list: &mut List, element: Element, needed: Option<(usize, &'static [u8])>, seen: u64) -> bool {
        let header = [&[element.code], element.name, &[0]].concat();
        let Some(size) = bson::size_rule(element.code).filter(|_| header.len() <= WIDTH) else {
            return false;
        };
        let takes_it = |last: &Self| {
            last.next.is_none() && last.kept == 0 && last.length_mask == 0 && last.least_end + header.len() <= WIDTH
        };
        let mut count = 1;
        while list.as_deref().is_some_and(|it| !takes_it(it))
            && let Some(earlier) = list
        {
            (list, count) = (&mut earlier.next, count + 1);
        }
        let (mut headers, at) = list.as_ref().map_or((Pattern::ANY, 0), |last| (last.headers, last.least_end));
        headers.require(at, &header);
        let (start, (place, name)) = (at + header.len(), needed.unwrap_or_default());
        let kept = if needed.is_some() { element.code } else { 0 };
        let (least_end, length_mask) = (start + size.base as usize, size.mask);
        *list =
            Some(Box::new(Self { headers, start, least_end, length_mask, kept, place, name, count, seen, next: None }));
        true
    }

    /// Keeps the first `count` of `list`.
    pub fn truncate(mut list: &mut List, count: usize) {
        for _ in 0..count {
            let Some(kept) = list else { return };
            list = &mut kept.next;
        }
        *list = None;
    }
}

/// How many bytes are looked at: a window of headers, and the length that may follow it.
const REACH: usize = WIDTH + 4;

/// Some bytes of a document, after which [`REACH`] more can be read.
#[derive(Clone, Copy)]
pub struct Padded<'a> {
    start: *const u8,
    size: usize,
    borrows: PhantomData<&'a [u8]>,
}

impl<'a> Padded<'a> {
    /// The first `size` bytes of `input`, which are copied if too little follows them.
    #[inline(always)]
    pub fn new(input: &'a [u8], size: usize, arena: &'a Arena) -> Self {
        #[cold]
        #[inline(never)]
        fn copy<'a>(bytes: &[u8], arena: &'a Arena) -> &'a [u8] {
            join(&[bytes, &[0; REACH]], arena)
        }
        let padded = if input.len().saturating_sub(size) >= REACH { input } else { copy(&input[..size], arena) };
        Self { start: padded.as_ptr(), size, borrows: PhantomData }
    }

    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        // SAFETY: these bytes are part of the slice that `new` was given or made.
        unsafe { std::slice::from_raw_parts(self.start, self.size) }
    }

    /// `part` is some of these bytes.
    #[inline(always)]
    pub fn narrow(self, part: &[u8]) -> Self {
        let offset = part.as_ptr().addr().wrapping_sub(self.start.addr());
        let size = self.bytes()[offset..][..part.len()].len();
        Self { start: self.start.wrapping_add(offset), size, ..self }
    }

    /// The start of its elements, if it is framed as a document or an array.
    #[inline(always)]
    pub fn elements(self) -> Option<Cursor<'a>> {
        let (at, last) = (self.start.wrapping_add(4), self.start.wrapping_add(self.size).wrapping_sub(1));
        bson::is_framed(bson::DOCUMENT, self.bytes()).then_some(Cursor { at, last, borrows: PhantomData })
    }
}

/// A place among the elements of a [`Padded`] container, which is read without a bounds check per byte.
pub struct Cursor<'a> {
    /// It never passes `last`, the container's final zero.
    at: *const u8,
    last: *const u8,
    borrows: PhantomData<&'a [u8]>,
}

impl<'a> Cursor<'a> {
    /// The value of the expected element, if that comes next and fits.
    #[inline(always)]
    pub fn take<W: Window>(&mut self, expected: &Expected) -> Option<Padded<'a>> {
        // SAFETY: `REACH` bytes can be read from anywhere up to `last`, and a value starts within a window.
        let (window, length) = unsafe { (W::new(&*self.at.cast()), *self.at.add(expected.start).cast()) };
        let end = expected.least_end as u64 + u64::from(u32::from_le_bytes(length) & expected.length_mask);
        if !expected.headers.matches(window) {
            return None;
        }
        if end > (self.last.addr() - self.at.addr()) as u64 {
            return None;
        }
        let (start, size) = (self.at.wrapping_add(expected.start), end as usize - expected.start);
        self.at = self.at.wrapping_add(end as usize);
        Some(Padded { start, size, borrows: PhantomData })
    }

    #[inline(always)]
    pub fn is_at_end(&self) -> bool {
        self.at == self.last
    }

    /// What is left, and its elements.
    #[inline(always)]
    pub fn rest(self) -> (Padded<'a>, Elements<'a>) {
        let rest = Padded { start: self.at, size: self.last.addr() - self.at.addr() + 1, borrows: PhantomData };
        (rest, Elements::resume(rest.bytes()))
    }
}
