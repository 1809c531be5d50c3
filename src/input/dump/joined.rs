//! Unpacking a compressed archive once for all the sides of a join, into a copy of each.
//!
//! Copies are kept only from a pass that found nothing amiss. Whoever has none reads the archive, and meets any
//! damage, or any archive that follows, as if nothing had been tried.

use std::fs::File;
use std::io::Read;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::anyhow;

use super::Stored;
use super::archive::Archive;
use crate::base::lock;
use crate::input::Bytes;
use crate::input::bytes::spare::{self, Copy};

#[derive(Default)]
pub struct Joined {
    /// A collection for each reader that is expected.
    expected: Mutex<Vec<Arc<Stored>>>,
    copies: OnceLock<Vec<(Arc<Stored>, Copy)>>,
}

impl Joined {
    pub fn expect(&self, stored: &Arc<Stored>) {
        lock(&self.expected).push(Arc::clone(stored));
    }

    /// The documents of `stored`, if they have been copied or it pays to do that now.
    pub fn copy_of(&self, stored: &Arc<Stored>, archive: &Arc<Archive>) -> Option<File> {
        let mut expected = lock(&self.expected).clone();
        // The first is the main collection, whose reader may want only its start and should not wait long for that.
        let is_small = || archive.whole.length().is_some_and(|length| length < spare::disk() / 4);
        let pays = || expected.len() > 1 && (expected[1..].iter().any(|side| Arc::ptr_eq(side, stored)) || is_small());
        if !archive.whole.is_compressed || self.copies.get().is_none() && !pays() {
            return None;
        }
        expected.sort_by_key(Arc::as_ptr);
        expected.dedup_by(|a, b| Arc::ptr_eq(a, b));
        let copies = self.copies.get_or_init(|| {
            let mut copies = Vec::new();
            if fill(&mut copies, expected, archive).is_none() {
                copies.drain(..).for_each(|(_, copy)| copy.discard());
            }
            copies
        });
        copies.iter().find(|(own, _)| Arc::ptr_eq(own, stored))?.1.file.try_clone().ok()
    }
}

/// Whenever the room runs out, the largest copy is given up.
fn fill(copies: &mut Vec<(Arc<Stored>, Copy)>, wanted: Vec<Arc<Stored>>, archive: &Arc<Archive>) -> Option<()> {
    for stored in &wanted {
        copies.push((Arc::clone(stored), Copy::new()?));
    }
    let refuse = Box::new(|_| Err(anyhow!("another archive follows")));
    for (stored, feed) in archive.pass(wanted, Some(refuse), false) {
        let (stored, Bytes::Stream(mut run)) = (stored?, feed.ok()?.bytes) else { return None };
        while let Some((_, copy)) = copies.iter_mut().find(|(own, _)| Arc::ptr_eq(own, &stored)) {
            let mut fitting = run.by_ref().take(spare::disk());
            copy.append(&mut fitting).ok()?;
            if fitting.limit() > 0 {
                break;
            }
            let largest = (0..copies.len()).max_by_key(|at| copies[*at].1.size)?;
            copies.swap_remove(largest).1.discard();
        }
        copies.first()?;
    }
    Some(())
}
