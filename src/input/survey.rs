//! Reading every collection of the inputs, each container in one pass.

use std::collections::HashMap;
use std::io::{self, Read};
use std::sync::{Arc, mpsc};

use anyhow::{Result, ensure};

use super::collection::feeds;
use super::dump::{Data, Form, Member, Stored};
use super::{Bytes, Catalog, Feed};
use crate::error::{Mark, message};

/// Some of the stored documents of one collection.
pub struct Piece {
    pub feed: Result<Feed>,
    /// In a tar file, the metadata that would tell may be yet to come.
    pub may_be_buckets: bool,
}

/// What was found in one input.
pub struct Survey<T> {
    pub file: String,
    pub collections: Vec<(Arc<Stored>, T)>,
    /// The faults that belong to no one collection.
    pub damage: Vec<String>,
}

impl Catalog {
    /// Passes every piece of the collections that fit `-d` and `-c` to `read`, with that collection's own tally.
    pub fn survey<T: Default>(&self, mut read: impl FnMut(&mut T, Piece)) -> Result<Vec<Survey<T>>> {
        let (wanted, skips_invalid) = (self.wanted(), self.runtime.options.skip_invalid);
        let mut surveys = Vec::new();
        for input in &self.inputs {
            let mut passed = HashMap::new();
            let mut passing = |file: &Member| {
                let (mut tally, (in_use, released)) = (T::default(), mpsc::channel());
                let feed = Stored::of_file(file.clone()).feed(skips_invalid).map(|feed| match feed.bytes {
                    Bytes::Stream(inner) => {
                        Feed { bytes: Bytes::Stream(Box::new(Lent { inner, _in_use: in_use })), ..feed }
                    }
                    Bytes::File(..) => feed,
                });
                read(&mut tally, Piece { feed, may_be_buckets: true });
                // After an error the scanner's thread may still hold the stream that the listing goes on with.
                let _ = released.recv();
                passed.insert(file.inner.clone(), tally);
            };
            let opened = input.dump(self.runtime, Some(&mut passing)).and_then(|dump| {
                ensure!(dump.form != Form::Nothing, "{} is empty; did the dump fail?", dump.label);
                Ok(dump)
            });
            let dump = match opened {
                Ok(dump) => dump,
                Err(error) => {
                    surveys.push(Survey {
                        file: String::new(),
                        collections: Vec::new(),
                        damage: vec![message(&error)],
                    });
                    continue;
                }
            };
            let found =
                if dump.form == Form::Loose { dump.collections.iter().collect() } else { dump.matching(wanted) };
            if found.is_empty() && dump.damage.is_none() && (wanted.db.is_some() || wanted.name.is_some()) {
                return Err(dump.lacks(wanted)).usage();
            }
            let mut damage = Vec::from_iter(dump.damage.iter().map(|damage| format!("{}: {damage}", dump.label)));
            let (mut collections, mut unread) = (Vec::new(), Vec::new());
            for stored in found.into_iter().cloned() {
                match &stored.data {
                    Data::File(file) if let Some(tally) = passed.remove(&file.inner) => {
                        collections.push((stored, tally))
                    }
                    Data::None if stored.is_view().unwrap_or(true) => collections.push((stored, T::default())),
                    _ => unread.push(stored),
                }
            }
            let mut tallies: Vec<_> = unread.iter().map(|_| T::default()).collect();
            for (place, feed) in feeds(&unread, skips_invalid, true) {
                match place {
                    Some(place) => {
                        let may_be_buckets = unread[place].series().is_ok_and(|series| !series.is_missing());
                        read(&mut tallies[place], Piece { feed, may_be_buckets });
                    }
                    None => damage.extend(feed.err().as_ref().map(message)),
                }
            }
            collections.extend(unread.into_iter().zip(tallies));
            collections.sort_by(|(a, _), (b, _)| (&a.db, &a.name).cmp(&(&b.db, &b.name)));
            surveys.push(Survey { file: dump.label.clone(), collections, damage });
        }
        Ok(surveys)
    }
}

/// A reader whose end can be waited for.
struct Lent {
    inner: Box<dyn Read + Send>,
    _in_use: mpsc::Sender<()>,
}

impl Read for Lent {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.inner.read(out)
    }
}
