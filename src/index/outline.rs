//! Finding what each path reaches in the documents of one block, in one walk over them.
//!
//! The walk reads a path as a query does: an array on the way stands for the documents in it, and one at the end for
//! its items and for itself.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::bounds::{ARRAY, Bounds, Kinds, MISSING, TEXT, kind};
use super::values;
use crate::base::bytes::same_bytes;
use crate::value::{Arena, Collation, Document, Spec, Value, compare};

/// Where keys are data, paths never stop coming. These say how many are followed in a block, how many of them under
/// one other, and how deep.
const MOST_FOLLOWED: usize = 1024;
const MOST_CHILDREN: usize = 192;
const MOST_DEPTH: usize = 8;

/// How many of the commonest paths have their bounds kept, besides the keyed ones.
pub const MOST_KEPT: usize = 64;

/// The bytes of a string that count for its bounds, and of a name.
const LONGEST: usize = 64;

/// Whether an index can tell anything of the paths with this name in them. Digits may mean a place in an array, and a
/// query overlooks an empty name after one.
pub fn is_tracked(name: &[u8]) -> bool {
    !name.iter().all(u8::is_ascii_digit) && !name.contains(&b'.') && str::from_utf8(name).is_ok()
}

/// What was found in one block.
#[derive(Default)]
pub struct Outline {
    pub documents: usize,
    /// No other paths are in it.
    pub(super) is_complete: bool,
    pub(super) paths: BTreeMap<String, Found>,
}

pub(super) struct Found {
    pub count: usize,
    /// As [`Bounds::write`] has them.
    pub bounds: Vec<u8>,
    /// For a keyed path.
    pub hashes: Option<Vec<u64>>,
}

impl Outline {
    /// The keyed paths that are in it.
    pub fn keyed(&self) -> impl Iterator<Item = &String> {
        self.paths.iter().filter(|(_, found)| found.hashes.is_some() && found.count > 0).map(|(path, _)| path)
    }

    /// About how much memory it takes, until its section is written.
    pub(super) fn size(&self) -> usize {
        let size = |found: &Found| 128 + found.bounds.len() + 12 * found.hashes.as_ref().map_or(0, Vec::len);
        self.paths.iter().map(|(path, found)| path.len() + size(found)).sum()
    }
}

pub struct Outliner {
    /// The first is the documents themselves, and each comes after its parent.
    nodes: Vec<Node>,
    documents: usize,
    /// How many documents have been walked, at any depth.
    walks: usize,
    has_left_out: bool,
    room: Vec<u8>,
}

/// One path.
#[derive(Default)]
struct Node {
    name: Box<[u8]>,
    parent: usize,
    depth: usize,
    children: HashMap<Box<[u8]>, usize>,
    /// The child that came first last time, and the sibling that followed. Zero for none.
    first: usize,
    next: usize,
    /// The walk that last met it, and how many have.
    met_in: usize,
    count: usize,
    kinds: Kinds,
    ranges: SmallVec<[(Spec, Spec); 1]>,
    texts: Option<(Vec<u8>, Vec<u8>)>,
    hashes: Option<Vec<u64>>,
}

impl Outliner {
    /// The `keyed` paths have their values hashed too.
    pub fn new(keyed: &[String]) -> Self {
        let mut new =
            Self { nodes: vec![Node::default()], documents: 0, walks: 0, has_left_out: false, room: Vec::new() };
        for path in keyed {
            let step = |parent: usize, name: &str| {
                new.nodes[parent]
                    .children
                    .get(name.as_bytes())
                    .copied()
                    .unwrap_or_else(|| new.add(parent, name.as_bytes()))
            };
            let end = path.split('.').fold(0, step);
            new.nodes[end].hashes = Some(Vec::new());
        }
        new
    }

    pub fn see(&mut self, document: Document) {
        self.documents += 1;
        self.walk(document, 0);
    }

    fn walk(&mut self, document: Document, parent: usize) {
        self.walks += 1;
        let (walk, mut last, mut expected) = (self.walks, None::<usize>, self.nodes[parent].first);
        for field in document {
            if expected == 0 || !same_bytes(&self.nodes[expected].name, field.name) {
                let Some(child) = self.child(parent, field.name) else { continue };
                expected = child;
                match last {
                    Some(last) => self.nodes[last].next = child,
                    None => self.nodes[parent].first = child,
                }
            }
            let (at, node) = (expected, &mut self.nodes[expected]);
            (last, expected) = (Some(at), node.next);
            // Of a repeated name only the first counts.
            if std::mem::replace(&mut node.met_in, walk) == walk {
                continue;
            }
            node.count += 1;
            match field.value {
                Value::Array(items) => {
                    node.kinds |= ARRAY;
                    items.iter().for_each(|item| self.reach(&item, at));
                }
                value => self.reach(&value, at),
            }
        }
    }

    #[inline(always)]
    fn reach(&mut self, value: &Value, at: usize) {
        let node = &mut self.nodes[at];
        node.include(value);
        if let Some(hashes) = &mut node.hashes {
            hashes.push(values::hash(*value, &mut self.room));
        }
        if let Value::Document(inner) = value {
            self.walk(*inner, at);
        }
    }

    /// A name that is once left out stays so, since the tree only grows.
    #[inline(never)]
    fn child(&mut self, parent: usize, name: &[u8]) -> Option<usize> {
        let Node { children, depth, .. } = &self.nodes[parent];
        if let Some(child) = children.get(name) {
            return Some(*child);
        }
        let has_room = self.nodes.len() < MOST_FOLLOWED && children.len() < MOST_CHILDREN && *depth < MOST_DEPTH;
        if has_room && name.len() <= LONGEST {
            return is_tracked(name).then(|| self.add(parent, name));
        }
        self.has_left_out = true;
        None
    }

    fn add(&mut self, parent: usize, name: &[u8]) -> usize {
        let (child, depth) = (self.nodes.len(), self.nodes[parent].depth + 1);
        self.nodes[parent].children.insert(name.into(), child);
        self.nodes.push(Node { name: name.into(), parent, depth, ..Node::default() });
        child
    }

    pub fn finish(self) -> Outline {
        let Self { nodes, documents, has_left_out, .. } = self;
        // For each node: its path with a dot, and whether that has an array in it.
        let (mut ways, mut found, arena) = (vec![(String::new(), false)], Vec::new(), Arena::new());
        for mut node in nodes.into_iter().skip(1) {
            let (ref way, has_array) = ways[node.parent];
            let path = format!("{way}{}", String::from_utf8_lossy(&node.name));
            ways.push((format!("{path}."), has_array || node.kinds & ARRAY != 0));
            if has_array || node.count < documents {
                node.kinds |= MISSING;
            }
            let mut bounds = Vec::new();
            node.bounds(&arena).write(&arena, &mut bounds);
            if let Some(hashes) = &mut node.hashes {
                hashes.sort_unstable();
                hashes.dedup();
                hashes.shrink_to_fit();
            }
            found.push((path, Found { count: node.count, bounds, hashes: node.hashes }));
        }
        found.sort_by_key(|(_, found)| (found.hashes.is_none(), !found.count));
        let most = MOST_KEPT + found.iter().filter(|(_, found)| found.hashes.is_some()).count();
        let is_complete = !has_left_out && found.len() <= most;
        Outline { documents, is_complete, paths: found.into_iter().take(most).collect() }
    }
}

impl Node {
    #[inline(always)]
    fn include(&mut self, value: &Value) {
        match (value, self.ranges.first()) {
            (Value::String(text) | Value::Symbol(text), _) => self.include_text(&text[..text.len().min(LONGEST)]),
            // Most numbers lie between earlier ones.
            (Value::Int(n), Some((Value::Int(least), Value::Int(most)))) if (least..=most).contains(&n) => {}
            (Value::Double(x), Some((Value::Double(least), Value::Double(most)))) if (least..=most).contains(&x) => {}
            _ => self.include_other(value),
        }
    }

    #[inline(never)]
    fn include_other(&mut self, value: &Value) {
        self.kinds |= kind(*value);
        let value = match *value {
            Value::Null => return,
            Value::Timestamp(time) => Value::Timestamp(time),
            other if let Some(value) = other.detached() => value,
            _ => return,
        };
        match self.ranges.iter_mut().find(|(least, _)| least.rank() == value.rank()) {
            Some((_, most)) if compare(value, *most, Collation::BINARY).is_gt() => *most = value,
            Some((least, _)) if compare(value, *least, Collation::BINARY).is_lt() => *least = value,
            Some(_) => {}
            None => self.ranges.push((value, value)),
        }
    }

    #[inline(always)]
    fn include_text(&mut self, text: &[u8]) {
        self.kinds |= TEXT;
        match &mut self.texts {
            Some((_, most)) if precedes(most, text) => text.clone_into(most),
            Some((least, _)) if precedes(text, least) => text.clone_into(least),
            Some(_) => {}
            None => self.texts = Some((text.to_vec(), text.to_vec())),
        }
    }

    fn bounds<'a>(&'a self, arena: &'a Arena) -> Bounds<'a> {
        let texts = self.texts.as_ref().and_then(|(least, most)| {
            let most = if most.len() < LONGEST { most.clone() } else { successor(most)? };
            Some((Value::String(least), Value::string(most, arena)))
        });
        Bounds { kinds: self.kinds, ranges: self.ranges.iter().copied().chain(texts).collect() }
    }
}

/// Strings mostly differ early, which a call to compare bytes would be slow to find.
#[inline(always)]
fn precedes(a: &[u8], b: &[u8]) -> bool {
    match (a.first_chunk(), b.first_chunk()) {
        (Some(a), Some(b)) if a != b => u64::from_be_bytes(*a) < u64::from_be_bytes(*b),
        _ => a.iter().lt(b),
    }
}

/// A string above all that begin with `start`, if there is one.
fn successor(start: &[u8]) -> Option<Vec<u8>> {
    let last = start.iter().rposition(|byte| *byte < u8::MAX)?;
    Some([&start[..last], &[start[last] + 1]].concat())
}
