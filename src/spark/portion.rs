//! Dividing the input among the tasks of the first phase.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::exec::{Env, Stream};
use crate::index::Selection;
use crate::input::{Bytes, Collection, Feed, Format, Lot};
use crate::scan::{self, Reading};
use crate::value::{MAX_SIZE, bson};

/// About how much larger a compressed file is once unpacked.
const EXPANSION: usize = 5;

const OTHER_FILES: &str = "an executor sees other files in the input";

/// What one task reads: some of a collection's feeds, a range of one, or blocks that indexes have chosen.
#[derive(Default, Serialize, Deserialize)]
pub struct Portion {
    feeds: Range<usize>,
    range: Option<(Range<usize>, Guess)>,
    /// Each with the number of its lot.
    selections: Vec<(usize, Selection)>,
    /// The name, size and fingerprint of each feed's file, as the coordinator sees them.
    files: Vec<(String, u64, u64)>,
}

/// Whether the end of a range may prove to lie inside a document.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Guess {
    Certain,
    Likely,
}

/// Portions of about `size` bytes, in order. `may_guess` says in which feeds of BSON boundaries may be guessed.
pub fn divide(collection: &Collection, size: usize, may_guess: impl Fn(usize) -> bool) -> Result<Vec<Portion>> {
    let (mut portions, mut room) = (Vec::<Portion>::new(), 0);
    for (at, feed) in collection.feeds().enumerate() {
        // Looking past a member of an archive would read it all. An error is met again, in its turn, by the task.
        let Some(feed) = feed.ok().filter(|feed| feed.origin.member.is_none()) else {
            portions.push(Portion { feeds: at..usize::MAX, ..Portion::default() });
            break;
        };
        let files = vec![look_at(feed.origin.file)?];
        let length = files[0].1;
        let weight = match feed.bytes {
            Bytes::File(file, start) if length as usize > size && (feed.format == Format::Text || may_guess(at)) => {
                let mut start = start;
                while start < length as usize {
                    let end = scan::guess_boundary(&file, feed.format, start + size)?.min(length as usize);
                    let is_guess = feed.format == Format::Bson && end < length as usize;
                    let range = Some((start..end, if is_guess { Guess::Likely } else { Guess::Certain }));
                    portions.push(Portion { feeds: at..at + 1, range, files: files.clone(), ..Portion::default() });
                    start = end;
                }
                room = 0;
                continue;
            }
            Bytes::File(..) => length as usize,
            Bytes::Stream(_) => length as usize * EXPANSION,
        };
        match portions.last_mut().filter(|_| weight < room) {
            Some(last) => {
                last.feeds.end += 1;
                last.files.extend(files);
            }
            None => {
                portions.push(Portion { feeds: at..at + 1, files, ..Portion::default() });
                room = size;
            }
        }
        room = room.saturating_sub(weight);
    }
    if portions.is_empty() {
        portions.push(Portion::default());
    }
    Ok(portions)
}

/// As [`divide`], if every file has an index that helps.
pub fn divide_by_index(
    collection: &Collection,
    reading: &Reading,
    size: usize,
    env: Env,
) -> Result<Option<Vec<Portion>>> {
    let sieve = reading.sieve();
    let select = |lot: Lot| lot.home().and_then(|home| Some((scan::select(&home, &sieve, reading, env)?, home)));
    let Some(selected) = collection.lots().map(select).collect::<Option<Vec<_>>>() else { return Ok(None) };
    let (mut portions, mut last, mut taken) = (Vec::new(), Portion::default(), 0);
    for (lot, (mut selection, home)) in selected.into_iter().enumerate() {
        reading.count_blocks(&selection, env);
        let file = look_at(home.origin.file)?;
        for block in std::mem::take(&mut selection.blocks) {
            if taken >= size {
                portions.push(std::mem::take(&mut last));
                taken = 0;
            }
            taken += block.size;
            match last.selections.last_mut() {
                Some((number, own)) if *number == lot => own.blocks.push(block),
                _ => {
                    last.selections.push((lot, Selection { blocks: vec![block], ..selection.clone() }));
                    last.files.push(file.clone());
                }
            }
        }
    }
    portions.push(last);
    Ok(Some(portions))
}

fn look_at(name: String) -> Result<(String, u64, u64)> {
    let look = |file: File| file.metadata().and_then(|it| Ok((it.len(), scan::fingerprint(&file, it.len())?)));
    let (length, fingerprint) = File::open(&name).and_then(look).with_context(|| format!("cannot read {name}"))?;
    Ok((name, length, fingerprint))
}

impl Portion {
    /// Makes sure that this machine sees the files that the coordinator divided, which may have grown since.
    pub fn check(&self) -> Result<()> {
        for (name, size, fingerprint) in &self.files {
            let file = File::open(name).context(name.clone())?;
            let found = file.metadata()?.len();
            ensure!(found >= *size, "{name} has {found} bytes there, but had {size} when the job began");
            let is_same = scan::fingerprint(&file, *size)? == *fingerprint;
            ensure!(is_same, "{name} has other bytes there than it had when the job began");
        }
        Ok(())
    }

    pub fn stream<'p>(&'p self, collection: &'p Collection, reading: &'p Reading, env: Env<'p>) -> Result<Stream<'p>> {
        if !self.selections.is_empty() {
            let lots = Vec::from_iter(collection.lots());
            let homes = self.selections.iter().zip(&self.files).map(|((lot, _), (name, ..))| {
                lots.get(*lot).and_then(|lot| lot.home()).filter(|home| home.origin.file == *name).context(OTHER_FILES)
            });
            let selected = homes.collect::<Result<Vec<_>>>()?.into_iter().zip(&self.selections);
            let stream = move |(home, (_, selection)): (_, &(_, Selection))| {
                scan::stream_selection(&home, selection.clone(), reading, env).0
            };
            return Ok(Stream::new(selected.flat_map(stream)));
        }
        let mut names = self.files.iter().map(|(name, ..)| name);
        let mut feeds = collection.feeds().take(self.feeds.end).skip(self.feeds.start).map(move |feed| {
            let (feed, name) = (feed?, names.next());
            ensure!(name.is_none_or(|name| *name == feed.origin.file), OTHER_FILES);
            Ok(feed)
        });
        let Some((range, _)) = &self.range else { return Ok(scan::stream_feeds(feeds, reading, env)) };
        let Some(Feed { origin, format, bytes: Bytes::File(file, _) }) = feeds.next().transpose()? else {
            bail!(OTHER_FILES);
        };
        Ok(scan::stream_until(Feed { origin, format, bytes: Bytes::File(file, range.start) }, range.end, reading, env))
    }

    /// The number of its feed, if the lengths of its documents lead past the end of its range.
    pub fn misguessed(&self) -> Option<usize> {
        let (range, _) = self.range.as_ref().filter(|(_, guess)| *guess == Guess::Likely)?;
        let (file, mut at, mut head) = (File::open(&self.files[0].0).ok()?, range.start, [0; 4]);
        while at < range.end {
            file.read_exact_at(&mut head, at as u64).ok()?;
            at += bson::length(&head).filter(|size| (bson::EMPTY.len()..=MAX_SIZE).contains(size))?;
        }
        (at > range.end).then_some(self.feeds.start)
    }
}
