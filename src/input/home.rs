//! The regular files in which documents lie with nothing around them but an archive. Only those can have an index.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::bytes::Source;
use super::dump::{Data, Member, Promise, Stored};
use super::{Catalog, Origin};
use crate::base::error::Mark;

/// What the name of an index ends in. Nothing with such a name is taken for data.
pub const INDEX_ENDING: &str = ".dqi";

/// A file, as the place of some or all of one collection.
pub struct Home {
    pub path: PathBuf,
    /// The collection's database and name if the file is an archive, and else empty.
    pub names: (String, String),
    pub origin: Origin,
    pub stored: Arc<Stored>,
}

impl Home {
    /// `file` is one of the files of `stored`, or none if that is in an archive.
    pub(super) fn of(stored: &Arc<Stored>, file: Option<&Member>) -> Option<Self> {
        let (file, names, member) = match &stored.data {
            Data::Archive(archive, _) => {
                (&archive.whole, (stored.db.clone().unwrap_or_default(), stored.name.clone()), Some(stored.namespace()))
            }
            _ => (file?, Default::default(), None),
        };
        let Member { source: Source::Path(path), inner: None, promise: Promise::None, .. } = file else { return None };
        let origin = Origin { member, ..stored.origin(file) };
        Some(Self { path: path.clone(), names, origin, stored: Arc::clone(stored) })
    }

    /// Those of all the documents of `stored`, if all have one.
    pub fn all_of(stored: &Arc<Stored>) -> Option<Vec<Self>> {
        match stored.files() {
            [] => Some(vec![Self::of(stored, None)?]),
            files => files.iter().map(|file| Self::of(stored, Some(file))).collect(),
        }
    }

    pub fn is_archive(&self) -> bool {
        self.origin.member.is_some()
    }

    /// For a file that is no archive, its documents as they are read without an index.
    pub fn feed(&self) -> Option<Result<super::Feed>> {
        let is_it = |file: &&Member| matches!(&file.source, Source::Path(path) if *path == self.path);
        self.stored.files().iter().find(is_it).map(|file| self.stored.feed(file, false))
    }
}

impl Catalog {
    /// The files with the collections that fit `-d` and `-c`, each as the homes of all the collections in it. Where
    /// documents lie in any other way, that place is given instead.
    pub fn homes(&'static self) -> Result<Vec<Result<Vec<Home>, String>>> {
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        for input in &self.inputs {
            let dump = self.sound(input)?;
            let wanted = self.surveyed(dump);
            if wanted.is_empty() {
                return Err(dump.lacks(self.wanted())).usage();
            }
            for stored in wanted {
                let files = match &stored.data {
                    Data::None => continue,
                    Data::Archive(archive, _) if !seen.insert(archive.whole.label()) => continue,
                    Data::Archive(archive, _) => {
                        let is_in = |other: &&Arc<Stored>| matches!(&other.data, Data::Archive(it, _) if Arc::ptr_eq(it, archive));
                        let all = dump.collections.iter().filter(is_in).map(|other| Home::of(other, None));
                        all.collect::<Option<_>>().map(|all| vec![all])
                    }
                    Data::Files(_) => Home::all_of(&stored).map(|all| all.into_iter().map(|home| vec![home]).collect()),
                };
                match files {
                    Some(files) => found.extend(files.into_iter().map(Ok)),
                    None => found.push(Err(stored.place())),
                }
            }
        }
        Ok(found)
    }
}
