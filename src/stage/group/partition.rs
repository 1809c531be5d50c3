//! The merging half of a group: partitions that fold in memory, or put their records on disk to fold later.

use anyhow::{Error, Result};
use rayon::prelude::*;

use super::Group;
use super::table::Table;
use crate::exec::{Env, Held, Record, Records, Sorter, Spool, Stream};
use crate::expr::Row;
use crate::value::{Arena, Document, bson, key};

/// How many ways, and how often, a spilled partition is split if it still does not fit.
const FAN_OUT: usize = 16;
const MAX_LEVEL: u32 = 4;

/// One of `count` partitions, by bits that neither the table nor another level uses.
#[inline(always)]
pub fn choose(hash: u64, level: u32, count: usize) -> usize {
    (hash >> (48 - 4 * level)) as usize & (count - 1)
}

pub struct Partition<'p> {
    group: &'p Group,
    env: Env<'p>,
    level: u32,
    table: Table<'p>,
    held: Held,
    /// Once it has spilled: the table's states, then every later record.
    spilled: Option<Spool>,
    /// Records that have not been taken yet.
    pub pending: Vec<Records>,
    /// The first fault in folding. It waits for the end, so that which is reported never depends on timing.
    fault: Option<Error>,
}

impl<'p> Partition<'p> {
    pub fn new(group: &'p Group, level: u32, env: Env<'p>) -> Self {
        let (table, held) = (Table::new(group, env.bindings), env.runtime.budget.hold(0));
        Self { group, env, level, table, held, spilled: None, pending: Vec::new(), fault: None }
    }

    pub fn take(&mut self, block: Records) -> Result<()> {
        if let Some(spool) = &mut self.spilled {
            return spool.push(block.bytes);
        }
        if self.fault.is_none() {
            self.fault = self.table.fold(&block.bytes).err();
        }
        self.held.set(self.table.size());
        let budget = &self.env.runtime.budget;
        // One group cannot be split, and its result has to be in memory in the end.
        let can_spill = self.table.len() > 1 && self.level < MAX_LEVEL && self.fault.is_none();
        let share = budget.for_stages() / if self.level == 0 { 512 } else { 4 * self.env.runtime.threads };
        if can_spill && budget.is_exceeded() && self.held.bytes() > share { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> Result<()> {
        let (mut spool, mut block) = (Spool::new(self.env.runtime), Records::default());
        spool.spill()?;
        self.table.save(|_, write| {
            write(&mut block)?;
            let is_full = block.bytes.len() > self.env.runtime.task_size();
            if is_full { spool.push(std::mem::take(&mut block).bytes) } else { Ok(()) }
        })?;
        spool.push(block.bytes)?;
        (self.table, self.spilled) = (Table::new(self.group, self.env.bindings), Some(spool));
        self.held.set(0);
        Ok(())
    }

    /// Gives the result of each group, with an arena for more, and its first position.
    fn finish(mut self, take: &mut dyn FnMut(Document, &Arena, u64) -> Result<()>) -> Result<()> {
        std::mem::take(&mut self.pending).into_iter().try_for_each(|block| self.take(block))?;
        self.fault.take().map_or(Ok(()), Err)?;
        let Some(spool) = self.spilled else { return self.table.finish(take) };
        let level = self.level + 1;
        let mut parts: Vec<_> =
            (0..FAN_OUT).map(|_| (Self::new(self.group, level, self.env), Records::default())).collect();
        let block_size = self.env.runtime.task_size() / 4;
        for at in 0..spool.block_count() {
            for record in Record::all_in(&spool.block(at)?) {
                let (part, block) = &mut parts[choose(key::hash(record.key()), level, FAN_OUT)];
                block.bytes.extend_from_slice(record.bytes);
                if block.bytes.len() > block_size {
                    part.take(std::mem::take(block))?;
                }
            }
        }
        drop(spool);
        // Those in memory go first, to make room for the others.
        parts.sort_by_key(|(part, _)| part.spilled.is_some());
        parts.into_iter().try_for_each(|(part, block)| Self { pending: vec![block], ..part }.finish(take))
    }
}

/// The results of all partitions.
pub fn finish<'p>(mut partitions: Vec<Partition<'p>>, group: &Group, env: Env<'p>) -> Result<Stream<'p>> {
    partitions.retain(|part| {
        !part.pending.is_empty() || part.table.len() > 0 || part.spilled.is_some() || part.fault.is_some()
    });
    if !group.keeps_order {
        return Ok(Stream::each(env, partitions.into_iter(), move |partition, emit| {
            partition.finish(&mut |document, arena, _| emit(&Row::new(document, arena, env.bindings)))
        }));
    }
    let sorter = Sorter::new(env);
    let finish = |partition: Partition| {
        let mut block = Records::default();
        partition.finish(&mut |document, _, position| {
            block.push(position, |_| (), |out| bson::write_document(document, out))?;
            if block.bytes.len() > env.runtime.task_size() { sorter.add(std::mem::take(&mut block)) } else { Ok(()) }
        })?;
        sorter.add(block)
    };
    let (spilled, in_memory): (Vec<_>, _) = partitions.into_iter().partition(|part| part.spilled.is_some());
    for partitions in [in_memory, spilled] {
        let outcomes: Vec<_> = match env.threads.min(partitions.len()) {
            ..=1 => partitions.into_iter().map(finish).collect(),
            _ => partitions.into_par_iter().with_max_len(1).map(finish).collect(),
        };
        outcomes.into_iter().collect::<Result<()>>()?;
    }
    Ok(sorter.finish()?.into_documents(env))
}
