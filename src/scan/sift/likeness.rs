//! Telling a document of the input from one that stood inside another, by the field names of earlier ones.

use foldhash::HashMap;

use crate::value::{Document, Value};

/// How many documents, and how many names, are learned.
const SAMPLES: usize = 500;
const MOST_NAMES: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Looks {
    Outer,
    Inner,
    Unclear,
}

#[derive(Default)]
pub struct Likeness {
    samples: usize,
    names: HashMap<Box<[u8]>, Uses>,
    /// How many names every sample has at its top.
    common: usize,
}

#[derive(Clone, Copy, Default)]
struct Uses {
    outer: usize,
    is_inner: bool,
}

impl Likeness {
    pub fn is_blank(&self) -> bool {
        self.samples == 0
    }

    pub fn wants_more(&self) -> bool {
        self.samples < SAMPLES
    }

    pub fn learn(&mut self, document: Document) {
        (self.samples, self.common) = (self.samples + 1, 0);
        for field in document.iter() {
            let outer = self.uses(field.name).map(|uses| {
                uses.outer += 1;
                uses.outer
            });
            self.common += usize::from(outer == Some(self.samples));
            self.learn_inner(field.value);
        }
    }

    fn learn_inner(&mut self, value: Value) {
        match value {
            Value::Document(document) => document.iter().for_each(|field| {
                self.uses(field.name).into_iter().for_each(|uses| uses.is_inner = true);
                self.learn_inner(field.value);
            }),
            Value::Array(items) => items.iter().for_each(|item| self.learn_inner(item)),
            _ => {}
        }
    }

    fn uses(&mut self, name: &[u8]) -> Option<&mut Uses> {
        if self.names.len() < MOST_NAMES && !self.names.contains_key(name) {
            self.names.insert(name.into(), Uses::default());
        }
        self.names.get_mut(name)
    }

    /// A name that has stood in both places says nothing.
    pub fn judge(&self, document: Document) -> Looks {
        let (mut common, mut outer, mut inner, mut strange) = (0, 0, 0, 0);
        for field in document.iter() {
            let uses = self.names.get(field.name).copied().unwrap_or_default();
            common += usize::from(uses.outer == self.samples);
            // One damaged document may have brought the names of another's items to its top.
            let slips = usize::from(uses.is_inner && self.samples > 3);
            match (uses.outer > slips, uses.is_inner) {
                (true, false) => outer += 1,
                (false, true) => inner += 1,
                (false, false) => strange += 1,
                (true, true) => {}
            }
        }
        match () {
            () if common >= self.common && outer > inner + strange => Looks::Outer,
            () if inner > outer => Looks::Inner,
            () => Looks::Unclear,
        }
    }
}
