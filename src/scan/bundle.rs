//! Reading many small files, several to a task, since a task for each would cost more than its documents.

use anyhow::Result;

use super::{Reading, stream_feeds};
use crate::exec::{Env, Stream, Task};
use crate::input::{Bytes, Feed};

/// How many files all the threads may hold open for this.
const MOST_OPEN: usize = 128;

/// As [`stream_feeds`], for feeds that never keep their reader waiting.
pub fn stream<'p>(
    feeds: impl Iterator<Item = Result<Feed>> + Send + 'p,
    reading: &'p Reading,
    env: Env<'p>,
) -> Stream<'p> {
    let most = (MOST_OPEN / env.threads).clamp(1, 32);
    let is_small = move |feed: &Result<Feed>| match feed {
        Ok(Feed { bytes: Bytes::File(file, _), .. }) => {
            file.metadata().is_ok_and(|file| file.len() <= (2 * env.runtime.task_size() / most) as u64)
        }
        _ => false,
    };
    let mut feeds = feeds.map(move |feed| (is_small(&feed), feed)).peekable();
    let next = move || {
        let small = std::iter::from_fn(|| feeds.next_if(|(is_small, _)| *is_small));
        let bundle: Vec<_> = small.take(most).map(|(_, feed)| feed).collect();
        if bundle.is_empty() {
            return Some(stream_feeds(std::iter::once(feeds.next()?.1), reading, env).0);
        }
        let task = Task::of_batches(Env { label: "", ..env }, move |pass| {
            stream_feeds(bundle.into_iter(), reading, env).pass_all(pass)
        });
        Some(Box::new(std::iter::once(task)))
    };
    Stream::new(std::iter::from_fn(next).flatten())
}
