//! Errors, warnings and figures, on standard error.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use anyhow::Error;
use indicatif::{DecimalBytes, HumanCount};

use super::hint::Try;
use crate::error::{Enough, Usage, message};
use crate::exec::{Runtime, Stats, lock};
use crate::output::printable;
use crate::script::Counts;
use crate::syntax::Texts;

const ERROR: Style = AnsiColor::Red.on_default().bold();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();
const HINT: Style = AnsiColor::Cyan.on_default().bold();
const NOTE: Style = Style::new().bold();

fn say(style: Style, label: &str, text: &str) {
    // There is nowhere left to report a failure to report.
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", printable(text));
}

impl Runtime {
    pub fn warn(&self, text: &str) {
        say(WARNING, "warning", text);
    }
}

pub fn hint(text: &str) {
    say(HINT, "hint", text);
}

/// Reports `error`, and gives its exit code.
pub fn failure(error: &Error, texts: &Texts) -> ExitCode {
    let is_closed_pipe = error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe);
    if is_closed_pipe || error.is::<Enough>() {
        return ExitCode::SUCCESS;
    }
    let is_usage = error.is::<Usage>();
    let excerpt = texts.excerpt(error).filter(|_| is_usage);
    say(ERROR, "error", &[message(error)].into_iter().chain(excerpt).collect::<Vec<_>>().join("\n"));
    if let Some(Try(command)) = error.downcast_ref() {
        say(NOTE, "try", command);
    }
    ExitCode::from(if is_usage { 2 } else { 1 })
}

fn count(n: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(n), if n == 1 { "" } else { "s" })
}

/// What `--skip-invalid` went past.
pub fn skipped(stats: &Stats) {
    let (total, places) = (stats.documents_skipped.get(), lock(&stats.skipped));
    if total > 0 {
        let mut lines = vec![format!("skipped {}", count(total, "damaged document"))];
        lines.extend(places.iter().cloned());
        let unlisted = total.saturating_sub(places.len() as u64);
        lines.extend((unlisted > 0).then(|| format!("and {} more", HumanCount(unlisted))));
        say(WARNING, "warning", &lines.join("\n  "));
    }
}

pub fn amount_read(stats: &Stats) -> String {
    format!("{}, {}", count(stats.documents_read.get(), "document"), DecimalBytes(stats.bytes_read.get()))
}

pub fn stats(runtime: &Runtime, written: u64, time: Duration) {
    let (stats, seconds) = (&runtime.stats, time.as_secs_f64());
    let (threads, speed) = (count(runtime.threads as u64, "thread"), stats.bytes_read.get() as f64 / seconds);
    say(NOTE, "   read", &amount_read(stats));
    if let Some([input, emit, reduce, output]) = Counts::totals().map(|counts| counts.map(HumanCount)) {
        say(NOTE, " counts", &format!("input {input}, emit {emit}, reduce {reduce}, output {output}"));
    }
    say(NOTE, "  wrote", &count(written, "document"));
    say(
        NOTE,
        "spilled",
        &format!("{}, {}", count(stats.spills.get(), "time"), DecimalBytes(stats.bytes_spilled.get())),
    );
    say(NOTE, "   time", &format!("{seconds:.3} s on {threads}, {}/s", DecimalBytes(speed as u64)));
}
