//! `--skip-invalid` for damage around the documents: what precedes a cut or a bad checksum is kept, and it is reported.

use std::io::{self, Read};

use anyhow::Result;

use super::{Bytes, Feed};
use crate::base::error::{message, print_nothing};
use crate::exec::{Runtime, Stats};

/// Marks an error as damage to an archive, past which there may be other inputs to read.
#[derive(Debug)]
pub struct Broken;
print_nothing!(Broken);

#[derive(Clone, Copy)]
pub struct Salvage(&'static Stats);

impl Salvage {
    /// None unless damage is to be skipped.
    pub fn of(runtime: &'static Runtime) -> Option<Self> {
        runtime.options.skip_invalid.then_some(Self(&runtime.stats))
    }

    pub fn note(self, damage: String) {
        self.0.documents_skipped.add(1);
        self.0.name_skipped([damage]);
    }

    /// The same feed, but one that ends where it would have failed.
    pub fn feed(self, feed: Result<Feed>) -> Option<Result<Feed>> {
        match feed {
            Ok(Feed { origin, format, bytes: Bytes::Stream(inner) }) => {
                let reader = UpToDamage { inner: Some(inner), name: origin.name(), salvage: self };
                Some(Ok(Feed { origin, format, bytes: Bytes::Stream(Box::new(reader)) }))
            }
            Err(error) if error.is::<Broken>() && !error.downcast_ref().is_some_and(is_the_systems) => {
                self.note(message(&error));
                None
            }
            feed => Some(feed),
        }
    }
}

/// A failing disk is no fault of the data.
fn is_the_systems(error: &io::Error) -> bool {
    error.raw_os_error().is_some()
}

struct UpToDamage {
    inner: Option<Box<dyn Read + Send>>,
    name: String,
    salvage: Salvage,
}

impl Read for UpToDamage {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self.inner.as_mut().map_or(Ok(0), |inner| inner.read(out)) {
            Err(error) if !is_the_systems(&error) => {
                self.salvage.note(format!("{}: {error}", self.name));
                self.inner = None;
                Ok(0)
            }
            outcome => outcome,
        }
    }
}
