//! Output while the input is still arriving.

use std::io::IsTerminal;

use anyhow::{Result, anyhow};

use super::{Destination, replaced_file};
use crate::base::error::Mark;
use crate::exec::{Env, Stream};
use crate::output::{Format, Output};

/// The lines of a screen that hold no documents: a table's frame and header, the footer and the cursor.
const MARGIN: u64 = 6;

/// How the input comes, which decides how long a format may hold rows back.
#[derive(Clone, Copy, PartialEq)]
pub enum Arrival {
    Stored,
    /// It may pause.
    Piped,
    /// It may never end.
    Followed,
}

impl Output {
    /// Whether documents show as they are written, rather than at the end.
    pub fn can_grow(&self) -> bool {
        !self.replaces_file() && self.format != Format::Chart
    }

    pub fn fails_empty(&self) -> bool {
        self.options.fail_empty
    }

    fn replaces_file(&self) -> bool {
        self.options.output.as_deref().and_then(replaced_file).is_some()
    }
}

/// Shows one result after another: a file is replaced, a terminal redrawn, and a pipe gets an empty line after each.
pub struct Board<'o> {
    output: &'o Output,
    /// The terminal or pipe. A named pipe would end for its reader if it were not kept open.
    stream: Option<Destination>,
    is_used: bool,
    is_partial: bool,
}

impl<'o> Board<'o> {
    pub fn new(output: &'o Output) -> Result<Self> {
        let is_stream = !output.replaces_file();
        if is_stream && (output.format == Format::Bson || output.codec.is_some()) {
            let error = anyhow!("in binary output, one result of --follow cannot be told from the next: add -o FILE");
            return Err(error).usage();
        }
        let stream = is_stream.then(|| Destination::open(output.options.output.as_deref())).transpose()?;
        Ok(Self { output, stream, is_used: false, is_partial: false })
    }

    /// Whether the last result has yet to be shown whole.
    pub fn is_partial(&self) -> bool {
        self.is_partial
    }

    /// `count` is the number of `documents`. The last result is shown whole.
    pub fn show(&mut self, documents: Stream, count: u64, is_last: bool, env: Env) -> Result<()> {
        let write = |documents| self.output.write(documents, Arrival::Stored, env).map(drop);
        let Some(stream) = &self.stream else { return write(documents) };
        let was_used = self.is_used;
        if count == 0 && !was_used && !is_last {
            self.is_partial = true;
            return Ok(());
        }
        (self.is_used, self.is_partial) = (true, false);
        if !stream.file.is_terminal() {
            return write(documents).and_then(|()| stream.write(b"\n"));
        }
        if was_used {
            stream.write(b"\x1b[H\x1b[J")?;
        } else if !is_last {
            // Unlike the erasure above, this lets most terminals keep what was on the screen in their history.
            stream.write(b"\x1b[H\x1b[2J")?;
        }
        let height = terminal_size::terminal_size_of(&stream.file).map_or(24, |(_, height)| height.0);
        let room = u64::from(height).saturating_sub(MARGIN).max(1);
        self.is_partial = count > room && !is_last && self.output.format != Format::Chart;
        if !self.is_partial {
            return write(documents);
        }
        write(documents.slice(0, Some(room), env))?;
        stream.write(format!("… and {} more\n", count - room).as_bytes())
    }
}
