//! Documents sorted into partitions, and cursors over them that work alike in memory and on disk.

use anyhow::Result;

use crate::base::bytes::same_bytes;
use crate::exec::{Batch, Env, Record, Runtime, Sorted, Sorter, Spool, Stream};
use crate::lang::expr::Expr;
use crate::value::{Document, Needs, Row, Value, bson};

/// The most that a cursor reads from a spool at once.
const PAGE: usize = 64 << 10;

/// One sorted document. The payload begins with 32-bit words: the length of the partition's share of the key, where
/// the document starts, and where each input does.
#[derive(Clone, Copy)]
pub struct Entry<'a>(Record<'a>);

impl<'a> Entry<'a> {
    #[inline]
    fn word(self, at: usize) -> usize {
        bson::length(&self.0.payload()[4 * at..]).unwrap_or_default()
    }

    #[inline]
    fn partition_key(self) -> &'a [u8] {
        &self.0.order[..self.word(0)]
    }

    /// The partition key, then the sort key.
    #[inline]
    pub fn key(self) -> &'a [u8] {
        self.0.key()
    }

    #[inline]
    pub fn document(self) -> Document<'a> {
        Document::raw(&self.0.payload()[self.word(1)..])
    }

    #[inline]
    pub fn input(self, input: Input) -> Value<'a> {
        bson::take_tagged(&mut &self.0.payload()[self.word(2 + input.0)..])
    }
}

/// Names a value that is computed once for each document, before the sort.
#[derive(Clone, Copy)]
pub struct Input(usize);

/// What is carried through the sort.
pub struct Layout {
    inputs: Vec<Expr>,
    /// What later stages read of the document.
    pub kept: Needs,
}

impl Default for Layout {
    fn default() -> Self {
        Self { inputs: Vec::new(), kept: Needs::whole() }
    }
}

impl Layout {
    pub fn add(&mut self, expr: Expr) -> Input {
        let is_same = |other: &Expr| matches!((other, &expr), (Expr::Field(a), Expr::Field(b)) if a == b);
        Input(self.inputs.iter().position(is_same).unwrap_or_else(|| {
            self.inputs.push(expr);
            self.inputs.len() - 1
        }))
    }

    pub fn needs(&self) -> Needs {
        let mut needs = self.kept.clone();
        self.inputs.iter().for_each(|input| input.add_needs(&mut needs));
        needs
    }

    /// Sorts `input` by the keys that the two functions append.
    pub fn sort(
        &self,
        input: Stream,
        env: Env,
        write_partition_key: impl Fn(&Row, &mut Vec<u8>) -> Result<()> + Sync,
        write_sort_key: impl Fn(&Row, u64, &mut Vec<u8>) -> Result<()> + Sync,
    ) -> Result<Partitions> {
        let mut sorted = Sorter::sort(input, env, |row, position, records| {
            let partition_key_length = std::cell::Cell::new(0);
            let write_key = |out: &mut Vec<u8>| {
                let start = out.len();
                write_partition_key(row, out)?;
                partition_key_length.set(out.len() - start);
                write_sort_key(row, position, out)
            };
            records.push(position, write_key, |out| self.write_payload(row, partition_key_length.get(), out))
        })?;
        let (whole, first) = (sorted.in_memory(), sorted.next().transpose()?);
        let step = first.as_ref().map_or(1, Batch::len);
        let on_disk = whole.is_none().then_some(sorted);
        Ok(Partitions { rest: whole.or(first), on_disk, step, runtime: env.runtime })
    }

    #[inline]
    fn write_payload(&self, row: &Row, partition_key_length: usize, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        out.extend_from_slice(&(partition_key_length as u64).to_le_bytes());
        out.resize(out.len() + 4 * self.inputs.len(), 0);
        let mark = |word: usize, out: &mut Vec<u8>| {
            let offset = (out.len() - start) as u32;
            out[start + 4 * word..][..4].copy_from_slice(&offset.to_le_bytes());
        };
        for (at, input) in self.inputs.iter().enumerate() {
            mark(2 + at, out);
            bson::write_tagged(input.eval(row)?, out);
        }
        mark(1, out);
        let read = row.document.iter().filter(|field| self.kept.under(&[field.name]).is_some());
        let slim = || Document::of(read.map(|field| (field.name, field.value)), row.arena);
        bson::write_document(if self.kept.is_whole() { row.document } else { slim() }, out);
        Ok(())
    }
}

/// Cuts the sorted documents, between partitions, into pieces of at least a task's size.
pub struct Partitions {
    rest: Option<Batch>,
    /// What follows `rest`.
    on_disk: Option<Sorted>,
    /// About how many documents make a task.
    pub step: usize,
    runtime: &'static Runtime,
}

impl Iterator for Partitions {
    type Item = Result<Rows>;

    fn next(&mut self) -> Option<Result<Rows>> {
        let mut rest = self.rest.take().filter(|rest| !rest.is_empty())?;
        let Some(sorted) = &mut self.on_disk else {
            let last = Entry(rest.get(self.step.min(rest.len()) - 1));
            let count = count_up_to(&rest, last.partition_key());
            let rows = Rows::Memory(rest.take_front(count));
            self.rest = Some(rest);
            return Some(Ok(rows));
        };
        let gather = || {
            let last = Entry(rest.get(rest.len() - 1)).partition_key().to_vec();
            let mut pages = Pages { spool: Spool::new(self.runtime), ends: Vec::new(), partitions: Ends::default() };
            self.rest = Some(rest);
            while let Some(rest) = &mut self.rest {
                pages.append(&rest.take_front(count_up_to(rest, &last)), PAGE.min(self.runtime.task_size()))?;
                if !rest.is_empty() {
                    break;
                }
                self.rest = sorted.next().transpose()?;
            }
            Ok(Rows::Spooled(pages))
        };
        Some(gather().inspect_err(|_| self.rest = None))
    }
}

/// How many records are in the partition with this key, or before it.
fn count_up_to(batch: &Batch, partition_key: &[u8]) -> usize {
    let (mut low, mut high) = (0, batch.len());
    while low < high {
        let middle = low.midpoint(high);
        if Entry(batch.get(middle)).partition_key() <= partition_key { low = middle + 1 } else { high = middle }
    }
    low
}

/// Finds where partitions end, from all their records in order.
#[derive(Default)]
struct Ends {
    ends: Vec<usize>,
    key: Vec<u8>,
}

impl Ends {
    #[inline]
    fn see(&mut self, record: Record) {
        let key = Entry(record).partition_key();
        match self.ends.last_mut() {
            Some(end) if same_bytes(key, &self.key) => *end += 1,
            _ => {
                self.ends.push(self.count() + 1);
                key.clone_into(&mut self.key);
            }
        }
    }

    fn count(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }
}

pub struct Pages {
    spool: Spool,
    /// How many records there are up to the end of each page.
    ends: Vec<usize>,
    partitions: Ends,
}

impl Pages {
    fn append(&mut self, batch: &Batch, page_size: usize) -> Result<()> {
        let mut page = Vec::new();
        for (at, record) in batch.iter().enumerate() {
            self.partitions.see(record);
            page.extend_from_slice(record.bytes);
            if page.len() >= page_size || at + 1 == batch.len() {
                self.ends.push(self.partitions.count());
                self.spool.push(std::mem::take(&mut page))?;
            }
        }
        Ok(())
    }
}

/// Some whole partitions, with their documents numbered from zero.
pub enum Rows {
    Memory(Batch),
    Spooled(Pages),
}

impl Rows {
    pub fn count(&self) -> usize {
        match self {
            Self::Memory(batch) => batch.len(),
            Self::Spooled(pages) => pages.partitions.count(),
        }
    }

    pub fn partition_ends(&self) -> Vec<usize> {
        let mut found = Ends::default();
        match self {
            Self::Memory(batch) => batch.iter().for_each(|record| found.see(record)),
            Self::Spooled(pages) => found.ends.clone_from(&pages.partitions.ends),
        }
        found.ends
    }
}

/// Reads one [`Rows`]. Going back works, but may read a page again.
#[derive(Clone, Default)]
pub struct Cursor {
    page: Vec<u8>,
    /// The number of the page's first record, and where each starts.
    first: usize,
    offsets: Vec<usize>,
}

impl Cursor {
    #[inline]
    pub fn get<'a>(&'a mut self, rows: &'a Rows, index: usize) -> Result<Entry<'a>> {
        match rows {
            Rows::Memory(batch) => Ok(Entry(batch.get(index))),
            Rows::Spooled(pages) => self.get_spooled(pages, index),
        }
    }

    fn get_spooled(&mut self, pages: &Pages, index: usize) -> Result<Entry<'_>> {
        if index.wrapping_sub(self.first) >= self.offsets.len() {
            let at = pages.ends.partition_point(|end| *end <= index);
            self.page = pages.spool.block(at)?.into_owned();
            let sizes = Record::all_in(&self.page).map(|record| record.bytes.len());
            self.offsets.clear();
            self.offsets.extend(sizes.scan(0, |end, size| Some(std::mem::replace(end, *end + size))));
            self.first = pages.ends[at] - self.offsets.len();
        }
        let record = Record::first_in(&self.page[self.offsets[index - self.first]..]);
        Ok(Entry(record.expect("an offset points at a record")))
    }
}
