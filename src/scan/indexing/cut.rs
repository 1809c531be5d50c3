//! Cutting a file into the blocks of its index. A block ends just before a place where inflating can resume, so that
//! little is inflated in vain for the next.
//!
//! The usual reader of archives hides where their documents lie, so their frames are followed here. Anything unusual
//! about them is refused.

use std::collections::{HashMap, VecDeque};

use anyhow::{Context as _, Result, anyhow, bail, ensure};

use super::unpack::{Unfit, Unpacked};
use crate::index::{Block, Point};
use crate::input::{BUCKETS, Checksum, Home, Shape};
use crate::scan::json::{self, Context};
use crate::value::{MAX_SIZE, Value, bson};

const TERMINATOR: usize = 0xffff_ffff;

pub struct Cut {
    pub collection: usize,
    /// It lacks its count and checksum.
    pub block: Block,
    pub bytes: Vec<u8>,
    /// Those before and after it, in text.
    pub contexts: (Context, Option<Context>),
    /// Where to resume from now on.
    pub point: Option<Point>,
}

pub struct Cutter<'h> {
    pub input: Unpacked,
    homes: &'h [Home],
    places: HashMap<&'h (String, String), usize>,
    size: usize,
    state: State,
    context: Context,
    lines: usize,
    /// For each collection of an archive.
    progress: Vec<Progress>,
}

#[derive(Clone, Copy)]
enum State {
    /// At an archive's list of collections.
    List,
    /// At the header of some documents of an archive.
    Header,
    In(usize),
    End,
}

#[derive(Default)]
struct Progress {
    bytes: usize,
    checksum: Checksum,
    is_finished: bool,
}

impl<'h> Cutter<'h> {
    pub fn new(input: Unpacked, homes: &'h [Home], size: usize) -> Self {
        let places = homes.iter().enumerate().map(|(place, home)| (&home.names, place)).collect();
        let progress = homes.iter().map(|_| Progress::default()).collect();
        let state = if homes[0].is_archive() { State::List } else { State::In(0) };
        Self { input, homes, places, size, state, context: Context::Outside, lines: 0, progress }
    }

    fn advance(&mut self) -> Result<Option<Cut>> {
        loop {
            self.state = match self.state {
                State::End => return Ok(None),
                State::List => self.take_document()?.map_or(State::Header, |_| State::List),
                State::Header => self.enter()?,
                State::In(collection) => match self.measure()? {
                    (0, _) if self.homes[0].is_archive() => self.take_document().map(|_| State::Header)?,
                    (0, _) if self.context != Context::Outside => return Err(json::unclosed()),
                    (0, _) => State::End,
                    (size, next) => return Ok(Some(self.take_block(collection, size, next))),
                },
            };
        }
    }

    /// The size of the next block, and the context after it.
    fn measure(&mut self) -> Result<(usize, Context)> {
        let (at, size) = (self.input.at, self.size);
        self.input.fill(size / 2 * 3)?;
        let ends = self.input.points().into_iter().flatten().map(|point| point.end.saturating_sub(at) as usize);
        let mut target = ends.into_iter().find(|end| (size / 2 + 1..=size / 2 * 3).contains(end)).unwrap_or(size);
        if self.input.packing.text {
            loop {
                let text = self.input.fill(target + 1)?;
                match text.get(..=target).map(|_| json::last_boundary(&text[..target], self.context)) {
                    None => return Ok((text.len(), Context::Outside)),
                    Some(Some(found)) => return Ok(found),
                    Some(None) => ensure!(target <= MAX_SIZE, "no document ends within {} MiB", MAX_SIZE >> 20),
                }
                target *= 2;
            }
        }
        let mut end = 0;
        while let Some(length) = self.length_at(end)?.filter(|length| end == 0 || end + length <= target) {
            end += length;
        }
        Ok((end, Context::Outside))
    }

    /// The length of the document at `offset` in the buffer, all of which is then there. None after the last.
    #[inline]
    fn length_at(&mut self, offset: usize) -> Result<Option<usize>> {
        let (at, is_archive) = (self.input.at + offset as u64, self.homes[0].is_archive());
        let rest = &self.input.fill(offset + 4)?[offset..];
        match bson::length(rest) {
            Some(TERMINATOR) if is_archive => Ok(None),
            None if rest.is_empty() && !is_archive => Ok(None),
            Some(length @ 5..=MAX_SIZE) if self.input.fill(offset + length)?.len() >= offset + length => {
                Ok(Some(length))
            }
            _ => bail!("it is damaged or cut short at byte {at}"),
        }
    }

    /// None for a terminator, which is taken too.
    fn take_document(&mut self) -> Result<Option<Vec<u8>>> {
        let length = self.length_at(0)?;
        let bytes = self.input.take(length.unwrap_or(4));
        Ok(length.map(|_| bytes))
    }

    /// Reads the header of some documents, or the mark that ends a collection.
    fn enter(&mut self) -> Result<State> {
        let (at, head) = (self.input.at, self.input.fill(4)?);
        if head.is_empty() {
            let is_due = |(home, progress): &(&Home, &Progress)| {
                // Some versions of mongodump write no mark for a view.
                !progress.is_finished && (progress.bytes > 0 || !home.stored.is_view().unwrap_or(false))
            };
            return match self.homes.iter().zip(&self.progress).find(is_due) {
                Some((home, _)) => bail!("the archive stops before the end mark of {}", home.stored.namespace()),
                None => Ok(State::End),
            };
        } else if head.starts_with(Shape::ARCHIVE) {
            return Err(anyhow!("it is several archives, one after another").context(Unfit));
        }
        let damaged = || format!("the archive is damaged at byte {at}");
        let bytes = self.take_document()?.filter(|bytes| bytes.len() < 1 << 20).with_context(damaged)?;
        let header = bson::check(&bytes).with_context(damaged)?;
        let text = |name| header.get(name).as_bytes().map(String::from_utf8_lossy).with_context(damaged);
        let (db, name) = (text("db")?, text("collection")?);
        let place = |name: &str| self.places.get(&(db.to_string(), name.to_owned())).copied();
        let place = place(&name).or_else(|| place(name.strip_prefix(BUCKETS)?));
        let place = place.filter(|place| !self.progress[*place].is_finished).with_context(damaged)?;
        if !matches!(header.get("EOF"), Value::Bool(true)) {
            return Ok(State::In(place));
        }
        let is_right = header.get("CRC").as_i64().unwrap_or(0) as u64 == self.progress[place].checksum.0.finalize();
        ensure!(is_right, "the documents of {db}.{name} do not match the archive's checksum");
        ensure!(self.take_document()?.is_none(), damaged());
        self.progress[place].is_finished = true;
        Ok(State::Header)
    }

    fn take_block(&mut self, collection: usize, size: usize, next: Context) -> Cut {
        let (at, lines) = (self.input.at, self.lines);
        // A block may begin inside a window, though not with it, since a message needs the byte before.
        let passed = |points: &mut VecDeque<Point>| {
            std::iter::from_fn(|| points.pop_front_if(|point| point.at < at && point.end <= at + size as u64)).last()
        };
        let (point, bytes) = (self.input.points().and_then(passed), self.input.take(size));
        let mut offset = (at - self.input.origin) as usize;
        if self.homes[0].is_archive() {
            let progress = &mut self.progress[collection];
            (offset, progress.bytes) = (progress.bytes, progress.bytes + size);
            progress.checksum.0.update(&bytes);
        } else if self.input.packing.text {
            self.lines += memchr::memchr_iter(b'\n', &bytes).count();
        }
        let contexts = (std::mem::replace(&mut self.context, next), Some(next));
        Cut { collection, block: Block { at, size, offset, lines, ..Block::default() }, bytes, contexts, point }
    }
}

impl Iterator for Cutter<'_> {
    type Item = Result<Cut>;

    fn next(&mut self) -> Option<Result<Cut>> {
        self.advance().inspect_err(|_| self.state = State::End).transpose()
    }
}
