//! Documents as rows of cells: nested fields become columns, and values their plain text.

mod columns;
pub mod delimited;
mod separator;
pub mod table;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

pub use columns::Columns;
pub use separator::Separator;

use crate::base::bytes::{append, append_between};
use crate::base::lock;
use crate::exec::{Env, Sink, Stream};
use crate::value::json::spell;
use crate::value::{Document, Field, Row, Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Null,
    Number,
    /// An id, a date or a truth value: short, and useless if cut.
    Token,
    Text,
    /// An array, or a value that has no plainer form than JSON.
    Json,
}

#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub column: usize,
    pub kind: Kind,
    pub text: &'a [u8],
}

/// A row is its length and its cells. A cell is its length, its column, its kind and its text.
const ROW_HEADER: usize = 8;
const CELL_HEADER: usize = 8;

/// The rows that lie back to back in `bytes`, each a block of one row itself.
pub fn rows(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || bytes.split_off(..u64::from_le_bytes(*bytes.first_chunk()?) as usize))
}

#[inline(always)]
pub fn cells(row: &[u8]) -> impl Iterator<Item = Cell<'_>> + Clone {
    let mut rest = &row[ROW_HEADER..];
    std::iter::from_fn(move || {
        let header = Header::of(rest)?;
        let text = &rest.split_off(..header.length())?[CELL_HEADER..];
        Some(Cell { column: header.column(), kind: header.kind(), text })
    })
}

#[derive(Clone, Copy)]
struct Header(u64);

impl Header {
    fn new(length: usize, column: usize, kind: Kind) -> Self {
        Self((length as u64) << 24 | (column as u64) << 8 | kind as u64)
    }

    fn of(cell: &[u8]) -> Option<Self> {
        cell.first_chunk().copied().map(u64::from_le_bytes).map(Self)
    }

    fn put(self, cell: &mut [u8]) {
        cell[..CELL_HEADER].copy_from_slice(&self.0.to_le_bytes());
    }

    fn length(self) -> usize {
        (self.0 >> 24) as usize
    }

    fn column(self) -> usize {
        usize::from((self.0 >> 8) as u16)
    }

    fn kind(self) -> Kind {
        [Kind::Null, Kind::Number, Kind::Token, Kind::Text, Kind::Json][usize::from(self.0 as u8)]
    }
}

/// Hands the rows to `take`, in blocks and in order, with the columns known by then. A task with no rows gives an
/// empty block. `tidy` is [`Sink::tidy`].
pub fn tabulate(
    documents: Stream,
    env: Env,
    take: impl FnMut(Vec<u8>, &Columns) -> Result<()> + Send,
    tidy: impl Fn() -> Result<()> + Sync,
) -> Result<Columns> {
    let (state, most) = (Mutex::new((Columns::default(), take)), env.runtime.task_limit());
    let sink = Tabulator { state, tidy, most, part_size: 0.into() };
    documents.drain(&sink, env)?;
    Ok(sink.state.into_inner().unwrap_or_else(PoisonError::into_inner).0)
}

struct Tabulator<T, U> {
    state: Mutex<(Columns, T)>,
    tidy: U,
    /// The bytes at which a part is full, and those of the last one.
    most: usize,
    part_size: AtomicUsize,
}

/// Rows whose columns are numbered as this part met them.
#[derive(Default)]
struct Part {
    rows: Vec<u8>,
    columns: Columns,
    path: Vec<u8>,
}

impl<T: FnMut(Vec<u8>, &Columns) -> Result<()> + Send, U: Fn() -> Result<()> + Sync> Sink for Tabulator<T, U> {
    type Part = Part;

    fn start(&self) -> Part {
        Part { rows: Vec::with_capacity(self.part_size.load(Relaxed) / 16 * 17), ..Part::default() }
    }

    fn push(&self, part: &mut Part, row: &Row, position: u64) -> Result<bool> {
        let start = part.rows.len();
        part.rows.extend_from_slice(&[0; ROW_HEADER]);
        part.add_fields(row.document, position).inspect_err(|_| part.rows.truncate(start))?;
        let length = (part.rows.len() - start) as u64;
        part.rows[start..start + ROW_HEADER].copy_from_slice(&length.to_le_bytes());
        Ok(part.rows.len() >= self.most)
    }

    fn commit(&self, mut part: Part) -> Result<()> {
        self.part_size.store(part.rows.len().min(self.most), Relaxed);
        let (columns, take) = &mut *lock(&self.state);
        let numbers = columns.adopt(&part.columns)?;
        if !numbers.iter().copied().eq(0..numbers.len()) {
            part.renumber(&numbers);
        }
        take(part.rows, columns)
    }

    fn tidy(&self) -> Result<()> {
        (self.tidy)()
    }
}

impl Part {
    fn add_fields(&mut self, document: Document, row: u64) -> Result<()> {
        for Field { name, value } in document {
            match value {
                Value::Document(inner) if !inner.is_empty() => {
                    let outer = self.path.len();
                    append_between([], name, [0], &mut self.path);
                    self.add_fields(inner, row)?;
                    self.path.truncate(outer);
                }
                value => {
                    let (column, start) = (self.columns.column_for(&self.path, name, row)?, self.rows.len());
                    self.rows.extend_from_slice(&[0; CELL_HEADER]);
                    let kind = write_bare(value, &mut self.rows);
                    Header::new(self.rows.len() - start, column, kind).put(&mut self.rows[start..]);
                }
            }
        }
        Ok(())
    }

    fn renumber(&mut self, numbers: &[usize]) {
        let mut at = 0;
        while at < self.rows.len() {
            let end = at + rows(&self.rows[at..]).next().map_or(0, <[u8]>::len);
            at += ROW_HEADER;
            while let Some(old) = Header::of(&self.rows[at..end]) {
                Header::new(old.length(), numbers[old.column()], old.kind()).put(&mut self.rows[at..]);
                at += old.length();
            }
        }
    }
}

/// Appends the value as a person would write it, without quotes or wrappers.
#[inline(always)]
fn write_bare(value: Value, out: &mut Vec<u8>) -> Kind {
    match value {
        Value::String(text) | Value::Symbol(text) | Value::Code(text) => append(text, out),
        Value::Int(n) => spell::integer(n.into(), out),
        Value::Long(n) => spell::integer(n, out),
        Value::Double(x) => spell::double(x, out),
        Value::Decimal(x) => spell::shown(x, out),
        Value::ObjectId(id) => spell::object_id(id, out),
        Value::Date(millis) => spell::date(millis, out),
        Value::Binary(binary) => spell::binary(binary, out),
        _ => json::write(value, json::Style::CELL, out),
    }
    match value {
        Value::String(_) | Value::Symbol(_) | Value::Code(_) => Kind::Text,
        Value::Int(_) | Value::Long(_) | Value::Double(_) | Value::Decimal(_) => Kind::Number,
        Value::Binary(binary) if binary.data().len() > 16 => Kind::Text,
        Value::ObjectId(_) | Value::Date(_) | Value::Bool(_) | Value::Binary(_) => Kind::Token,
        Value::Null | Value::Undefined => Kind::Null,
        _ => Kind::Json,
    }
}
