//! The tasks of one feed after another, and what is still owed to a feed when no more of its documents are wanted.

use std::fs::File;
use std::iter::Fuse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow};

use super::mapping::Mapping;
use super::piped::Piped;
use super::witness::Witness;
use super::{FeedScan, Reading, Tasks, mapped};
use crate::base::error::message;
use crate::exec::{Diligence, Env, Task};
use crate::input::{Broken, Bytes, Feed, FileReader};

/// A checksum is near if fewer bytes than this remain, unpacked.
const NEAR: u64 = 64 << 20;

/// A source is given up once it is this far behind a pace of so many bytes a second.
const PATIENCE: Duration = Duration::from_secs(1);
const LEAST_PACE: f64 = 4e6;

pub struct Feeds<'p, F: Iterator<Item = Result<Feed>>> {
    feeds: Fuse<F>,
    /// Where a regular file is taken to stop.
    end: usize,
    reading: &'p Reading,
    env: Env<'p>,
    current: Option<Open<'p>>,
    /// That of the last feed, since the members of a container share one.
    witness: Option<Arc<Witness>>,
}

enum Open<'p> {
    Mapped(Tasks<'p>),
    Piped(Piped<'p>),
}

impl<'p, F: Iterator<Item = Result<Feed>>> Feeds<'p, F> {
    pub fn new(feeds: F, end: usize, reading: &'p Reading, env: Env<'p>) -> Self {
        // Damaged input is no stage's fault.
        let env = Env { label: "", ..env };
        Self { feeds: feeds.fuse(), end, reading, env, current: None, witness: None }
    }

    fn open(&mut self, Feed { mut origin, format, bytes }: Feed) -> Result<Open<'p>> {
        let (name, runtime) = (origin.name(), self.env.runtime);
        let open = || {
            let witness = |file: &File| Witness::of(file, &origin.file, &runtime.audit).map(|it| it.map(Arc::new));
            self.witness = match (&bytes, self.witness.take()) {
                (Bytes::File(file, _), _) => witness(file)?,
                (_, Some(same)) if same.name == origin.file => Some(same),
                _ if std::fs::metadata(&origin.file).is_ok_and(|it| it.is_file()) => {
                    witness(&File::open(&origin.file)?)?
                }
                _ => None,
            };
            origin.lacks_checksum |= matches!(bytes, Bytes::File(..));
            let mut source = FeedScan::new(origin, format, self.reading, self.env);
            source.witness.clone_from(&self.witness);
            let (file, start) = match bytes {
                Bytes::File(file, start) => (file, start),
                Bytes::Stream(reader) => return Ok(Open::Piped(Piped::new(reader, 0, source))),
            };
            // Where damage ends can only be told from what came before it, so no cut may be guessed.
            if !runtime.options.skip_invalid
                && let Some(mapping) = Mapping::new(&file, &name)?
            {
                return Ok(Open::Mapped(mapped::tasks(mapping, start..self.end, Arc::new(source))));
            }
            let end = file.metadata()?.len().min(self.end as u64);
            source.unread = Some((file.try_clone()?, start));
            let reader = FileReader::part(file, start as u64..end);
            anyhow::Ok(Open::Piped(Piped::new(Box::new(reader), start, source)))
        };
        open().with_context(|| format!("cannot read {name}"))
    }

    /// Notes the fault of a feed for good, since a `$limit` drops the error of a task.
    fn note(&self, error: &Error) {
        if error.is::<Broken>() {
            self.env.runtime.audit.note_damage(anyhow!(message(error)));
        }
    }

    /// Reads `piped` up to its checksum, and says whether it got there.
    fn read_on(&self, piped: Piped, reach: &mut Reach) -> bool {
        let (audit, name) = (&self.env.runtime.audit, piped.source.origin.name());
        for read in piped.rest() {
            match read {
                Ok(count) => reach.bytes += count as u64,
                Err(error) => audit.note_damage(Error::from(error).context(name.clone())),
            }
            match audit.diligence() {
                Diligence::None => return false,
                _ if !reach.is_exceeded() => {}
                Diligence::IfNear => {
                    self.env.runtime.warn(&format!("{name} was read only in part, so its checksum was not checked"));
                    return false;
                }
                // Whoever made a pipe that never ends should learn why the run does not either.
                Diligence::ToTheEnd if !std::mem::replace(&mut reach.has_warned, true) && self.witness.is_none() => {
                    self.env.runtime.warn(&format!("reading {name} to its end, to check its checksum before writing"));
                }
                Diligence::ToTheEnd => {}
            }
        }
        true
    }

    fn take_unchecked(&mut self) -> Option<Piped<'p>> {
        match self.current.take()? {
            Open::Piped(piped) if !piped.source.origin.lacks_checksum => Some(piped),
            _ => None,
        }
    }
}

impl<'p, F: Iterator<Item = Result<Feed>>> Iterator for Feeds<'p, F> {
    type Item = Task<'p>;

    fn next(&mut self) -> Option<Task<'p>> {
        loop {
            let task = self.current.as_mut().and_then(|current| match current {
                Open::Mapped(tasks) => tasks.next(),
                Open::Piped(piped) => piped.next(),
            });
            if task.is_some() {
                return task;
            }
            if let Some(ended) = self.take_unchecked() {
                self.read_on(ended, &mut Reach::new(0, false));
            }
            match self.feeds.next()?.and_then(|feed| self.open(feed)) {
                Ok(open) => self.current = Some(open),
                Err(error) => {
                    self.note(&error);
                    return Some(Task::new(self.env, |_| Err(error)));
                }
            }
        }
    }
}

/// An early stop. The documents that were taken are right only if the checksum is.
impl<F: Iterator<Item = Result<Feed>>> Drop for Feeds<'_, F> {
    fn drop(&mut self) {
        let Some(mut piped) = self.take_unchecked() else { return };
        let stored = self.witness.as_ref().map(|witness| witness.size());
        // Unpacking makes nothing smaller, so the size of a file can show that trying is in vain.
        let is_far =
            piped.source.origin.member.is_none() && stored.is_some_and(|size| size > NEAR + piped.taken as u64);
        let mut reach = Reach::new(if is_far { NEAR } else { 0 }, stored.is_none_or(|size| size >= NEAR));
        while let is_interleaved = piped.source.origin.is_interleaved
            && self.read_on(piped, &mut reach)
            && is_interleaved
        {
            let next = self.feeds.next().map(|feed| feed.and_then(|feed| self.open(feed)));
            self.current = next.and_then(|next| next.inspect_err(|error| self.note(error)).ok());
            let Some(next) = self.take_unchecked() else { return };
            piped = next;
        }
    }
}

/// How far reading on has gone.
struct Reach {
    bytes: u64,
    /// None for a source that is known to end soon.
    started: Option<Instant>,
    has_warned: bool,
}

impl Reach {
    fn new(bytes: u64, is_timed: bool) -> Self {
        Self { bytes, started: is_timed.then(Instant::now), has_warned: false }
    }

    fn is_exceeded(&self) -> bool {
        let allowed = PATIENCE + Duration::from_secs_f64(self.bytes as f64 / LEAST_PACE);
        self.bytes >= NEAR || self.started.is_some_and(|started| started.elapsed() > allowed)
    }
}
