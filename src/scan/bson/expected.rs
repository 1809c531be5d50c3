//! Elements that are expected next, each recognised by its type and name in one comparison.

use std::marker::PhantomData;

use crate::scan::vector::{Pattern, WIDTH, Window};
use crate::value::bson::{self, Element, Elements};

pub struct Expected {
    header: Pattern,
    header_size: usize,
    /// The element's size is this, plus the length with which its value begins under the mask.
    base_size: usize,
    length_mask: u32,
    /// The type of an element that is kept, or zero.
    pub kept: u8,
    /// Which of the needed fields it is, and the plan's copy of its name.
    pub place: usize,
    pub name: &'static [u8],
    /// The bits of the needed fields up to and with this one.
    pub seen: u64,
}

impl Expected {
    /// None for a long name or a regular expression.
    pub fn new(element: Element, needed: Option<(usize, &'static [u8])>, seen: u64) -> Option<Self> {
        let (header_size, mut header) = (element.name.len() + 2, [0; WIDTH]);
        header.get_mut(1..header_size)?[..header_size - 2].copy_from_slice(element.name);
        header[0] = element.code;
        let ((value_size, is_counted), (place, name)) = (bson::size_rule(element.code)?, needed.unwrap_or_default());
        Some(Self {
            header: Pattern::starting_with(&header[..header_size]),
            header_size,
            base_size: header_size + usize::from(value_size),
            length_mask: if is_counted { u32::MAX } else { 0 },
            kept: if needed.is_some() { element.code } else { 0 },
            place,
            name,
            seen,
        })
    }
}

/// A place among the elements of a container, which is read without a bounds check per byte.
pub struct Cursor<'a> {
    /// It never passes `last`, the container's final zero.
    at: *const u8,
    last: *const u8,
    borrows: PhantomData<&'a [u8]>,
}

impl<'a> Cursor<'a> {
    /// How many bytes are looked at: the longest header, and the length that may follow it.
    const REACH: usize = WIDTH + 4;

    /// None unless `input` holds `container` and enough after it.
    #[inline(always)]
    pub fn new(container: &'a [u8], input: &'a [u8]) -> Option<Self> {
        let offset = container.as_ptr().addr().wrapping_sub(input.as_ptr().addr());
        let start = input.get(offset..)?.get(..container.len() + Self::REACH)?.as_ptr();
        let (at, last) = (start.wrapping_add(4), start.wrapping_add(container.len()).wrapping_sub(1));
        (container.len() >= bson::EMPTY.len()).then_some(Self { at, last, borrows: PhantomData })
    }

    /// The value of the next element, if it is the expected one and fits.
    #[inline(always)]
    pub fn take<W: Window>(&mut self, expected: &Expected) -> Option<&'a [u8]> {
        // SAFETY: `REACH` bytes can be read from anywhere up to `last`, and no header is longer than a window. The
        // value is lent only once it is known to end by `last`.
        unsafe {
            if !expected.header.matches(W::new(&*self.at.cast())) {
                return None;
            }
            let start = self.at.add(expected.header_size);
            let length = u32::from_le_bytes(*start.cast()) & expected.length_mask;
            let size = expected.base_size.checked_add(length as usize).filter(|size| *size <= self.left())?;
            self.at = self.at.add(size);
            Some(std::slice::from_raw_parts(start, size - expected.header_size))
        }
    }

    #[inline(always)]
    fn left(&self) -> usize {
        self.last.addr() - self.at.addr()
    }

    #[inline(always)]
    pub fn is_at_end(&self) -> bool {
        self.at == self.last
    }

    #[inline(always)]
    pub fn rest(self) -> Elements<'a> {
        // SAFETY: this is the rest of the container.
        Elements::resume(unsafe { std::slice::from_raw_parts(self.at, self.left() + 1) })
    }
}
