//! Documents and arrays: either raw BSON with sound framing, or a slice in an arena.

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::slice;

use super::{Arena, ArenaVec, Builder, Value, bson};
use crate::base::bytes::same_name;

#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub name: &'a [u8],
    pub value: Value<'a>,
}

/// The two forms of a document or an array.
#[derive(Clone, Copy)]
pub enum View<'a, T> {
    Raw(&'a [u8]),
    Built(&'a [T]),
}

/// A [`View`] in two words, with the form in the lowest bit of the length.
#[derive(Clone, Copy)]
struct Packed<'a, T> {
    start: NonNull<u8>,
    length_and_form: usize,
    borrows: PhantomData<&'a [T]>,
}

// SAFETY: it stands for a shared slice of bytes, fields or values, all of which are plain shared data.
unsafe impl<T> Send for Packed<'_, T> {}
unsafe impl<T> Sync for Packed<'_, T> {}

impl<'a, T> Packed<'a, T> {
    #[inline]
    const fn new(view: View<'a, T>) -> Self {
        let (start, length_and_form) = match view {
            View::Raw(bytes) => (NonNull::from_ref(bytes).cast(), bytes.len() << 1 | 1),
            View::Built(items) => (NonNull::from_ref(items).cast(), items.len() << 1),
        };
        Self { start, length_and_form, borrows: PhantomData }
    }

    #[inline]
    fn view(self) -> View<'a, T> {
        let (start, length) = (self.start.as_ptr(), self.length_and_form >> 1);
        // SAFETY: this rebuilds the slice that `new` took apart, with its type and lifetime.
        unsafe {
            match self.length_and_form & 1 {
                1 => View::Raw(slice::from_raw_parts(start, length)),
                _ => View::Built(slice::from_raw_parts(start.cast(), length)),
            }
        }
    }

    #[inline]
    fn iter(self) -> Iter<'a, T> {
        match self.view() {
            View::Raw(bytes) => Iter::Raw(bson::Elements::new(bytes)),
            View::Built(items) => Iter::Built(items.iter()),
        }
    }
}

#[derive(Clone)]
pub enum Iter<'a, T> {
    Raw(bson::Elements<'a>),
    Built(slice::Iter<'a, T>),
}

impl<'a, T: Copy + From<Field<'a>>> Iterator for Iter<'a, T> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        match self {
            Self::Raw(elements) => elements.next().map(|element| element.field().into()),
            Self::Built(items) => items.next().copied(),
        }
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        match self {
            Self::Raw(_) => (0, None),
            Self::Built(items) => items.size_hint(),
        }
    }
}

impl<'a> From<Field<'a>> for Value<'a> {
    #[inline]
    fn from(field: Field<'a>) -> Self {
        field.value
    }
}

/// The fields of a document, without its gaps.
#[derive(Clone)]
pub struct Fields<'a>(Iter<'a, Field<'a>>);

impl<'a> Iterator for Fields<'a> {
    type Item = Field<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Field<'a>> {
        match &mut self.0 {
            Iter::Built(fields) => fields.find(|field| !field.value.is_missing()).copied(),
            raw => raw.next(),
        }
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, self.0.size_hint().1)
    }
}

/// Fields in order. A name may repeat, and then a look-up finds the first.
///
/// A field with a missing value is a gap. No reader sees it, but as in MongoDB it holds the place for a later stage
/// that sets that name.
#[derive(Clone, Copy)]
pub struct Document<'a>(Packed<'a, Field<'a>>);

impl<'a> Document<'a> {
    pub const EMPTY: Self = Self::new(&[]);

    #[inline]
    pub const fn new(fields: &'a [Field<'a>]) -> Self {
        Self(Packed::new(View::Built(fields)))
    }

    /// `bytes` is one BSON document that we wrote, or that [`bson::check`] accepted.
    #[inline]
    pub const fn raw(bytes: &'a [u8]) -> Self {
        Self(Packed::new(View::Raw(bytes)))
    }

    /// A document of `fields`, without the missing ones.
    #[inline]
    pub fn of<N: AsRef<[u8]> + ?Sized + 'a>(
        fields: impl IntoIterator<Item = (&'a N, Value<'a>)>,
        arena: &'a Arena,
    ) -> Self {
        let fields = fields.into_iter();
        let mut kept = Builder::new(fields.size_hint().0, arena);
        for (name, value) in fields {
            if !value.is_missing() {
                kept.push(Field { name: name.as_ref(), value });
            }
        }
        Self::new(kept.finish())
    }

    #[inline]
    pub fn view(self) -> View<'a, Field<'a>> {
        self.0.view()
    }

    #[inline]
    pub fn iter(self) -> Fields<'a> {
        Fields(self.iter_with_gaps())
    }

    #[inline]
    pub fn iter_with_gaps(self) -> Iter<'a, Field<'a>> {
        self.0.iter()
    }

    /// Walks the document.
    #[inline]
    pub fn len(self) -> usize {
        self.iter().count()
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.iter().next().is_none()
    }

    #[inline(always)]
    pub fn get(self, name: impl AsRef<[u8]>) -> Value<'a> {
        let name = name.as_ref();
        match self.view() {
            View::Raw(bytes) => bson::find(bytes, name),
            View::Built(fields) => {
                for field in fields {
                    if same_name(field.name, name) {
                        return field.value;
                    }
                }
                Value::Missing
            }
        }
    }

    /// A copy that borrows only from `arena`. Unlike BSON, it keeps the gaps.
    pub fn copy_into<'b>(self, arena: &'b Arena) -> Document<'b> {
        match self.view() {
            View::Raw(bytes) => Document::raw(arena.alloc_slice_copy(bytes)),
            View::Built(fields) => {
                Document::new(arena.alloc_slice_fill_iter(fields.iter().map(|Field { name, value }| Field {
                    name: arena.alloc_slice_copy(name),
                    value: value.copy_into(arena),
                })))
            }
        }
    }

    /// A copy in which `name` has `value`, in its old place or else at the end. A missing value leaves a gap.
    #[inline(always)]
    pub fn with(self, name: &'a [u8], value: Value<'a>, arena: &'a Arena) -> Self {
        let (fields, at) = self.copy_with(name, arena);
        fields[at].value = value;
        Self::new(fields)
    }

    /// A copy of the fields that has `name`, and its place.
    #[inline(never)]
    #[allow(clippy::mut_from_ref)]
    pub fn copy_with(self, name: &'a [u8], arena: &'a Arena) -> (&'a mut [Field<'a>], usize) {
        let mut copy = Builder::new(self.iter().size_hint().1.unwrap_or(12) + 1, arena);
        let mut place = None;
        let mut keep = |field: &Field<'a>| {
            if place.is_none() && same_name(field.name, name) {
                place = Some(copy.items().len());
            }
            copy.push(*field);
        };
        match self.view() {
            View::Built(fields) => fields.iter().for_each(keep),
            View::Raw(bytes) => bson::Elements::new(bytes).for_each(|element| keep(&element.field())),
        }
        let place = place.unwrap_or_else(|| {
            copy.push(Field { name, value: Value::Missing });
            copy.items().len() - 1
        });
        (copy.finish(), place)
    }
}

#[derive(Clone, Copy)]
pub struct Array<'a>(Packed<'a, Value<'a>>);

impl<'a> Array<'a> {
    pub const EMPTY: Self = Self::new(&[]);

    /// No item may be missing.
    #[inline]
    pub const fn new(items: &'a [Value<'a>]) -> Self {
        Self(Packed::new(View::Built(items)))
    }

    /// As [`Document::raw`]. The names in it are ignored.
    #[inline]
    pub const fn raw(bytes: &'a [u8]) -> Self {
        Self(Packed::new(View::Raw(bytes)))
    }

    #[inline]
    pub fn view(self) -> View<'a, Value<'a>> {
        self.0.view()
    }

    #[inline]
    pub fn iter(self) -> Iter<'a, Value<'a>> {
        self.0.iter()
    }

    /// Walks a raw array.
    #[inline]
    pub fn len(self) -> usize {
        match self.view() {
            View::Raw(bytes) => bson::Elements::new(bytes).count(),
            View::Built(items) => items.len(),
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        match self.view() {
            View::Raw(bytes) => bytes.len() == bson::EMPTY.len(),
            View::Built(items) => items.is_empty(),
        }
    }

    /// Walks a raw array: for many look-ups, use [`Self::to_slice`].
    #[inline(always)]
    pub fn get(self, index: usize) -> Value<'a> {
        match self.view() {
            View::Raw(bytes) => bson::nth(bytes, index),
            View::Built(items) => items.get(index).copied().unwrap_or_default(),
        }
    }

    #[inline]
    pub fn to_slice(self, arena: &'a Arena) -> &'a [Value<'a>] {
        match self.view() {
            View::Raw(_) => ArenaVec::from_iter_in(self, arena).into_bump_slice(),
            View::Built(items) => items,
        }
    }
}

impl<'a> IntoIterator for Document<'a> {
    type Item = Field<'a>;
    type IntoIter = Fields<'a>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a> IntoIterator for Array<'a> {
    type Item = Value<'a>;
    type IntoIter = Iter<'a, Value<'a>>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
