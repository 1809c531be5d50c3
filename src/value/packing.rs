//! Keeping documents for later in about half the room of BSON, since fresh memory costs more than packing does.
//!
//! What is raw BSON stays so, which is one copy. What is built has numbers in the place of its names, and comes back
//! built, with the plan's own copies of the names, which are the quickest to find.

use std::sync::OnceLock;

use super::{Arena, Array, Builder, Document, Field, Needs, Value, View, bson};
use crate::base::bytes::{append_between, intern, same_name};

// A field begins with the number of its name, or with one of these.
const END: u8 = 0;
const SPELLED: u8 = 254;
/// In the place of a document's first field: it is all BSON.
const RAW: u8 = 255;

// A value begins with its BSON type, or with one of these. A container goes on with the number of its members, up to
// 255, and ends in `END`.
const DOCUMENT: u8 = 30;
const ARRAY: u8 = 31;
/// Plus its length.
const SHORT_STRING: u8 = 32;
const LONGEST_SHORT: usize = 126 - SHORT_STRING as usize;

/// How many places a name may take, from the one that its hash gives on.
const TRIES: usize = 6;
const LONGEST_NAME: usize = 128;

/// The names are numbered as they come, on any thread, until there is no room. No result depends on that.
pub struct Packing {
    names: Box<[OnceLock<Name>; 256]>,
    is_whole: bool,
    /// How many fields a document is likely to have. With none needed, it takes no bytes.
    width: usize,
}

struct Name {
    text: &'static [u8],
    /// At the top level.
    is_needed: bool,
}

impl Default for Packing {
    fn default() -> Self {
        Self::new(&Needs::whole())
    }
}

impl Packing {
    /// It may leave out the fields that are not in `needs`.
    pub fn new(needs: &Needs) -> Self {
        let width = if needs.is_whole() { 12 } else { needs.fields().len().min(32) };
        let mut packing = Self { names: Box::new([const { OnceLock::new() }; 256]), is_whole: true, width };
        needs.fields().iter().for_each(|(name, _)| _ = packing.number(name));
        packing.is_whole = needs.is_whole();
        packing
    }

    /// The number of the name, and whether it is needed.
    #[inline(always)]
    fn number(&self, name: &[u8]) -> (u8, bool) {
        let byte = |at: usize| name.get(at).copied().unwrap_or(0);
        let sample = [byte(0), byte(name.len() / 2), byte(name.len().wrapping_sub(1)), name.len() as u8];
        let hash = u64::from(u32::from_le_bytes(sample).wrapping_mul(0x9e37_79b1));
        let first = 1 + ((hash * (u64::from(SPELLED) - TRIES as u64)) >> 32) as u8;
        match self.names[usize::from(first)].get() {
            Some(known) if same_name(known.text, name) => (first, known.is_needed),
            _ => self.find_or_add(name, first),
        }
    }

    #[inline(never)]
    fn find_or_add(&self, name: &[u8], first: u8) -> (u8, bool) {
        let add = || Name { text: intern(name.to_vec().leak()), is_needed: self.is_whole };
        let mut places = (first..SPELLED).take(if name.len() <= LONGEST_NAME { TRIES } else { 0 });
        let found = places.find_map(|at| {
            let known = self.names[usize::from(at)].get_or_init(add);
            same_name(known.text, name).then_some((at, known.is_needed))
        });
        found.unwrap_or((SPELLED, true))
    }

    #[inline(always)]
    pub fn write(&self, document: Document, out: &mut Vec<u8>) {
        match document.view() {
            _ if self.width == 0 => {}
            View::Built(fields) => self.write_fields::<true>(fields, out),
            View::Raw(bytes) => append_between([RAW], bytes, [], out),
        }
    }

    #[inline(never)]
    fn write_fields<const IS_TOP: bool>(&self, fields: &[Field], out: &mut Vec<u8>) {
        for Field { name, value } in fields {
            match self.number(name) {
                (_, is_needed) if value.is_missing() || IS_TOP && !is_needed => continue,
                (SPELLED, _) => {
                    out.push(SPELLED);
                    bson::write_tagged(Value::String(name), out);
                }
                (number, _) => out.push(number),
            }
            self.write_value(value, out);
        }
        out.push(END);
    }

    #[inline(never)]
    fn write_items(&self, items: &[Value], out: &mut Vec<u8>) {
        for item in items {
            self.write_value(item, out);
        }
        out.push(END);
    }

    #[inline(always)]
    fn write_value(&self, value: &Value, out: &mut Vec<u8>) {
        match value {
            Value::String(text) if text.len() <= LONGEST_SHORT => {
                append_between([SHORT_STRING + text.len() as u8], text, [], out);
            }
            Value::Document(document) if let View::Built(fields) = document.view() => {
                out.extend_from_slice(&[DOCUMENT, fields.len().min(255) as u8]);
                self.write_fields::<false>(fields, out);
            }
            Value::Array(array) if let View::Built(items) = array.view() => {
                out.extend_from_slice(&[ARRAY, items.len().min(255) as u8]);
                self.write_items(items, out);
            }
            _ => bson::write_lent(value, out),
        }
    }

    /// The document that was written as all of `bytes`.
    #[inline(always)]
    pub fn read<'a>(&self, bytes: &'a [u8], arena: &'a Arena) -> Document<'a> {
        match bytes {
            [RAW, bson @ ..] => Document::raw(bson),
            _ => Document::new(self.read_fields(bytes, 0, arena).finish()),
        }
    }

    /// As [`Self::read`], with room for `more` fields.
    #[inline(always)]
    pub fn read_fields<'a>(&self, bytes: &'a [u8], more: usize, arena: &'a Arena) -> Builder<'a, Field<'a>> {
        let mut fields = Builder::new(self.width + more, arena);
        match bytes {
            [] => {}
            [RAW, bson @ ..] => Document::raw(bson).iter().for_each(|field| _ = fields.push(field)),
            _ => _ = self.take_fields(bytes, &mut fields, arena),
        }
        fields
    }

    /// Like the two below, it gives the bytes that follow.
    #[inline(always)]
    fn take_fields<'a>(&self, mut bytes: &'a [u8], fields: &mut Builder<'a, Field<'a>>, arena: &'a Arena) -> &'a [u8] {
        while let Some(&number) = bytes.split_off_first().filter(|number| **number != END) {
            let name = match self.names[usize::from(number)].get() {
                Some(known) => known.text,
                None => bson::take_tagged(&mut bytes).as_bytes().unwrap_or_default(),
            };
            bytes = self.take_value(bytes, &mut fields.push(Field { name, value: Value::Missing }).value, arena);
        }
        bytes
    }

    #[inline(always)]
    fn take_value<'a>(&self, mut bytes: &'a [u8], out: &mut Value<'a>, arena: &'a Arena) -> &'a [u8] {
        match bytes[0] {
            tag @ SHORT_STRING..127 => {
                let text;
                (text, bytes) = bytes[1..].split_at(usize::from(tag - SHORT_STRING));
                *out = Value::String(text);
            }
            DOCUMENT | ARRAY => bytes = self.take_container(bytes, out, arena),
            _ => bson::take_tagged_into(&mut bytes, out),
        }
        bytes
    }

    #[inline(never)]
    fn take_container<'a>(&self, bytes: &'a [u8], out: &mut Value<'a>, arena: &'a Arena) -> &'a [u8] {
        let (count, mut rest) = (usize::from(bytes[1]), &bytes[2..]);
        if bytes[0] == DOCUMENT {
            let mut fields = Builder::new(count, arena);
            rest = self.take_fields(rest, &mut fields, arena);
            *out = Document::new(fields.finish()).into();
            return rest;
        }
        let mut items = Builder::new(count, arena);
        while rest[0] != END {
            rest = self.take_value(rest, items.push(Value::Missing), arena);
        }
        *out = Array::new(items.finish()).into();
        &rest[1..]
    }
}
