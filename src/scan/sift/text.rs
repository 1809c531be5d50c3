//! What the punctuation and layout of JSON say about damage.

use std::ops::Range;
use std::sync::LazyLock;

use anyhow::{Error, Result};
use bstr::ByteSlice;

use super::{BEHIND, Ending, Fault, Grammar, Seen, Step, before};
use crate::base::vector::{Narrow, Vectored, Window, with_widest};
use crate::scan::json::{self, Context, Parser, Spot};
use crate::scan::pick::Decoder;
use crate::value::{Arena, Document, Needs};

pub struct Text {
    checker: Parser<'static>,
    decoder: Parser<'static>,
    arena: Arena,
    context: Context,
    /// How far a document is indented if it starts a line.
    margin: usize,
    /// Some document has had its lines to itself.
    has_lines: bool,
}

impl Text {
    pub fn new() -> Self {
        static NOTHING: LazyLock<Needs> = LazyLock::new(Needs::default);
        static WHOLE: Needs = Needs::whole();
        let (checker, decoder) = (Parser::new(&NOTHING), Parser::new(&WHOLE));
        Self { checker, decoder, arena: Arena::new(), context: Context::Outside, margin: 0, has_lines: false }
    }

    /// What the brace at `start` opens.
    fn read(&mut self, seen: Seen, start: usize) -> Option<Step> {
        let text = seen.bytes;
        let starts_line = indentation(before(text, start)) == Some(self.margin);
        match self.end_of(text, start) {
            Ok(end) if starts_line && self.ends_line(seen, start..end)? => {
                self.has_lines = true;
                Some(Step::Certain(start..end))
            }
            Ok(end) if self.has_no_commas(seen, start..end)? => Some(Step::Certain(start..end)),
            Ok(end) => Some(Step::Document(start..end)),
            Err(error) if !seen.is_all && json::may_be_cut(text, start, &error) => None,
            Err(error) => {
                let reach = error.downcast_ref().map_or(start, |Spot(spot)| *spot);
                let (resume, array) = (start + 1, first_array(&text[start..reach]).to_vec());
                let ending = Ending::Sibling;
                Some(self.fail(Fault { at: start, error, reach, resume, is_new: starts_line, ending, array }))
            }
        }
    }

    fn end_of(&mut self, text: &[u8], start: usize) -> Result<usize> {
        self.arena.reset();
        let decoded = with_widest(Check(&mut self.checker, text, start, &self.arena));
        Ok(decoded?.1)
    }

    /// Whether the line ends with `document`, and that closes at the margin if it has several lines.
    fn ends_line(&self, seen: Seen, document: Range<usize>) -> Option<bool> {
        let closes_well = || {
            let inside = &seen.bytes[document.start..document.end - 1];
            indentation(before(inside, inside.len())).map_or_else(|| !inside.contains(&b'\n'), |it| it == self.margin)
        };
        match seen.bytes[document.end..].iter().find(|byte| !b" \t\r,".contains(byte)) {
            Some(next) => Some(*next == b'\n' && closes_well()),
            None if seen.is_all => Some(closes_well()),
            None => (seen.is_paused && self.context != Context::Loose).then_some(false),
        }
    }

    /// Whether `document` stands between two others with no comma on either side, as nothing inside one can.
    fn has_no_commas(&self, seen: Seen, document: Range<usize>) -> Option<bool> {
        // Before any damage, the proof is not worth waiting for.
        if self.context != Context::Loose || !before(seen.bytes, document.start).trim_ascii_end().ends_with(b"}") {
            return Some(false);
        }
        let next = seen.bytes[document.end..].trim_ascii_start().first();
        next.map(|next| *next == b'{').or(seen.is_all.then_some(false))
    }

    /// The fault at `at`, which is between documents.
    fn stray(&mut self, at: usize, error: Error, ending: Ending) -> Step {
        self.fail(Fault { at, error, reach: 0, resume: at, is_new: false, ending, array: Vec::new() })
    }

    fn fail(&mut self, fault: Fault) -> Step {
        self.context = Context::Loose;
        Step::Fault(fault)
    }
}

impl Grammar for Text {
    fn follow(&mut self, seen: Seen, at: usize, last: Option<Range<usize>>) -> Option<Step> {
        let (text, mut start, mut context) = (seen.bytes, at, self.context);
        let error = match json::next_document(text, &mut start, &mut context) {
            // What closes an array and goes on is no separator, whatever else has been lost.
            Ok(true) if context == Context::Loose && closes_array(&text[at..start]) => {
                json::unexpected(text, at, "a document")
            }
            Ok(true) => {
                if context != Context::Loose && (context == Context::Outside || text[at..start].contains(&b'[')) {
                    let indented = indentation(before(text, start)).filter(|_| context != Context::Outside);
                    self.margin = indented.unwrap_or(0);
                }
                let step = self.read(seen, start)?;
                self.context = if self.context == Context::Loose { Context::Loose } else { context };
                return Some(step);
            }
            Ok(false) if !seen.is_all => return None,
            Ok(false) if context == Context::Loose && closes_array(&text[at..]) => {
                json::unexpected(text, at, "a document")
            }
            Ok(false) if matches!(context, Context::Outside | Context::Loose) => return Some(Step::End),
            Ok(false) => return Some(self.stray(text.trim_ascii_end().len(), json::unclosed(), Ending::Sibling)),
            Err(error) if !seen.is_all && json::may_be_cut(text, start, &error) => return None,
            Err(error) => error,
        };
        let ending = last.map_or(Ending::Garbage, |last| ending(&text[last], &text[at..text.len().min(at + BEHIND)]));
        Some(self.stray(start, error, ending))
    }

    fn search(&mut self, seen: Seen, at: &mut usize, _: usize) -> Option<Step> {
        let found = seen.bytes[*at..].find_byte(b'{');
        *at = found.map_or(seen.bytes.len(), |found| *at + found);
        if found.is_some() { self.read(seen, *at) } else { seen.is_all.then_some(Step::End) }
    }

    fn seems_inner(&self, text: &[u8], document: &Range<usize>) -> bool {
        let is_deeper = |at| self.has_lines && indentation(before(text, at)).is_some_and(|it| it > self.margin);
        let is_value = before(text, document.start).trim_ascii_end().ends_with(b":");
        is_value || is_deeper(document.start) || is_deeper(document.end - 1)
    }

    fn has_items_like_documents(&self) -> bool {
        true
    }

    fn decode<'a>(&mut self, text: &'a [u8], range: Range<usize>, arena: &'a Arena) -> Option<Document<'a>> {
        Some(self.decoder.decode::<Narrow>(text, range, arena).ok()?.0)
    }
}

/// How many blanks end `before`, if they are all of its last line.
fn indentation(before: &[u8]) -> Option<usize> {
    let blanks = before.iter().rev().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    before[..before.len() - blanks].ends_with(b"\n").then_some(blanks)
}

/// The first name in `text` that has an array for its value, with the bracket.
fn first_array(text: &[u8]) -> &[u8] {
    let head = &text[..text.find_byte(b'[').map_or(0, |bracket| bracket + 1)];
    &head[head.rfind_byteset("{,").map_or(0, |before| before + 1)..]
}

/// Whether `after` begins with the end of an array that is a value in something larger.
fn closes_array(after: &[u8]) -> bool {
    let [b']', rest @ ..] = after.trim_ascii_start() else { return false };
    matches!(rest.trim_ascii_start(), [b',' | b'}' | b']', ..])
}

/// What `after` says of `last`, which it follows although it leads to no document.
fn ending(last: &[u8], after: &[u8]) -> Ending {
    // A name that `last` has already is that of the next document, which has lost its brace.
    let goes_on = |field: &[u8]| match field.split_once_str(":") {
        Some((name @ [b'"', .., b'"'], _)) => name.find_byteset("{}[]").is_none() && !last.contains_str(name),
        _ => false,
    };
    match after.trim_ascii_start() {
        _ if closes_array(after) => Ending::ArrayEnd,
        [b']', ..] => Ending::Sibling,
        [b'}'] | [b'}', b',' | b'}' | b']' | b'\r' | b'\n', ..] => Ending::Overrun,
        [b',', field @ ..] if goes_on(field.trim_ascii_start()) => Ending::Overrun,
        _ => Ending::Garbage,
    }
}

/// Decodes the document at an offset.
struct Check<'c, 'a>(&'c mut Parser<'static>, &'a [u8], usize, &'a Arena);

impl<'a> Vectored for Check<'_, 'a> {
    type Output = anyhow::Result<(Document<'a>, usize)>;

    fn run<W: Window>(self) -> Self::Output {
        self.0.decode::<W>(self.1, self.2..self.1.len(), self.3)
    }
}
