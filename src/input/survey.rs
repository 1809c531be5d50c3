//! Reading every collection of the inputs, each container in one pass.

use std::collections::HashMap;
use std::io::{self, Read};
use std::sync::{Arc, mpsc};

use anyhow::{Result, ensure};

use super::bytes::Source;
use super::catalog::Input;
use super::collection::feeds;
use super::dump::archive::Consequence;
use super::dump::{Data, Dump, Form, Member, Promise, Stored};
use super::{Bytes, Catalog, Feed, Home};
use crate::base::error::{Mark, message};

/// Some of the stored documents of one collection.
pub struct Piece {
    pub feed: Result<Feed>,
    /// None in a tar file, while the metadata that would tell may be yet to come.
    pub stored: Option<Arc<Stored>>,
}

/// What was found in one input.
pub struct Survey<T> {
    pub file: String,
    /// Each with what was made of its pieces.
    pub collections: Vec<(Arc<Stored>, Vec<T>)>,
    /// The damage that belongs to no one collection.
    pub damage: Vec<String>,
    /// What makes it a bad backup, though its collections can be read.
    pub faults: Vec<String>,
    /// Each file that was passed over, and why.
    pub strays: Vec<String>,
}

impl Piece {
    /// Whether it is an error that only follows from damage in another place.
    pub fn is_consequence(&self) -> bool {
        self.feed.as_ref().is_err_and(|error| error.is::<Consequence>())
    }
}

impl Catalog {
    /// Passes every piece of the collections that fit `-d` and `-c` to `read`. If the pieces of one were passed before it
    /// was known, and it `is_worth_rereading`, they are passed again where the input allows. What is `known` of a
    /// collection from all its files spares reading it.
    pub fn survey<T>(
        &self,
        mut read: impl FnMut(Piece) -> T,
        is_worth_rereading: impl Fn(&Stored) -> bool,
        known: impl Fn(&Home) -> Option<T>,
    ) -> Result<Vec<Survey<T>>> {
        self.inputs.iter().map(|input| self.survey_one(input, &mut read, &is_worth_rereading, &known)).collect()
    }

    fn survey_one<T>(
        &self,
        input: &Input,
        read: &mut impl FnMut(Piece) -> T,
        is_worth_rereading: impl Fn(&Stored) -> bool,
        known: impl Fn(&Home) -> Option<T>,
    ) -> Result<Survey<T>> {
        let mut passed = HashMap::new();
        let mut passing = |file: &Member| _ = passed.insert(file.label(), self.read_in_passing(file, &mut *read));
        let opened = input.dump(self.runtime, Some(&mut passing)).and_then(|dump| {
            ensure!(dump.form != Form::Nothing, "{} is empty; did the dump fail?", dump.label);
            Ok(dump.clone())
        });
        let mut dump = opened.unwrap_or_else(|error| Dump::damaged(message(&error)));

        // What passed may since have been replaced by a file that was kept, or have been promised a checksum.
        let is_as_passed = |file: &Member| matches!((&file.source, &file.promise), (Source::Member(_), Promise::None));
        let (mut tallies, mut unread) = (HashMap::<_, Vec<T>>::new(), Vec::new());
        for stored in self.surveyed(&dump) {
            let take = |file: &Member| is_as_passed(file).then(|| passed.remove(&file.label())).flatten();
            let seen: Vec<_> = stored.files().iter().map(take).collect();
            if seen.iter().any(Option::is_some) && (input.is_live() || !is_worth_rereading(&stored)) {
                let piece =
                    |file| Piece { feed: stored.feed(file, self.skips_invalid()), stored: Some(stored.clone()) };
                let all =
                    seen.into_iter().zip(stored.files()).map(|(seen, file)| seen.unwrap_or_else(|| read(piece(file))));
                tallies.insert(Arc::as_ptr(&stored), all.collect());
            } else if let Some(all) = Home::all_of(&stored).and_then(|homes| homes.iter().map(&known).collect()) {
                tallies.insert(Arc::as_ptr(&stored), all);
            } else if !matches!(stored.data, Data::None) || !stored.is_view().unwrap_or(true) {
                unread.push(stored);
            }
        }

        let mut sequels = Vec::new();
        let choose = |sequel: Dump| {
            let found = self.surveyed(&sequel);
            sequels.push(sequel);
            Ok(found)
        };
        let pieces: Box<dyn Iterator<Item = _>> = match &dump.open_archive {
            // An archive of which anything is known is sound, and no other follows it.
            Some(archive) if tallies.is_empty() => archive.runs(unread, Some(Box::new(choose)), true),
            _ => feeds(&unread, |_| None, self.skips_invalid(), true),
        };
        for (stored, feed) in pieces {
            match stored.as_ref().map(Arc::as_ptr) {
                Some(key) => tallies.entry(key).or_default().push(read(Piece { feed, stored })),
                None => dump.damage.extend(feed.err().as_ref().map(message)),
            }
        }
        sequels.into_iter().for_each(|sequel| dump.absorb(sequel));
        self.conclude(dump, |stored| tallies.remove(&Arc::as_ptr(stored)).unwrap_or_default())
    }

    fn skips_invalid(&self) -> bool {
        self.runtime.options.skip_invalid
    }

    pub(super) fn surveyed(&self, dump: &Dump) -> Vec<Arc<Stored>> {
        let wanted = self.wanted();
        let found = if dump.form == Form::Loose { dump.collections.iter().collect() } else { dump.matching(wanted) };
        found.into_iter().filter(|stored| !stored.is_note || wanted.name == Some(&stored.name)).cloned().collect()
    }

    fn read_in_passing<T>(&self, file: &Member, read: impl FnOnce(Piece) -> T) -> T {
        let (in_use, released) = mpsc::channel();
        let feed = Stored::of_file(file.clone()).feed(file, self.skips_invalid()).map(|feed| match feed.bytes {
            Bytes::Stream(inner) => Feed { bytes: Bytes::Stream(Box::new(Lent { inner, _in_use: in_use })), ..feed },
            Bytes::File(..) => feed,
        });
        let tally = read(Piece { feed, stored: None });
        // After an error the scanner's thread may still hold the stream that the listing goes on with.
        let _ = released.recv();
        tally
    }

    fn conclude<T>(&self, dump: Dump, mut tallies: impl FnMut(&Arc<Stored>) -> Vec<T>) -> Result<Survey<T>> {
        let (wanted, mut found) = (self.wanted(), self.surveyed(&dump));
        if found.is_empty() && dump.damage.is_empty() && (wanted.db.is_some() || wanted.name.is_some()) {
            return Err(dump.lacks(wanted)).usage();
        }
        found.sort_by(|a, b| (&a.db, &a.name).cmp(&(&b.db, &b.name)));
        let Dump { label, form, collections, damage, mut faults, mut strays, .. } = dump;
        // A dump of a server with no data still has the server's version.
        if form == Form::Databases
            && damage.is_empty()
            && collections.iter().all(|stored| stored.name == "system.version")
        {
            faults.insert(
                0,
                format!("{label} holds no collections, so it restores nothing; was the database named rightly?"),
            );
        }
        let notes = collections.iter().filter(|stored| stored.is_note);
        strays.extend(notes.map(|note| format!("{} is a note on the backup", note.place())));
        let collections =
            found.into_iter().map(|stored| (tallies(&stored), stored)).map(|(tallies, stored)| (stored, tallies));
        Ok(Survey { file: label, collections: collections.collect(), damage, faults, strays })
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
