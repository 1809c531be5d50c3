//! The merging half of a group: all its partitions, folded by whichever threads are free.

use std::borrow::BorrowMut;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use rayon::prelude::*;

use super::condense::Partitions;
use super::partition::Partition;
use super::{Group, Order};
use crate::base::lock;
use crate::exec::{Env, Records, Sorted, Sorter, Stream};
use crate::value::{Arena, Document, Row, bson};

/// How much may wait for a partition. The larger its table, the more records it takes to pay for fetching that.
const LEAST_FOLD: usize = 16 << 10;
const MOST_FOLD: usize = 256 << 10;

/// The state of a group so far.
pub struct Groups<'p> {
    group: &'p Group,
    env: Env<'p>,
    shares: Vec<Share<'p>>,
}

struct Share<'p> {
    inbox: Mutex<Inbox>,
    /// Made when its first records are folded.
    partition: Mutex<Option<Partition<'p>>>,
}

#[derive(Default)]
struct Inbox {
    blocks: Vec<Records>,
    size: usize,
    /// The size of the partition's table after the last fold.
    table_size: usize,
}

impl<'p> Groups<'p> {
    pub fn new(group: &'p Group, env: Env<'p>) -> Self {
        let is_small = group.id.constant().is_some() || env.is_nested;
        let count = if is_small { 1 } else { (2 * env.threads).next_power_of_two().clamp(64, 256) };
        let shares = (0..count).map(|_| Share { inbox: Mutex::default(), partition: Mutex::default() }).collect();
        Self { group, env, shares }
    }

    /// A record per group so far, of its first position and its result. More can be added afterwards.
    pub fn results(&mut self) -> Result<Sorted> {
        sort(self.shares.iter_mut().collect(), self.group, self.env)
    }

    pub fn into_stream(self) -> Result<Stream<'p>> {
        let Self { group, env, mut shares } = self;
        shares.retain(|share| lock(&share.inbox).size > 0 || lock(&share.partition).is_some());
        if group.order == Order::AsGiven {
            return Ok(sort(shares, group, env)?.into_documents(env));
        }
        // The few groups of a run that has needed no threads are one task.
        let count = if env.runtime.has_threads() { 1 } else { shares.len() };
        let mut shares = shares.into_iter();
        let batches = std::iter::from_fn(move || {
            Some(Vec::from_iter(shares.by_ref().take(count))).filter(|batch| !batch.is_empty())
        });
        Ok(Stream::each(env, batches, move |batch, emit| {
            let mut take = |document: Document, arena: &Arena, first: u64| {
                emit(&Row { position: first.try_into().ok(), ..Row::new(document, arena, env.bindings) })
            };
            batch.into_iter().try_for_each(|mut share| share.finish(group, env, &mut take))
        }))
    }
}

impl Partitions for Groups<'_> {
    fn count(&self) -> usize {
        self.shares.len()
    }

    fn deliver(&self, partition: usize, block: Records) -> Result<()> {
        let mut inbox = lock(&self.shares[partition].inbox);
        inbox.size += block.bytes.capacity();
        inbox.blocks.push(block);
        Ok(())
    }

    fn tidy(&self) -> Result<()> {
        let most = self.env.runtime.task_limit();
        for Share { inbox, partition } in &self.shares {
            let (size, table_size) = {
                let inbox = lock(inbox);
                (inbox.size, inbox.table_size)
            };
            // Waiting for a partition that lags keeps its inbox from growing without bound.
            let partition = match size {
                _ if size <= table_size.clamp(LEAST_FOLD, MOST_FOLD).min(most / 16) => None,
                _ if size <= most => partition.try_lock().ok(),
                _ => Some(lock(partition)),
            };
            partition.map_or(Ok(()), |mut partition| fold(inbox, &mut partition, self.group, self.env))?;
        }
        Ok(())
    }
}

fn fold<'p>(inbox: &Mutex<Inbox>, partition: &mut Option<Partition<'p>>, group: &'p Group, env: Env<'p>) -> Result<()> {
    let blocks = std::mem::take(&mut *lock(inbox)).blocks;
    for block in blocks {
        partition.get_or_insert_with(|| Partition::new(group, 0, env)).take(block)?;
    }
    lock(inbox).table_size = partition.as_ref().map_or(0, Partition::size);
    Ok(())
}

impl<'p> Share<'p> {
    fn finish(
        &mut self,
        group: &'p Group,
        env: Env<'p>,
        take: &mut dyn FnMut(Document, &Arena, u64) -> Result<()>,
    ) -> Result<()> {
        let partition = self.partition.get_mut().unwrap_or_else(PoisonError::into_inner);
        fold(&self.inbox, partition, group, env)?;
        partition.as_mut().map_or(Ok(()), |partition| partition.finish(take))
    }
}

/// Shares that are given for good are freed one by one, as their results are written.
fn sort<'p>(shares: Vec<impl BorrowMut<Share<'p>> + Send>, group: &'p Group, env: Env<'p>) -> Result<Sorted> {
    let sorter = Sorter::new(env);
    let finish = |share: &mut Share<'p>| {
        let mut block = Records::default();
        share.finish(group, env, &mut |document, _, position| {
            block.push(position, |_| (), |out| bson::write_document(document, out))?;
            if block.bytes.len() > env.runtime.task_size() { sorter.add(std::mem::take(&mut block)) } else { Ok(()) }
        })?;
        sorter.add(block)
    };
    let has_spilled = |share: &Share| lock(&share.partition).as_ref().is_some_and(Partition::has_spilled);
    let (spilled, in_memory): (Vec<_>, _) = shares.into_iter().partition(|share| has_spilled(share.borrow()));
    for shares in [in_memory, spilled] {
        let outcomes: Vec<_> = match env.threads.min(shares.len()) {
            threads if threads < 2 || !env.runtime.has_threads() => {
                shares.into_iter().map(|mut share| finish(share.borrow_mut())).collect()
            }
            _ => shares.into_par_iter().with_max_len(1).map(|mut share| finish(share.borrow_mut())).collect(),
        };
        outcomes.into_iter().collect::<Result<()>>()?;
    }
    sorter.finish()
}
