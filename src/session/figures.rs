//! What a run has read, skipped and spilled, in words.

use std::time::Duration;

use indicatif::{DecimalBytes, HumanCount};

use super::Driver;
use crate::exec::diagnostics::{NOTE, say};
use crate::exec::{Runtime, Stats};
use crate::lang::plan::Plan;

fn count(n: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(n), if n == 1 { "" } else { "s" })
}

/// What `--skip-invalid` went past.
pub fn report_skipped(runtime: &Runtime) {
    if let total @ 1.. = runtime.stats.documents_skipped.get() {
        let places = runtime.stats.skipped_lines().join("\n  ");
        runtime.warn(&format!("skipped {}\n  {places}", count(total, "damaged document")));
    }
}

pub fn amount_read(stats: &Stats) -> String {
    format!("{}, {}", count(stats.documents_read.get(), "document"), DecimalBytes(stats.bytes_read.get()))
}

/// For `--stats`.
pub fn report(plan: &Plan, driver: &dyn Driver, runtime: &Runtime, written: u64, time: Duration) {
    let (stats, seconds) = (&runtime.stats, time.as_secs_f64());
    let (threads, speed) = (count(runtime.threads as u64, "thread"), stats.bytes_read.get() as f64 / seconds);
    let line = |label: &str, text: String| say(NOTE, &format!("{label:>7}"), &text);
    line("read", amount_read(stats));
    if let total @ 1.. = stats.blocks.get() {
        line("index", format!("skipped {} of {}", HumanCount(stats.blocks_skipped.get()), count(total, "block")));
    }
    plan.pipeline.steps.iter().filter_map(|step| step.stage.counts()).for_each(|counts| line("counts", counts));
    line("wrote", count(written, "document"));
    line("spilled", format!("{}, {}", count(stats.spills.get(), "time"), DecimalBytes(stats.bytes_spilled.get())));
    line("time", format!("{seconds:.3} s on {threads}, {}/s", DecimalBytes(speed as u64)));
    driver.figures().into_iter().for_each(|(label, text)| line(label, text));
}
