//! A summary of documents as a tree of field names.
//!
//! Two profiles merge into exactly the profile of all their documents, so the result is the same however the input
//! was cut. Where names are data, such as ids, they are folded into one, which keeps the tree small.

use std::cmp::Ordering;

use anyhow::{Result, ensure};
use hashbrown::HashMap;

use crate::base::bytes::same_bytes;
use crate::value::{Collation, Document, OwnedValue, Value, bson, compare};

/// With more names than these, at the top and below it, a document is taken for a map.
const MOST_TOP_NAMES: usize = 2000;
const MOST_NAMES: usize = 200;

const MOST_PATHS: usize = 100_000;

/// How many bytes of a string are shown.
pub const LONGEST_TEXT: usize = 60;

/// A document's position, and a value's number within it.
type Sighting = (u64, u64);

#[derive(Default)]
pub struct Profile {
    pub root: Node,
    /// At least the number of nodes.
    paths: usize,
}

/// All the values at one path.
#[derive(Default)]
pub struct Node {
    pub kinds: Vec<Kind>,
    pub fields: Vec<(Box<[u8]>, Node)>,
    places: HashMap<Box<[u8]>, usize>,
    /// The fields whose names are data.
    pub any: Option<Box<Node>>,
    /// Whether all its fields count as such.
    is_map: bool,
    /// The items of its arrays.
    pub items: Option<Box<Node>>,
}

/// The values of one type at one path.
pub struct Kind {
    pub code: u8,
    pub count: u64,
    pub first: Sighting,
    /// The first, if it is a short scalar.
    pub example: OwnedValue,
    pub range: Option<(OwnedValue, OwnedValue)>,
}

/// The state of a walk through one document.
struct Walk {
    place: Sighting,
    new_paths: usize,
}

impl Profile {
    pub fn add(&mut self, document: Document, position: u64) -> Result<()> {
        let mut walk = Walk { place: (position, 0), new_paths: 0 };
        self.root.add(document.into(), MOST_TOP_NAMES, &mut walk);
        self.grow(walk.new_paths)
    }

    pub fn merge(&mut self, other: Self) -> Result<()> {
        self.root.merge(other.root, MOST_TOP_NAMES);
        self.grow(other.paths)
    }

    fn grow(&mut self, paths: usize) -> Result<()> {
        self.paths += paths;
        if self.paths > 2 * MOST_PATHS {
            self.paths = self.root.size();
            ensure!(self.paths <= MOST_PATHS, "the documents have more than the limit of {MOST_PATHS} field paths");
        }
        Ok(())
    }
}

impl Node {
    fn add(&mut self, value: Value, most_names: usize, walk: &mut Walk) {
        let code = bson::type_code(value);
        walk.place.1 += 1;
        let at = self.kinds.iter().position(|kind| kind.code == code).unwrap_or_else(|| {
            walk.new_paths += 1;
            let example = OwnedValue::new(sample(value));
            self.kinds.push(Kind { code, count: 0, first: walk.place, example, range: None });
            self.kinds.len() - 1
        });
        self.kinds[at].count += 1;
        match value {
            Value::Document(fields) => {
                let mut next = 0;
                for field in fields {
                    self.child(field.name, &mut next, most_names).add(field.value, MOST_NAMES, walk);
                }
            }
            Value::Array(items) => {
                items.iter().for_each(|item| self.items.get_or_insert_default().add(item, MOST_NAMES, walk));
            }
            Value::String(_) | Value::Date(_) | Value::ObjectId(_) | Value::Timestamp(_) | Value::Bool(_) => {
                self.kinds[at].widen(sample(value));
            }
            _ if value.is_number() && !value.is_nan() => self.kinds[at].widen(value),
            _ => {}
        }
    }

    /// `next` is where the name is likely to be, since documents repeat their order.
    #[inline]
    fn child(&mut self, name: &[u8], next: &mut usize, most_names: usize) -> &mut Self {
        let is_expected = self.fields.get(*next).is_some_and(|(known, _)| same_bytes(known, name));
        match if is_expected { Some(*next) } else { self.place_of(name, most_names) } {
            Some(at) => {
                *next = at + 1;
                &mut self.fields[at].1
            }
            None => self.any.get_or_insert_default(),
        }
    }

    /// Makes a place for a new name, unless it is data.
    fn place_of(&mut self, name: &[u8], most_names: usize) -> Option<usize> {
        if let Some(at) = self.places.get(name) {
            return Some(*at);
        }
        if self.is_map || is_id(name) {
            return None;
        }
        if self.fields.len() == most_names {
            self.become_map();
            return None;
        }
        self.places.insert(name.into(), self.fields.len());
        self.fields.push((name.into(), Self::default()));
        Some(self.fields.len() - 1)
    }

    fn become_map(&mut self) {
        (self.is_map, self.places) = (true, HashMap::default());
        for (_, node) in std::mem::take(&mut self.fields) {
            self.any.get_or_insert_default().merge(node, MOST_NAMES);
        }
    }

    fn merge(&mut self, other: Self, most_names: usize) {
        for kind in other.kinds {
            match self.kinds.iter_mut().find(|own| own.code == kind.code) {
                Some(own) => own.merge(kind),
                None => self.kinds.push(kind),
            }
        }
        if other.is_map {
            self.become_map();
        }
        let mut next = 0;
        for (name, node) in other.fields {
            self.child(&name, &mut next, most_names).merge(node, MOST_NAMES);
        }
        for (own, node) in [(&mut self.any, other.any), (&mut self.items, other.items)] {
            if let Some(node) = node {
                own.get_or_insert_default().merge(*node, MOST_NAMES);
            }
        }
    }

    fn size(&self) -> usize {
        let others = self.any.iter().chain(&self.items).map(|node| &**node);
        1 + self.fields.iter().map(|(_, node)| node).chain(others).map(Self::size).sum::<usize>()
    }
}

impl Kind {
    #[inline]
    fn widen(&mut self, value: Value) {
        match &mut self.range {
            None => self.range = Some((OwnedValue::new(value), OwnedValue::new(value))),
            Some((_, max)) if order(value, max.get()).is_gt() => *max = OwnedValue::new(value),
            Some((min, _)) if order(value, min.get()).is_lt() => *min = OwnedValue::new(value),
            Some(_) => {}
        }
    }

    fn merge(&mut self, other: Self) {
        self.count += other.count;
        if let Some((min, max)) = &other.range {
            self.widen(min.get());
            self.widen(max.get());
        }
        if other.first < self.first {
            (self.first, self.example) = (other.first, other.example);
        }
    }
}

/// The order of two values of one type. Only those that are spelled alike are equal, so which came first is moot.
#[inline]
fn order(a: Value, b: Value) -> Ordering {
    match (a, b) {
        (Value::Double(a), Value::Double(b)) => a.total_cmp(&b),
        (Value::Decimal(x), Value::Decimal(y)) => x.compare(y).then_with(|| x.to_bytes().cmp(&y.to_bytes())),
        _ => compare(a, b, Collation::BINARY),
    }
}

/// As much of a value as is worth keeping. A string keeps one byte more than is shown, to tell that it goes on.
#[inline]
fn sample(value: Value) -> Value {
    match value {
        Value::String(text) => Value::String(&text[..text.len().min(LONGEST_TEXT + 1)]),
        Value::Document(_) | Value::Array(_) => Value::Missing,
        _ if bson::size(value) > 2 * LONGEST_TEXT => Value::Missing,
        _ => value,
    }
}

/// Whether a name is an ObjectId, a UUID, a hash, a long number or a date.
fn is_id(name: &[u8]) -> bool {
    let is_made_of = |is_digit: fn(&u8) -> bool| name.iter().all(|byte| is_digit(byte) || *byte == b'-');
    name.len() >= 24 && is_made_of(u8::is_ascii_hexdigit) || name.len() >= 6 && is_made_of(u8::is_ascii_digit)
}
