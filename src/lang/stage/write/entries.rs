//! The entries that a document has in an index: one for each item of the arrays on the way to its fields.

use anyhow::{Result, bail, ensure};

use crate::lang::query::reach;
use crate::value::{Arena, Array, Document, Path, Value};

/// How far one of the index's paths has been followed.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    value: Value<'a>,
    /// The names still to follow.
    rest: &'a [&'static [u8]],
    /// The value is an array that a number picked from another, so it is one entry if the path ends at it.
    is_picked: bool,
    /// How many names led to it.
    depth: usize,
}

impl<'a> Cursor<'a> {
    /// Goes down through documents, and stops at an array, at the end of the path, or at nothing.
    fn descend(mut self) -> Self {
        while let [name, rest @ ..] = self.rest
            && self.value.as_array().is_none()
        {
            self = Self { value: self.value.member(name), rest, is_picked: false, depth: self.depth + 1 };
        }
        self
    }

    /// Steps from `array` into one of its items, unless the next name is the number of one.
    fn enter(self, array: Array<'a>, item: Value<'a>, keeps_whole: bool) -> Result<Self> {
        let [name, rest @ ..] = self.rest else {
            return Ok(Self { value: if keeps_whole { self.value } else { item }, depth: DONE, ..self });
        };
        let picked = reach::place(name).map_or(Value::Missing, |place| array.get(place));
        if picked.is_missing() {
            return Ok(Self { value: item.as_document().map_or(Value::Missing, Value::from), ..self }.descend());
        }
        ensure!(item.member(name).is_missing(), "a number in a path is both a place in an array and a field there");
        let found = Self { value: picked, rest, depth: self.depth + 1, ..self }.descend();
        Ok(Self { is_picked: picked.as_array().is_some(), ..found })
    }

    fn array(&self) -> Option<Array<'a>> {
        self.value.as_array().filter(|_| self.depth != DONE)
    }
}

/// The depth of a cursor that has its value.
const DONE: usize = usize::MAX;

/// Calls `add` with the values of each entry, some of them perhaps several times. An empty array gives undefined.
pub fn each<'a>(
    paths: &'a [Path],
    document: Document<'a>,
    arena: &'a Arena,
    add: &mut dyn FnMut(&[Value<'a>]) -> Result<()>,
) -> Result<()> {
    let start = |path: &'a Path| Cursor { value: document.into(), rest: &path.0, is_picked: false, depth: 0 }.descend();
    expand(paths, arena.alloc_slice_fill_iter(paths.iter().map(start)), arena, add)
}

fn expand<'a>(
    paths: &[Path],
    cursors: &[Cursor<'a>],
    arena: &'a Arena,
    add: &mut dyn FnMut(&[Value<'a>]) -> Result<()>,
) -> Result<()> {
    let mut arrays = paths.iter().zip(cursors).filter_map(|(path, cursor)| Some((path, cursor, cursor.array()?)));
    let Some((path, first, array)) = arrays.next() else {
        return add(arena.alloc_slice_fill_iter(cursors.iter().map(|cursor| cursor.value)));
    };
    let mut keeps_whole = first.is_picked;
    for (other, cursor, _) in arrays {
        if path.0[..first.depth] != other.0[..cursor.depth] {
            bail!("{path} and {other} lead through different arrays");
        }
        keeps_whole |= cursor.is_picked;
    }
    let inner = arena.alloc_slice_copy(cursors);
    for item in array.iter().chain(array.is_empty().then_some(Value::Undefined)) {
        for (inner, cursor) in inner.iter_mut().zip(cursors).filter(|(_, cursor)| cursor.array().is_some()) {
            *inner = cursor.enter(array, item, keeps_whole && !array.is_empty())?;
        }
        expand(paths, inner, arena, add)?;
    }
    Ok(())
}
