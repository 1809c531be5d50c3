//! The two ends of an exchange: from documents to blocks of records, and back.
//!
//! A record's position is its task's number and its row's number in that task, so positions are in the global order
//! and the same on every attempt.

use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};

use super::phase::{Exchange, Phase};
use super::route::{BLOCK_SIZE, Sampler};
use crate::base::error::blame;
use crate::base::lock;
use crate::exec::{Env, ROW_BITS, Record, Records, Sorter, Stream, Task};
use crate::lang::plan::Step;
use crate::lang::stage::Distribution;
use crate::lang::stage::group::{Groups, Partitions};
use crate::value::{Arena, Document, Row, Variable, bson};

/// Blocks of records, in the order of their tasks.
pub trait Blocks: Iterator<Item = Result<Vec<u8>>> + Send {}
impl<T: Iterator<Item = Result<Vec<u8>>> + Send> Blocks for T {}

/// Gathers a task's records into blocks.
pub struct Outbox {
    block: Records,
    send: fn(&[u8]) -> Result<()>,
    pub size: u64,
    pub sampler: Sampler,
}

impl Outbox {
    pub fn new(send: fn(&[u8]) -> Result<()>) -> Self {
        Self { block: Records::default(), send, size: 0, sampler: Sampler::default() }
    }

    pub fn copy(&mut self, record: Record) -> Result<()> {
        self.block.bytes.extend_from_slice(record.bytes);
        self.flush_if_full()
    }

    fn flush_if_full(&mut self) -> Result<()> {
        if self.block.bytes.len() >= BLOCK_SIZE { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        if !self.block.bytes.is_empty() {
            self.block.iter().for_each(|record| self.sampler.see(record));
            self.size += self.block.bytes.len() as u64;
            (self.send)(&self.block.bytes)?;
            self.block.bytes.clear();
        }
        Ok(())
    }
}

/// States are routed once their volume is known, so here they are all one partition.
struct Unrouted<'o>(Mutex<&'o mut Outbox>);

impl Partitions for Unrouted<'_> {
    fn count(&self) -> usize {
        1
    }

    fn deliver(&self, _: usize, block: Records) -> Result<()> {
        let mut outbox = lock(&self.0);
        block.iter().try_for_each(|record| outbox.copy(record))
    }
}

impl Phase {
    /// Sends the documents of task number `task`.
    pub fn send<'p>(
        &self,
        steps: &'p [Step],
        input: Stream<'p>,
        task: usize,
        outbox: &mut Outbox,
        env: Env<'p>,
    ) -> Result<()> {
        let step = steps.get(self.steps.end);
        let label = step.map_or("", |step| step.label);

        let mut send_each = |input: Stream, write_key: &dyn Fn(&Row, &mut Vec<u8>) -> Result<()>| {
            let mut position = (task as u64) << ROW_BITS;
            input.for_each(&mut |row| {
                position += 1;
                let write_payload = |out: &mut Vec<u8>| {
                    bson::write_document(row.document, out);
                    if self.exchange != Exchange::Sort {
                        bson::write_tagged(row.bindings.get(Variable::SOURCE), out);
                    }
                };
                let pushed = outbox.block.push(position, |out| write_key(row, out), write_payload);
                pushed.map_err(|error| blame(error, label)).and_then(|()| outbox.flush_if_full())
            })
        };
        let Some(step) = step else { return send_each(input, &|_, _| Ok(())) };
        match step.stage.distribution() {
            Distribution::Groups(group) => {
                let env = Env { label, first_task: task as u64, ..env };
                let whole = Stream::once(env, |emit| input.for_each(emit));
                group.condense(whole, env, &Unrouted(Mutex::new(outbox)))
            }
            Distribution::Sorted { key, .. } if self.exchange == Exchange::Sort => {
                send_each(input, &|row, out| key.write(row.document, out))
            }
            Distribution::Sorted { limit, .. } => send_each(step.run(input, env)?.slice(0, limit, env), &|_, _| Ok(())),
            Distribution::Partitions(key) => send_each(input, &|row, out| key.write(row, out)),
            Distribution::Prefix { limit } => send_each(input.slice(0, limit, env), &|_, _| Ok(())),
            Distribution::Whole => send_each(input, &|_, _| Ok(())),
        }
    }

    /// Folds the states of a group exchange, and sends each group on with its first position.
    pub fn send_groups(&self, steps: &[Step], blocks: impl Blocks, outbox: &mut Outbox, env: Env) -> Result<()> {
        let send = || {
            let mut batches = self.fold(steps, blocks, env)?.results()?;
            batches.try_for_each(|batch| batch?.iter().try_for_each(|record| outbox.copy(record)))
        };
        send().map_err(|error| blame(error, steps[self.steps.end].label))
    }

    fn fold<'p>(&self, steps: &'p [Step], blocks: impl Blocks, env: Env<'p>) -> Result<Groups<'p>> {
        let Step { stage, label, .. } = &steps[self.steps.end];
        let Distribution::Groups(group) = stage.distribution() else { bail!("the plan differs between processes") };
        let groups = Groups::new(group, Env { label, ..env });
        for bytes in blocks {
            groups.deliver(0, Records { bytes: bytes? })?;
            groups.tidy()?;
        }
        Ok(groups)
    }

    /// The input of [`Self::next_step`], from all the blocks of the exchange or from one share of them.
    pub fn receive<'p>(&self, steps: &'p [Step], mut blocks: impl Blocks + 'p, env: Env<'p>) -> Result<Stream<'p>> {
        let received = match self.exchange {
            Exchange::Groups => self.fold(steps, blocks, env).and_then(Groups::into_stream),
            Exchange::FirstSeen | Exchange::Sort => {
                let sorter = Sorter::new(env);
                let added = blocks.try_for_each(|bytes| sorter.add(Records { bytes: bytes? }));
                added.and_then(|()| sorter.finish()).map(|sorted| sorted.into_documents(env))
            }
            Exchange::Window | Exchange::Gather => Ok(documents(blocks, env)),
        };
        received.map_err(|error| blame(error, steps[self.next_step() - 1].label))
    }
}

/// A record's document, and the `$$SOURCE` that follows it.
fn document_and_source(record: Record<'_>) -> (&[u8], &[u8]) {
    record.payload().split_at(bson::length(record.payload()).unwrap_or_default())
}

/// A task for each run of documents that have the same `$$SOURCE`.
fn documents<'p>(blocks: impl Blocks + 'p, env: Env<'p>) -> Stream<'p> {
    let mut latest: (&[u8], _) = (&[], env);
    Stream::new(blocks.flat_map(move |block| {
        let block = match block {
            Ok(block) => Arc::new(block),
            Err(error) => return vec![Task::new(env, |_| Err(error))],
        };
        let (mut tasks, mut start) = (Vec::new(), 0);
        while let Some((_, source)) = Record::first_in(&block[start..]).map(document_and_source) {
            if source != latest.0 {
                let (source, arena): (&[u8], &Arena) = (source.to_vec().leak(), Box::leak(Box::default()));
                let bindings = env.bindings.with(Variable::SOURCE, bson::take_tagged(&mut &*source), arena);
                latest = (source, Env { bindings, ..env });
            }
            let run = Record::all_in(&block[start..]).take_while(|record| document_and_source(*record).1 == source);
            let range = start..start + run.map(|record| record.bytes.len()).sum::<usize>();
            start = range.end;
            let (block, env) = (Arc::clone(&block), latest.1);
            tasks.push(Task::new(env, move |emit| {
                let mut arena = Arena::new();
                Record::all_in(&block[range]).try_for_each(|record| {
                    arena.reset();
                    emit(&Row::new(Document::raw(document_and_source(record).0), &arena, env.bindings))
                })
            }));
        }
        tasks
    }))
}
