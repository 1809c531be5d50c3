//! The sink of the formats that spell each document on its own.

use std::sync::Mutex;

use anyhow::{Result, ensure};

use super::file::Destination;
use crate::base::{lock, terminal};
use crate::exec::{Env, Sink, Stream};
use crate::value::{Row, bson, json};

/// Writes what `spell` appends for each row.
pub fn print(rows: Stream, out: &Destination, env: Env, spell: impl Spell) -> Result<()> {
    rows.drain(&Printer::new(spell, out, env), env)
}

pub fn print_bson(documents: Stream, out: &Destination, env: Env) -> Result<()> {
    print(documents, out, env, |row: &Row, text: &mut Vec<u8>| {
        let start = text.len();
        bson::write_document(row.document, text);
        ensure!(text.len() - start <= i32::MAX as usize, "a document is larger than the 2 GiB that BSON can hold");
        Ok(())
    })
}

/// An array is left open, for the caller to close once the run has succeeded.
pub fn print_json(documents: Stream, style: json::Style, array: bool, out: &Destination, env: Env) -> Result<()> {
    let on_terminal = out.terminal_width().is_some();
    let spell = |row: &Row, text: &mut Vec<u8>| {
        let start = text.len();
        if array {
            text.push(b',');
            json::write_line_break(style.indent.unwrap_or(0), text);
        }
        json::write(row.document.into(), style, text);
        if !array {
            text.push(b'\n');
        }
        if on_terminal {
            // JSON has escaped the data's C0 controls, so those that are left are the layout and the colours.
            terminal::write_visible(&text.split_off(start), |character| character < ' ', text);
        }
        Ok(())
    };
    documents.drain(&Printer { opens_array: array, ..Printer::new(spell, out, env) }, env)
}

pub trait Spell: Fn(&Row, &mut Vec<u8>) -> Result<()> + Sync {}
impl<F: Fn(&Row, &mut Vec<u8>) -> Result<()> + Sync> Spell for F {}

struct Printer<'o, S> {
    spell: S,
    out: &'o Destination,
    /// Whether the comma before the first document becomes a bracket.
    opens_array: bool,
    part_size: usize,
    /// Buffers whose pages have been touched already.
    spare: Mutex<Vec<Vec<u8>>>,
}

impl<'o, S: Spell> Printer<'o, S> {
    fn new(spell: S, out: &'o Destination, env: Env) -> Self {
        Self { spell, out, opens_array: false, part_size: env.runtime.task_limit(), spare: Mutex::default() }
    }
}

impl<S: Spell> Sink for Printer<'_, S> {
    /// The text, and the number of documents in it.
    type Part = (Vec<u8>, usize);

    fn start(&self) -> Self::Part {
        (lock(&self.spare).pop().unwrap_or_default(), 0)
    }

    #[inline]
    fn push(&self, (text, count): &mut Self::Part, row: &Row, _: u64) -> Result<bool> {
        let start = text.len();
        (self.spell)(row, text).inspect_err(|_| text.truncate(start))?;
        *count += 1;
        Ok(text.len() >= self.part_size)
    }

    fn commit(&self, (mut text, count): Self::Part) -> Result<()> {
        if self.opens_array && count > 0 && self.out.documents.get() == 0 {
            text[0] = b'[';
        }
        self.out.documents.add(count);
        self.out.write(&text)?;
        text.clear();
        lock(&self.spare).push(text);
        Ok(())
    }

    fn tidy(&self) -> Result<()> {
        self.out.tidy()
    }
}
