//! Which parts of a document are read, so that the scanner can step over the rest.

use crate::value::Path;

/// A tree of field names. The default needs a value to be there, but none of its fields.
///
/// Where a value is not needed whole, the scanner may drop the other fields of a document, and does the same to
/// each item of an array. It keeps scalars, the length of arrays and the order of fields, but of a repeated name
/// perhaps only the first.
#[derive(Clone, Default, PartialEq)]
pub struct Needs {
    whole: bool,
    fields: Vec<(&'static [u8], Needs)>,
}

impl Needs {
    pub const fn whole() -> Self {
        Self { whole: true, fields: Vec::new() }
    }

    #[inline]
    pub fn is_whole(&self) -> bool {
        self.whole
    }

    /// The fields needed, unless the whole is.
    #[inline]
    pub fn fields(&self) -> &[(&'static [u8], Self)] {
        &self.fields
    }

    /// Needs all that is at `path`.
    pub fn add(&mut self, path: &[&'static [u8]]) {
        self.add_under(path, Self::whole());
    }

    /// Needs `inner` of what is at `path`.
    pub fn add_under(&mut self, path: &[&'static [u8]], inner: Self) {
        match path {
            _ if self.whole => {}
            [] if inner.whole => *self = inner,
            [] => inner.fields.into_iter().for_each(|(name, needs)| self.add_under(&[name], needs)),
            [name, rest @ ..] => {
                let at = self.fields.iter().position(|(other, _)| other == name).unwrap_or_else(|| {
                    self.fields.push((name, Self::default()));
                    self.fields.len() - 1
                });
                self.fields[at].1.add_under(rest, inner);
            }
        }
    }

    /// As [`Self::add`], for queries and sorts, where a name of digits may be a place in an array.
    pub fn add_indexed(&mut self, path: &[&'static [u8]]) {
        let index = path.iter().skip(1).position(|name| name.iter().all(u8::is_ascii_digit));
        self.add(&path[..index.map_or(path.len(), |at| at + 1)]);
    }

    pub fn merge(&mut self, other: Self) {
        self.add_under(&[], other);
    }

    /// Whether all that `other` needs is needed here too.
    pub fn covers(&self, other: &Self) -> bool {
        let has = |(name, inner): &(&[u8], Self)| self.under(&[name]).is_some_and(|ours| ours.covers(inner));
        self.whole || !other.whole && other.fields.iter().all(has)
    }

    /// What is needed of the value at `path`, if anything.
    pub fn under(&self, path: &[&[u8]]) -> Option<&Self> {
        match path {
            [name, rest @ ..] if !self.whole => self.fields.iter().find(|(other, _)| other == name)?.1.under(rest),
            _ => Some(self),
        }
    }

    /// Stops needing what is at `path`, because a stage overwrites it. What leads there is still needed.
    pub fn remove(&mut self, path: &[&[u8]]) {
        match path {
            [] => {}
            [name] => self.fields.retain(|(other, _)| other != name),
            [name, rest @ ..] => {
                self.fields.iter_mut().filter(|(other, _)| other == name).for_each(|(_, inner)| inner.remove(rest));
            }
        }
    }

    /// Needs no more of what is at `path` than its place among the fields, which a new value takes over.
    pub fn overwrite(&mut self, path: &[&'static [u8]]) {
        if self.under(path).is_some() {
            self.remove(path);
            self.add_under(path, Self::default());
        }
    }

    /// The ends of the tree. A document needed whole gives the empty path.
    pub fn paths(&self) -> Vec<Path> {
        let mut paths = Vec::from_iter(self.whole.then(Path::default));
        for (name, inner) in &self.fields {
            let below = if inner.fields.is_empty() { vec![Path::default()] } else { inner.paths() };
            paths.extend(below.into_iter().map(|path| Path([&[*name], &path.0[..]].concat())));
        }
        paths
    }
}
