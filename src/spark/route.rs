//! Deciding which share of a shuffle each record belongs to.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh64::xxh64;

use super::phase::Exchange;
use super::wire::Report;
use crate::exec::Record;

/// A task gives between half this many samples and this many.
const MOST_SAMPLES: usize = 128;

/// Any bytes will do to divide ranges, so the start of a long key does.
const LONGEST_SAMPLE: usize = 256;

/// How much a router holds, for all shares together, and for one.
const MOST_HELD: usize = 64 << 20;
pub const BLOCK_SIZE: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
pub enum Route {
    Hash {
        shares: usize,
    },
    /// Each share but the first begins at one of the bounds, which are in hex.
    Ranges {
        bounds: Vec<String>,
        keeps_keys_whole: bool,
    },
}

impl Route {
    /// A route to at most `shares` shares of about the same size.
    pub fn new(exchange: Exchange, reports: &[Report], shares: usize) -> Self {
        if exchange == Exchange::Groups {
            return Self::Hash { shares };
        }
        let weighed = reports.iter().flat_map(|Report { samples, size, .. }| {
            samples.iter().map(move |sample| (sample, size / samples.len() as u64))
        });
        let mut samples: Vec<_> = weighed.collect();
        samples.sort_unstable();
        let share = samples.iter().map(|(_, weight)| weight).sum::<u64>() / shares as u64 + 1;
        let (mut bounds, mut before) = (Vec::new(), 0);
        for (sample, weight) in samples {
            if before / share > bounds.len() as u64 {
                bounds.push(sample.clone());
            }
            before += weight;
        }
        bounds.dedup();
        Self::Ranges { bounds, keeps_keys_whole: exchange == Exchange::Window }
    }

    pub fn shares(&self) -> usize {
        match self {
            Self::Hash { shares } => *shares,
            Self::Ranges { bounds, .. } => bounds.len() + 1,
        }
    }

    /// Sends the records of `blocks` on in blocks of one share each, keeping their order.
    pub fn split(
        &self,
        blocks: impl Iterator<Item = Result<Vec<u8>>>,
        mut send: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let bounds = match self {
            Self::Hash { .. } => Vec::new(),
            Self::Ranges { bounds, .. } => bounds.iter().map(hex::decode).collect::<Result<_, _>>()?,
        };
        let share_of = |record: Record| match self {
            // A hash of its own, so that the keys of a share still spread over a table.
            Self::Hash { shares } => (xxh64(record.key(), 0) % *shares as u64) as usize,
            Self::Ranges { keeps_keys_whole, .. } => {
                let key = if *keeps_keys_whole { record.key() } else { record.order };
                bounds.partition_point(|bound| **bound <= *key)
            }
        };
        let (mut held, most) = (vec![Vec::new(); self.shares()], BLOCK_SIZE.min(MOST_HELD / self.shares()));
        for block in blocks {
            for record in Record::all_in(&block?) {
                let share = share_of(record);
                held[share].extend_from_slice(record.bytes);
                if held[share].len() >= most {
                    send(share, &std::mem::take(&mut held[share]))?;
                }
            }
        }
        held.iter().enumerate().filter(|(_, block)| !block.is_empty()).try_for_each(|(at, block)| send(at, block))
    }
}

/// Takes a record every so many bytes, and doubles the distance whenever it has enough.
#[derive(Default)]
pub struct Sampler {
    samples: Vec<String>,
    doublings: u32,
    /// The bytes since the last sample.
    since: usize,
}

impl Sampler {
    pub fn see(&mut self, record: Record) {
        self.since += record.bytes.len();
        while self.since >= 16 << self.doublings {
            self.since -= 16 << self.doublings;
            self.samples.push(hex::encode(&record.order[..record.order.len().min(LONGEST_SAMPLE)]));
            if self.samples.len() == MOST_SAMPLES {
                self.samples = self.samples.drain(..).step_by(2).collect();
                self.doublings += 1;
            }
        }
    }

    pub fn into_samples(self) -> Vec<String> {
        self.samples
    }
}
