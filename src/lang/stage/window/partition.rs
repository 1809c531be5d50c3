//! Documents sorted into partitions, and cursors over them that work alike in memory and on disk.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use anyhow::Result;

use crate::base::bytes::same_bytes;
use crate::base::lock;
use crate::exec::{Env, Record, Runtime, Sorted, Sorter, Spool, Stream, Stretch};
use crate::lang::expr::Expr;
use crate::value::{Needs, Packing, Row, Value, bson};

/// The most bytes in a page, unless it is one record.
const PAGE: usize = 256 << 10;

/// How many pages are kept for other cursors, which are mostly close behind.
const RECENT: usize = 4;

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

    /// The document, for [`Layout::packing`].
    #[inline]
    pub fn packed(self) -> &'a [u8] {
        &self.0.payload()[self.word(1)..]
    }

    #[inline(always)]
    pub fn input(self, input: Input) -> Value<'a> {
        bson::take_tagged(&mut &self.0.payload()[self.word(2 + input.0)..])
    }
}

/// Names a value that is computed once for each document, before the sort.
#[derive(Clone, Copy)]
pub struct Input(usize);

/// What is carried through the sort.
#[derive(Default)]
pub struct Layout {
    inputs: Vec<Expr>,
    pub packing: Packing,
}

impl Layout {
    pub fn add(&mut self, expr: Expr) -> Input {
        let is_same = |other: &Expr| matches!((other, &expr), (Expr::Field(a), Expr::Field(b)) if a == b);
        Input(self.inputs.iter().position(is_same).unwrap_or_else(|| {
            self.inputs.push(expr);
            self.inputs.len() - 1
        }))
    }

    /// What is read of the input, if later stages read `needs` of the document.
    pub fn needs(&mut self, mut needs: Needs) -> Needs {
        self.packing = Packing::new(&needs);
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
        // Most pieces should be one page.
        let step = first.as_ref().map_or(1, |first| first.len().div_ceil(5));
        let on_disk = whole.is_none().then_some(sorted);
        Ok(Partitions { rest: whole.or(first), on_disk, step, runtime: env.runtime })
    }

    #[inline(always)]
    fn write_payload(&self, row: &Row, partition_key_length: usize, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        out.extend_from_slice(&(partition_key_length as u64).to_le_bytes());
        self.inputs.iter().for_each(|_| out.extend_from_slice(&[0; 4]));
        let mark = |word: usize, out: &mut Vec<u8>| {
            let offset = (out.len() - start) as u32;
            out[start + 4 * word..][..4].copy_from_slice(&offset.to_le_bytes());
        };
        for (at, input) in self.inputs.iter().enumerate() {
            mark(2 + at, out);
            bson::write_lent(input.lend(row, &mut Value::Missing)?, out);
        }
        mark(1, out);
        self.packing.write(row.document, out);
        Ok(())
    }
}

/// Cuts the sorted documents, between partitions, into pieces of at least a task's size.
pub struct Partitions {
    rest: Option<Stretch>,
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
        let page_size = PAGE.min(self.runtime.task_size());
        let Some(sorted) = &mut self.on_disk else {
            let last = Entry(rest.get(self.step.min(rest.len()) - 1));
            let mut later = rest.clone();
            let count = later.take_front(self.step).len() + count_up_to(&later, last.partition_key());
            let rows = Rows::new(Store::Memory { records: rest.take_front(count), page_size });
            self.rest = Some(rest);
            return Some(Ok(rows));
        };
        let gather = || {
            let last = Entry(rest.get(rest.len() - 1)).partition_key().to_vec();
            let mut pages = Pages { spool: Spool::new(self.runtime), ends: Vec::new(), partitions: Ends::default() };
            self.rest = Some(rest);
            while let Some(rest) = &mut self.rest {
                pages.append(&rest.take_front(count_up_to(rest, &last)), page_size)?;
                if !rest.is_empty() {
                    break;
                }
                self.rest = sorted.next().transpose()?;
            }
            Ok(Rows::new(Store::Spooled(pages)))
        };
        Some(gather().inspect_err(|_| self.rest = None))
    }
}

/// How many records are in the partition with this key, or before it.
fn count_up_to(records: &Stretch, partition_key: &[u8]) -> usize {
    records.count_while(|record| Entry(record).partition_key() <= partition_key)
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

struct Pages {
    spool: Spool,
    /// How many records there are up to the end of each page.
    ends: Vec<usize>,
    partitions: Ends,
}

impl Pages {
    fn append(&mut self, batch: &Stretch, page_size: usize) -> Result<()> {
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

/// A copy of some consecutive documents. They are visited several times, and in a sort they lie all over memory.
#[derive(Default)]
pub struct Page {
    bytes: Vec<u8>,
    /// The number of the first, and where each starts.
    first: usize,
    starts: Vec<usize>,
}

impl Page {
    #[inline]
    pub fn range(&self) -> Range<usize> {
        self.first..self.first + self.starts.len()
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Entry<'_> {
        Entry(Record::first_in(&self.bytes[self.starts[index - self.first]..]).expect("a record starts there"))
    }
}

/// Some whole partitions, with their documents numbered from zero.
pub struct Rows {
    store: Store,
    recent: Mutex<VecDeque<Arc<Page>>>,
}

enum Store {
    Memory { records: Stretch, page_size: usize },
    Spooled(Pages),
}

impl Rows {
    fn new(store: Store) -> Self {
        Self { store, recent: Mutex::default() }
    }

    pub fn count(&self) -> usize {
        match &self.store {
            Store::Memory { records, .. } => records.len(),
            Store::Spooled(pages) => pages.partitions.count(),
        }
    }

    pub fn partition_ends(&self) -> Vec<usize> {
        let (mut rest, page_size) = match &self.store {
            Store::Memory { records, page_size } => (records.clone(), *page_size),
            Store::Spooled(pages) => return pages.partitions.ends.clone(),
        };
        let mut ends = Vec::new();
        while !rest.is_empty() {
            let page = self.remember(gather(&rest, self.count() - rest.len(), page_size));
            let (mut key, mut count) = (page.get(page.first).partition_key(), ends.len());
            ends.resize(count + page.starts.len(), 0);
            for index in page.range() {
                // Partitions end in no pattern, so a branch would be mispredicted.
                let earlier = std::mem::replace(&mut key, page.get(index).partition_key());
                ends[count] = index;
                count += usize::from(!same_bytes(earlier, key));
            }
            ends.truncate(count);
            rest.take_front(page.starts.len());
            rest.take_front(count_up_to(&rest, key));
            ends.push(self.count() - rest.len());
        }
        ends
    }

    /// A page that has the document at `index`.
    #[inline(never)]
    pub fn page(&self, index: usize) -> Result<Arc<Page>> {
        if let Some(page) = lock(&self.recent).iter().find(|page| page.range().contains(&index)) {
            return Ok(Arc::clone(page));
        }
        Ok(self.remember(match &self.store {
            Store::Memory { records, page_size } => {
                let mut rest = records.clone();
                rest.take_front(index);
                gather(&rest, index, *page_size)
            }
            Store::Spooled(pages) => {
                let at = pages.ends.partition_point(|end| *end <= index);
                let bytes = pages.spool.block(at)?.into_owned();
                let sizes = Record::all_in(&bytes).map(|record| record.bytes.len());
                let starts = Vec::from_iter(sizes.scan(0, |end, size| Some(std::mem::replace(end, *end + size))));
                Page { first: pages.ends[at] - starts.len(), bytes, starts }
            }
        }))
    }

    fn remember(&self, page: Page) -> Arc<Page> {
        let (page, mut recent) = (Arc::new(page), lock(&self.recent));
        recent.truncate(RECENT - 1);
        recent.push_front(Arc::clone(&page));
        page
    }
}

/// A page of the first of `records`, which has the number `first`.
fn gather(records: &Stretch, first: usize, page_size: usize) -> Page {
    let typical = records.get(0).bytes.len();
    let count = records.len().min(page_size / typical + 1);
    let mut page = Page { bytes: Vec::with_capacity(count * typical), first, starts: Vec::with_capacity(count) };
    for record in records.iter() {
        if page.bytes.len() + record.bytes.len() > page_size.max(typical) {
            break;
        }
        page.starts.push(page.bytes.len());
        page.bytes.extend_from_slice(record.bytes);
    }
    page
}

/// Reads one [`Rows`]. Going back works, but may read a page again.
#[derive(Clone, Default)]
pub struct Cursor(Arc<Page>);

impl Cursor {
    #[inline(always)]
    pub fn get<'a>(&'a mut self, rows: &'a Rows, index: usize) -> Result<Entry<'a>> {
        if !self.0.range().contains(&index) {
            self.0 = rows.page(index)?;
        }
        Ok(self.0.get(index))
    }
}
