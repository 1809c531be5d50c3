//! CSV and TSV for spreadsheets, and raw lines for shell loops.

use anyhow::Result;
use bstr::ByteSlice;

use super::{Cell, Columns, Kind, Separator, cells, rows, tabulate};
use crate::base::bytes::append;
use crate::base::terminal;
use crate::exec::{Env, Spool, Stream, Task};
use crate::output::file::{Arrival, Destination};
use crate::output::printer;
use crate::value::{Arena, Batch, Document, Field, Pass, Row, Value};

/// Keeps the rows until every column is known, and then lays them out in parallel.
pub fn print_sheet(documents: Stream, delimiter: u8, header: bool, out: &Destination, env: Env) -> Result<()> {
    let mut sheet = Sheet::new(delimiter, out.terminal_width().is_some());
    if out.arrival == Arrival::Followed {
        return print_growing_sheet(documents, sheet, header, out, env);
    }
    let mut spool = Spool::new(env.runtime);
    let keep = |block: Vec<u8>, _: &_| if block.is_empty() { Ok(()) } else { spool.push(block) };
    let columns = tabulate(documents, env, keep, || Ok(()))?;
    sheet.width = columns.count();
    if header && sheet.width > 0 {
        out.write(&sheet.header(&columns))?;
    }
    // Streams carry documents, so each row travels as the only field of one.
    let carry = |at, pass: Pass| {
        let block = spool.block(at)?;
        let (mut rows, mut arena) = (rows(&block).peekable(), Arena::new());
        while rows.peek().is_some() {
            arena.reset();
            let carrier = |row| Document::new(arena.alloc([Field { name: b"", value: Value::String(row) }]));
            Batch::offer_next(rows.by_ref().map(carrier), &arena, env.bindings, pass)?;
        }
        Ok(())
    };
    let carried = Stream::new((0..spool.block_count()).map(|at| Task::of_batches(env, move |pass| carry(at, pass))));
    printer::print(carried, out, env, |carrier: &Row, line: &mut Vec<u8>| {
        if let Some(Field { value: Value::String(row), .. }) = carrier.document.iter().next() {
            sheet.write_line(cells(row), carrier.arena, line);
        }
        Ok(())
    })
}

/// The header has the columns of the first rows. A late one extends the lines to the right, and is announced.
fn print_growing_sheet(documents: Stream, mut sheet: Sheet, header: bool, out: &Destination, env: Env) -> Result<()> {
    let take = |block: Vec<u8>, columns: &Columns| {
        let (known, mut arena, mut text) =
            (std::mem::replace(&mut sheet.width, columns.count()), Arena::new(), Vec::new());
        if header && known == 0 && sheet.width > 0 {
            text = sheet.header(columns);
        } else if header && known < sheet.width {
            for (heading, number) in columns.headings().iter().zip(1..).skip(known) {
                env.runtime.notice(&format!("column {number}, which came after the header, is {}", heading.as_bstr()));
            }
        }
        for row in rows(&block) {
            arena.reset();
            sheet.write_line(cells(row), &arena, &mut text);
            out.documents.add(1);
        }
        out.write(&text)
    };
    tabulate(documents, env, take, || out.tidy()).map(drop)
}

/// Prints as documents arrive. A line has the columns seen by then, so a late one extends the lines to the right.
pub fn print_raw(documents: Stream, separator: &Separator, out: &Destination, env: Env) -> Result<()> {
    let (mut width, mut arena, mut text) = (0, Arena::new(), Vec::new());
    let on_terminal = out.terminal_width().is_some();
    let write_cell = |cell: Cell, text: &mut Vec<u8>| {
        let start = text.len();
        separator.write_unbroken(cell.text, text);
        if on_terminal {
            terminal::write_visible(&text.split_off(start), |_| false, text);
        }
    };
    let take = |block: Vec<u8>, _: &_| {
        text.clear();
        for row in rows(&block) {
            arena.reset();
            width = cells(row).fold(width, |width, cell| width.max(cell.column + 1));
            write_line(cells(row), width, separator.as_bytes(), &arena, &mut text, write_cell);
            out.documents.add(1);
        }
        out.write(&text)
    };
    tabulate(documents, env, take, || out.tidy()).map(drop)
}

#[inline(always)]
fn write_line<'a>(
    cells: impl Iterator<Item = Cell<'a>> + Clone,
    width: usize,
    delimiter: &[u8],
    arena: &Arena,
    out: &mut Vec<u8>,
    write_cell: impl Fn(Cell, &mut Vec<u8>),
) {
    // Most rows have their cells in the order of the columns.
    let start = out.len();
    if !write_in_order(cells.clone(), width, delimiter, out, &write_cell) {
        out.truncate(start);
        let slots = arena.alloc_slice_fill_copy(width, None);
        cells.for_each(|cell| slots[cell.column] = Some(cell));
        write_in_order(slots.iter().flatten().copied(), width, delimiter, out, &write_cell);
    }
    out.push(b'\n');
}

/// It gives up at a cell that is out of order.
#[inline(always)]
fn write_in_order<'a>(
    cells: impl Iterator<Item = Cell<'a>>,
    width: usize,
    delimiter: &[u8],
    out: &mut Vec<u8>,
    write_cell: impl Fn(Cell, &mut Vec<u8>),
) -> bool {
    let delimit = |count: usize, out: &mut Vec<u8>| match delimiter {
        [byte] if count == 1 => out.push(*byte),
        [byte] => out.resize(out.len() + count, *byte),
        _ => (0..count).for_each(|_| out.extend_from_slice(delimiter)),
    };
    let mut column = 0;
    for cell in cells {
        let Some(count) = cell.column.checked_sub(column) else { return false };
        delimit(count, out);
        write_cell(cell, out);
        column = cell.column;
    }
    delimit(width.saturating_sub(column + 1), out);
    true
}

struct Sheet {
    delimiter: u8,
    width: usize,
    on_terminal: bool,
    /// For each byte, what it means for a cell that holds it.
    traits: [u8; 256],
}

const IS_SPECIAL: u8 = 1;
const IS_NO_ASCII: u8 = 2;

impl Sheet {
    fn new(delimiter: u8, on_terminal: bool) -> Self {
        Self { delimiter, width: 0, on_terminal, traits: std::array::from_fn(|byte| traits(byte as u8, delimiter)) }
    }

    fn header(&self, columns: &Columns) -> Vec<u8> {
        let (headings, mut line) = (columns.headings(), Vec::new());
        let cells = headings.iter().enumerate().map(|(column, text)| Cell { column, kind: Kind::Text, text });
        self.write_line(cells, &Arena::new(), &mut line);
        line
    }

    fn write_line<'a>(&self, cells: impl Iterator<Item = Cell<'a>> + Clone, arena: &Arena, out: &mut Vec<u8>) {
        let start = out.len();
        write_line(cells, self.width, &[self.delimiter], arena, out, |cell, out| self.write_cell(cell, out));
        // Readers skip a blank line, and would lose the row.
        if out.len() == start + 1 {
            out.splice(start..start, *b"\"\"");
        }
        if self.on_terminal {
            terminal::write_visible(&out.split_off(start), |character| matches!(character, '\t' | '\n'), out);
        }
    }

    #[inline(always)]
    fn write_cell(&self, Cell { kind, text, .. }: Cell, out: &mut Vec<u8>) {
        let found = match kind {
            Kind::Null => return,
            Kind::Number => return append(text, out),
            Kind::Token => 0,
            _ if text.len() < 32 => text.iter().fold(0, |found, &byte| found | self.traits[usize::from(byte)]),
            // The compiler tests many bytes at once.
            _ => text.iter().fold(0, |found, &byte| found | traits(byte, self.delimiter)),
        };
        match found & IS_NO_ASCII {
            0 => write_text(text, found != 0, out),
            _ => write_text(text.to_str_lossy().as_bytes(), found & IS_SPECIAL != 0, out),
        }
    }
}

#[inline(always)]
fn traits(byte: u8, delimiter: u8) -> u8 {
    // Where the decimal mark is a comma, spreadsheets split at semicolons, and a formula could follow one.
    let is_special = (byte == delimiter) | (byte == b'"') | (byte == b';') | (byte < b' ');
    (u8::from(is_special) * IS_SPECIAL) | (u8::from(!byte.is_ascii()) * IS_NO_ASCII)
}

/// Quotes as in RFC 4180. An apostrophe goes before what a spreadsheet would run as a formula.
#[inline(always)]
fn write_text(text: &[u8], is_quoted: bool, out: &mut Vec<u8>) {
    let is_formula =
        matches!(text, [b'\t' | b'\r', ..]) || matches!(text.trim_ascii_start(), [b'=' | b'+' | b'-' | b'@', ..]);
    if is_quoted {
        out.push(b'"');
    }
    if is_formula {
        out.push(b'\'');
    }
    if !is_quoted {
        return append(text, out);
    }
    // The room is all quotes, so doubling one is stepping over a byte, which needs no branch.
    let mut end = out.len();
    out.resize(end + 2 * text.len() + 1, b'"');
    let room = &mut out[..];
    for &byte in text {
        room[end] = byte;
        end += 1 + usize::from(byte == b'"');
    }
    out.truncate(end + 1);
}
