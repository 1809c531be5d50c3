//! CSV and TSV for spreadsheets, and raw lines for shell loops.

use anyhow::Result;
use bstr::ByteSlice;

use super::{Cell, Columns, Kind, Separator, cells, rows, tabulate};
use crate::base::terminal;
use crate::exec::{Env, Spool, Stream};
use crate::output::file::{Arrival, Destination};
use crate::output::printer;
use crate::value::{Arena, Document, Row, Value};

/// Keeps the rows until every column is known, and then lays them out in parallel.
pub fn print_sheet(documents: Stream, delimiter: u8, header: bool, out: &Destination, env: Env) -> Result<()> {
    let mut sheet = Sheet { delimiter, width: 0, on_terminal: out.terminal_width().is_some() };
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
    let carried = Stream::each(env, 0..spool.block_count(), |at, emit| {
        let mut arena = Arena::new();
        rows(&spool.block(at)?).try_for_each(|row| {
            arena.reset();
            emit(&Row::new(Document::of([("", Value::String(row))], &arena), &arena, env.bindings))
        })
    });
    printer::print(carried, out, env, |carrier: &Row, line: &mut Vec<u8>| {
        sheet.write_line(carrier.document.get("").as_bytes().into_iter().flat_map(cells), carrier.arena, line);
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

fn write_line<'a>(
    cells: impl Iterator<Item = Cell<'a>>,
    width: usize,
    delimiter: &[u8],
    arena: &Arena,
    out: &mut Vec<u8>,
    write_cell: impl Fn(Cell, &mut Vec<u8>),
) {
    let slots = arena.alloc_slice_fill_copy(width, None);
    cells.for_each(|cell| slots[cell.column] = Some(cell));
    for (column, slot) in slots.iter().enumerate() {
        if column > 0 {
            delimiter.iter().for_each(|&byte| out.push(byte));
        }
        if let Some(cell) = slot {
            write_cell(*cell, out);
        }
    }
    out.push(b'\n');
}

struct Sheet {
    delimiter: u8,
    width: usize,
    on_terminal: bool,
}

impl Sheet {
    fn header(&self, columns: &Columns) -> Vec<u8> {
        let (headings, mut line) = (columns.headings(), Vec::new());
        let cells = headings.iter().enumerate().map(|(column, text)| Cell { column, kind: Kind::Text, text });
        self.write_line(cells, &Arena::new(), &mut line);
        line
    }

    fn write_line<'a>(&self, cells: impl Iterator<Item = Cell<'a>>, arena: &Arena, out: &mut Vec<u8>) {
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

    fn write_cell(&self, cell: Cell, out: &mut Vec<u8>) {
        match cell.kind {
            Kind::Null => {}
            Kind::Number => out.extend_from_slice(cell.text),
            _ if cell.text.is_ascii() => self.write_text(cell.text, out),
            _ => self.write_text(cell.text.to_str_lossy().as_bytes(), out),
        }
    }

    /// Quotes as in RFC 4180. An apostrophe goes before what a spreadsheet would run as a formula.
    fn write_text(&self, text: &[u8], out: &mut Vec<u8>) {
        let is_formula =
            matches!(text, [b'\t' | b'\r', ..]) || matches!(text.trim_ascii_start(), [b'=' | b'+' | b'-' | b'@', ..]);
        // Where the decimal mark is a comma, spreadsheets split at semicolons, and a formula could follow one.
        let is_special = |byte: u8| (byte == self.delimiter) | (byte == b'"') | (byte == b';') | (byte < b' ');
        let is_quoted = text.iter().fold(false, |found, &byte| found | is_special(byte));
        out.extend(is_quoted.then_some(b'"'));
        out.extend(is_formula.then_some(b'\''));
        if is_quoted {
            for &byte in text {
                if byte == b'"' {
                    out.push(byte);
                }
                out.push(byte);
            }
            out.push(b'"');
        } else {
            out.extend_from_slice(text);
        }
    }
}
