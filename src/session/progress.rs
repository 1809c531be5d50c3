//! A progress bar on standard error, for long runs on a terminal.

use std::fs::File;
use std::io::{IsTerminal, stderr, stdout};
use std::os::fd::AsFd;
use std::sync::mpsc::{RecvTimeoutError::Timeout, channel};
use std::sync::{Mutex, Once};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::base::lock;
use crate::exec::{Env, Stats, Stream};

const DELAY: Duration = Duration::from_millis(500);
const INTERVAL: Duration = Duration::from_millis(100);

const BAR: &str = "{wide_bar:.cyan/dim} {percent:>3}%  {decimal_bytes_per_sec:>11}  {eta:>3} left";
const SPINNER: &str = "{spinner:.cyan} {wide_msg}";

pub struct Progress {
    /// None if it is not to be shown, or not any more.
    bar: Mutex<Option<ProgressBar>>,
    end: Once,
}

impl Progress {
    /// Runs `work`, and shows how much of `size` bytes it has read.
    pub fn during<T>(stats: &Stats, size: impl FnOnce() -> Option<u64>, work: impl FnOnce(&'static Self) -> T) -> T {
        let is_shown = stderr().is_terminal();
        let bar = Mutex::new(is_shown.then(ProgressBar::no_length));
        let progress = &*Box::leak(Box::new(Self { bar, end: Once::new() }));
        if !is_shown {
            return work(progress);
        }
        let (size, (working, done)) = (size(), channel::<()>());
        std::thread::scope(|scope| {
            // A run that can have no thread for its bar goes without.
            _ = std::thread::Builder::new().spawn_scoped(scope, move || {
                let mut wait = DELAY;
                while done.recv_timeout(wait) == Err(Timeout) && progress.draw(stats, size) {
                    wait = INTERVAL;
                }
                progress.clear();
            });
            let _working = working;
            work(progress)
        })
    }

    /// Whether the bar is still wanted.
    fn draw(&self, stats: &Stats, size: Option<u64>) -> bool {
        let (bar, read) = (lock(&self.bar), stats.bytes_read.get());
        let Some(bar) = &*bar else { return false };
        // A sort or a join goes on working after all is read.
        let size = size.filter(|size| read < *size);
        if let Ok(style) = ProgressStyle::with_template(if size.is_some() { BAR } else { SPINNER }) {
            bar.set_style(style.progress_chars("━╸─"));
        }
        if size.is_none() {
            bar.set_message(format!("read {}, {}s", super::figures::amount_read(stats), bar.elapsed().as_secs()));
        }
        bar.update(|state| {
            state.set_len(size.unwrap_or(u64::MAX));
            state.set_pos(read);
        });
        true
    }

    fn clear(&self) {
        self.end.call_once(|| {
            // Clearing a bar that was never drawn would wipe what another program has put on the line.
            if let Some(bar) = lock(&self.bar).take().filter(|bar| bar.length().is_some()) {
                bar.finish_and_clear();
            }
        });
    }

    /// Takes the bar away before the first result, unless results go to a file: a pipe may end on the terminal too.
    pub fn make_way<'p>(&'p self, results: Stream<'p>, env: Env<'p>) -> Stream<'p> {
        let to_file = || stdout().as_fd().try_clone_to_owned().and_then(|fd| File::from(fd).metadata());
        if lock(&self.bar).is_none() || to_file().is_ok_and(|file| file.is_file()) {
            return results;
        }
        results.transform_batches(env, move |batch, pass| {
            self.clear();
            pass(batch);
        })
    }
}
