//! Dividing the input among the tasks of the first phase.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::exec::{Env, Stream};
use crate::input::{Bytes, Collection, Feed, Format};
use crate::scan::{self, Reading};
use crate::value::{MAX_SIZE, bson};

/// About how much larger a compressed file is once unpacked.
const EXPANSION: usize = 5;

/// What one task reads: some of a collection's feeds, or a range of one.
#[derive(Serialize, Deserialize)]
pub struct Portion {
    feeds: Range<usize>,
    range: Option<(Range<usize>, Guess)>,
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
            portions.push(Portion { feeds: at..usize::MAX, range: None, files: Vec::new() });
            break;
        };
        let name = feed.origin.file;
        let look = |file: File| file.metadata().and_then(|it| Ok((it.len(), scan::fingerprint(&file, it.len())?)));
        let (length, fingerprint) = File::open(&name).and_then(look).with_context(|| format!("cannot read {name}"))?;
        let files = vec![(name, length, fingerprint)];
        let weight = match feed.bytes {
            Bytes::File(file, start) if length as usize > size && (feed.format == Format::Text || may_guess(at)) => {
                let mut start = start;
                while start < length as usize {
                    let end = scan::guess_boundary(&file, feed.format, start + size)?.min(length as usize);
                    let is_guess = feed.format == Format::Bson && end < length as usize;
                    let range = Some((start..end, if is_guess { Guess::Likely } else { Guess::Certain }));
                    portions.push(Portion { feeds: at..at + 1, range, files: files.clone() });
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
                portions.push(Portion { feeds: at..at + 1, range: None, files });
                room = size;
            }
        }
        room = room.saturating_sub(weight);
    }
    if portions.is_empty() {
        portions.push(Portion { feeds: 0..0, range: None, files: Vec::new() });
    }
    Ok(portions)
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
        let mut names = self.files.iter().map(|(name, ..)| name);
        let mut feeds = collection.feeds().take(self.feeds.end).skip(self.feeds.start).map(move |feed| {
            let (feed, name) = (feed?, names.next());
            ensure!(name.is_none_or(|name| *name == feed.origin.file), "an executor sees other files in the input");
            Ok(feed)
        });
        let Some((range, _)) = &self.range else { return Ok(scan::stream_feeds(feeds, reading, env)) };
        let Some(Feed { origin, format, bytes: Bytes::File(file, _) }) = feeds.next().transpose()? else {
            bail!("an executor sees other files in the input");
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
