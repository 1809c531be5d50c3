//! `--skip-invalid`: telling the documents of a damaged input from the damage, in one pass from its start.
//!
//! What parses need not be a document, since a damaged one holds others. So each is kept back in a run until what
//! follows has shown where it stood, and where that shows too little, its field names decide. Nothing is decided
//! until the bytes that it depends on have come, so the outcome is the same however they arrive.

mod bson;
mod likeness;
mod text;

use std::ops::Range;

use anyhow::Error;

use crate::input::Format;
use crate::value::{Arena, Document};
use likeness::{Likeness, Looks};

/// A little more than the largest document that MongoDB stores. A longer run is no array in one.
const STORED: usize = 17 << 20;

/// From this length on, a run that looks right is not kept back.
const LONG_RUN: usize = 64 << 10;

/// How far a grammar may look back from a document.
const BEHIND: usize = 256;

pub enum Stretch {
    /// Documents, and what stands between them.
    Sound(Range<usize>),
    /// With the place at which it starts.
    Damaged(usize, Error),
}

/// The input so far.
#[derive(Clone, Copy)]
pub struct Seen<'a> {
    pub bytes: &'a [u8],
    pub is_all: bool,
    /// The rest may be long in coming.
    pub is_paused: bool,
}

/// What a format knows about damage. A method gives none if it has to see more.
trait Grammar: Send {
    /// What comes at `at`, which is the start of the input or the end of the document `last`.
    fn follow(&mut self, seen: Seen, at: usize, last: Option<Range<usize>>) -> Option<Step>;

    /// The first thing from `at` on that starts like a document, after damage that has this [`Fault::reach`].
    fn search(&mut self, seen: Seen, at: &mut usize, reach: usize) -> Option<Step>;

    /// Whether `document` stands as the value of a field does, or is indented as one.
    fn seems_inner(&self, bytes: &[u8], document: &Range<usize>) -> bool;

    /// Whether the items of an array follow each other as the documents of the input do.
    fn has_items_like_documents(&self) -> bool;

    fn decode<'a>(&mut self, bytes: &'a [u8], range: Range<usize>, arena: &'a Arena) -> Option<Document<'a>>;
}

enum Step {
    Document(Range<usize>),
    /// One whose layout proves it to be no part of another.
    Certain(Range<usize>),
    Fault(Fault),
    End,
}

struct Fault {
    at: usize,
    error: Error,
    /// Up to here, documents seem to be inside the damaged one.
    reach: usize,
    /// Where the search for the next begins.
    resume: usize,
    /// It is surely no more of the damage before it.
    is_new: bool,
    ending: Ending,
    /// The field whose array the damaged document opens first, as it is spelled.
    array: Vec<u8>,
}

/// What follows a run.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    /// Nothing: its last document is certain.
    Certain,
    /// The end of the input, or more documents than need be waited for.
    End,
    /// Another document, though a damaged one.
    Sibling,
    Garbage,
    /// The end of an array inside a document.
    ArrayEnd,
    /// Proof that its last document did not end where it seemed to.
    Overrun,
}

/// Damage after which no document has been found yet.
#[derive(Default)]
struct Doubt {
    reach: usize,
    array: Vec<u8>,
}

pub struct Sifter {
    grammar: Box<dyn Grammar>,
    at: usize,
    /// Documents that follow each other up to `at`, and are not yet settled.
    run: Vec<Range<usize>>,
    doubt: Option<Doubt>,
    likeness: Likeness,
    stretches: Vec<Stretch>,
    /// The last stretch is sound, and the next document continues it.
    is_joined: bool,
    arena: Arena,
}

impl Sifter {
    pub fn new(format: Format) -> Self {
        let grammar: Box<dyn Grammar> = match format {
            Format::Bson => Box::new(bson::Bson),
            Format::Text => Box::new(text::Text::new()),
        };
        let (run, stretches, likeness, arena) = Default::default();
        Self { grammar, at: 0, run, doubt: None, likeness, stretches, is_joined: false, arena }
    }

    /// How many bytes it has been through.
    pub fn position(&self) -> usize {
        self.at
    }

    /// What has been settled, if anything, and how many bytes are done with. The next call must come without those.
    pub fn sift(&mut self, seen: Seen) -> Option<(usize, Vec<Stretch>)> {
        while self.advance(seen).is_some() {}
        let needed = self.run.first().map_or(self.at, |first| first.start).saturating_sub(BEHIND);
        let size = if seen.is_all { seen.bytes.len() } else { needed };
        if self.stretches.is_empty() && size < LONG_RUN && !seen.is_all {
            return None;
        }
        (self.at, self.is_joined) = (self.at.saturating_sub(size), false);
        self.run.iter_mut().for_each(|range| *range = range.start - size..range.end - size);
        self.doubt.iter_mut().for_each(|doubt| doubt.reach = doubt.reach.saturating_sub(size));
        Some((size, std::mem::take(&mut self.stretches)))
    }

    /// None once it can go no further.
    fn advance(&mut self, seen: Seen) -> Option<()> {
        let step = match &self.doubt {
            Some(doubt) if self.run.is_empty() => self.grammar.search(seen, &mut self.at, doubt.reach),
            _ => self.grammar.follow(seen, self.at, self.run.last().cloned()),
        };
        match step? {
            Step::Certain(document) => {
                self.at = document.end;
                self.run.push(document);
                self.settle(seen.bytes, Ending::Certain);
            }
            Step::Document(document) => {
                self.at = document.end;
                self.run.push(document);
                self.settle_early(seen);
            }
            Step::Fault(fault) => self.pass(seen.bytes, fault),
            Step::End => {
                self.settle(seen.bytes, Ending::End);
                return None;
            }
        }
        Some(())
    }

    /// Settles a run that looks right if it is long, or if the input pauses after it.
    fn settle_early(&mut self, Seen { bytes, is_all, is_paused }: Seen) {
        let (length, last) = (self.at - self.run[0].start, self.run[self.run.len() - 1].clone());
        let is_waiting = is_paused && !is_all && bytes[self.at..].trim_ascii_start().is_empty();
        let is_due = (is_waiting || length > LONG_RUN)
            && match self.looks(bytes, last.clone()) {
                Looks::Outer => true,
                Looks::Unclear => self.doubt.as_ref().is_none_or(|doubt| {
                    length > LONG_RUN && !self.likeness.is_blank() && self.stands_free(bytes, &last, doubt)
                }),
                Looks::Inner => self.doubt.is_none() && is_waiting,
            };
        if is_due || length > STORED {
            self.settle(bytes, Ending::End);
        }
    }

    fn pass(&mut self, bytes: &[u8], mut fault: Fault) {
        if fault.ending == Ending::Overrun {
            fault.at = self.run.pop().map_or(fault.at, |last| last.start);
            fault.ending = Ending::Sibling;
        }
        let first_dropped = self.settle(bytes, fault.ending);
        if self.doubt.is_none() || fault.is_new {
            self.stretches.push(Stretch::Damaged(first_dropped.unwrap_or(fault.at), fault.error));
            self.doubt = Some(Doubt { reach: 0, array: fault.array });
        }
        self.doubt.iter_mut().for_each(|doubt| doubt.reach = doubt.reach.max(fault.reach));
        (self.at, self.is_joined) = (fault.resume, false);
    }

    /// Keeps those of the run that are documents of the input. Gives the start of the first that it drops after one.
    fn settle(&mut self, bytes: &[u8], ending: Ending) -> Option<usize> {
        let mut run = std::mem::take(&mut self.run);
        let (last, is_lone) = (run.last()?.clone(), run.len() == 1);
        let is_last_kept = match (&self.doubt, ending) {
            (_, Ending::Certain) => true,
            (Some(doubt), Ending::End) => {
                self.stands_free(bytes, &last, doubt) || !is_lone && self.was_swallowed(bytes, &last, doubt)
            }
            _ => false,
        };
        if is_last_kept && self.doubt.is_some() {
            self.learn(bytes, last.clone());
        }
        let mut first_dropped = None;
        for document in run.drain(..) {
            let is_kept = match &self.doubt {
                _ if is_last_kept && document == last => true,
                None if !matches!(ending, Ending::ArrayEnd | Ending::Garbage) => true,
                // The head of one document may have been joined to an array in another.
                None => match self.looks(bytes, document.clone()) {
                    Looks::Outer => true,
                    Looks::Inner if ending == Ending::ArrayEnd => false,
                    _ => !self.grammar.seems_inner(bytes, &document),
                },
                Some(doubt) => {
                    let is_stray = is_lone && ending == Ending::Garbage && document.start != doubt.reach;
                    let is_suspect = is_stray || ending == Ending::ArrayEnd;
                    let is_free = !is_suspect && self.stands_free(bytes, &document, doubt);
                    match self.looks(bytes, document.clone()) {
                        Looks::Outer => !is_suspect || !self.grammar.seems_inner(bytes, &document),
                        Looks::Unclear => is_free,
                        Looks::Inner => {
                            is_free && (ending == Ending::End || !is_lone && !self.grammar.has_items_like_documents())
                        }
                    }
                }
            };
            if is_kept {
                self.keep(bytes, document);
            } else {
                first_dropped = first_dropped.or(self.doubt.is_none().then_some(document.start));
                self.is_joined = false;
            }
        }
        self.run = run;
        first_dropped
    }

    /// Whether nothing before `document` suggests that it is part of the damaged one.
    fn stands_free(&self, bytes: &[u8], document: &Range<usize>, doubt: &Doubt) -> bool {
        // Otherwise a run that leads out of the damage cannot have begun inside a document.
        let end = if self.grammar.has_items_like_documents() { document.end } else { self.at };
        document.start == doubt.reach || end > doubt.reach && !self.grammar.seems_inner(bytes, document)
    }

    /// A document that breaks off inside an array takes all later ones for its items. If it is the first, there are
    /// no names to go by but that of the array.
    fn was_swallowed(&self, bytes: &[u8], document: &Range<usize>, doubt: &Doubt) -> bool {
        let has_array = || memchr::memmem::find(&bytes[document.clone()], &doubt.array).is_some();
        self.likeness.is_blank() && !doubt.array.is_empty() && has_array()
    }

    fn keep(&mut self, bytes: &[u8], document: Range<usize>) {
        if self.likeness.wants_more() {
            self.learn(bytes, document.clone());
        }
        match self.stretches.last_mut() {
            Some(Stretch::Sound(sound)) if self.is_joined => sound.end = document.end,
            _ => self.stretches.push(Stretch::Sound(document)),
        }
        (self.doubt, self.is_joined) = (None, true);
    }

    fn learn(&mut self, bytes: &[u8], document: Range<usize>) {
        self.arena.reset();
        if let Some(document) = self.grammar.decode(bytes, document, &self.arena) {
            self.likeness.learn(document);
        }
    }

    fn looks(&mut self, bytes: &[u8], document: Range<usize>) -> Looks {
        self.arena.reset();
        self.grammar.decode(bytes, document, &self.arena).map_or(Looks::Unclear, |it| self.likeness.judge(it))
    }
}

/// As much of what precedes `at` as is always at hand.
fn before(bytes: &[u8], at: usize) -> &[u8] {
    &bytes[at.saturating_sub(BEHIND)..at]
}
