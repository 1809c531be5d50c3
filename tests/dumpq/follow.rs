//! `--follow`, on files that grow and rotate.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use bstr::ByteSlice;

use crate::support::{Scratch, project};

/// A running dumpq, whose output goes to the files `out` and `err`.
struct Live<'s> {
    child: Child,
    scratch: &'s Scratch,
}

impl<'s> Live<'s> {
    fn start(scratch: &'s Scratch, args: &[&str]) -> Self {
        let [out, err] = ["out", "err"].map(|name| File::create(scratch.path(name)).unwrap());
        Self { child: scratch.command(args).stdin(Stdio::piped()).stdout(out).stderr(err).spawn().unwrap(), scratch }
    }

    fn append(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        let mut file = File::options().append(true).create(true).open(self.scratch.path(name)).unwrap();
        file.write_all(bytes.as_ref()).unwrap();
        self
    }

    /// Waits until the file `name` passes `test`.
    #[track_caller]
    fn until(&self, name: &str, test: impl Fn(&[u8]) -> bool) {
        let (started, read) = (Instant::now(), || fs::read(self.scratch.path(name)));
        while !read().is_ok_and(|bytes| test(&bytes)) {
            let (found, errors) = (read().unwrap_or_default(), self.scratch.read("err"));
            assert!(started.elapsed().as_secs() < 30, "{name} stays {:?}; {}", found.as_bstr(), errors.as_bstr());
            sleep(Duration::from_millis(10));
        }
    }

    #[track_caller]
    fn shows(&self, name: &str, content: impl AsRef<[u8]>) {
        self.until(name, |found| found == content.as_ref());
    }
}

impl Drop for Live<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Long enough for dumpq to have looked at the file.
fn pause() {
    sleep(Duration::from_millis(150));
}

fn numbered(numbers: impl IntoIterator<Item = u32>) -> String {
    numbers.into_iter().map(|n| format!("{{\"n\":{n}}}\n")).collect()
}

#[test]
fn half_written_documents_are_awaited() {
    for (format, name) in [("json", "fixtures/books.json"), ("bson", "fixtures/books.bson")] {
        let (scratch, bytes) = (Scratch::default(), fs::read(project(name)).unwrap());
        let live = Live::start(scratch.write("log", ""), &["--follow", "[]", "log", "--format", format]);
        live.until("out", <[u8]>::is_empty);
        for piece in [&bytes[..9], &bytes[9..300], &bytes[300..301], &bytes[301..]] {
            pause();
            live.append("log", piece);
        }
        live.shows("out", bytes);
    }
}

#[test]
fn a_renamed_file_is_finished_before_its_successor() {
    let scratch = Scratch::default();
    let live = Live::start(scratch.write("log", numbered([1])), &["--follow", "[]", "log"]);
    live.shows("out", numbered([1]));
    fs::rename(scratch.path("log"), scratch.path("log.1")).unwrap();
    pause();
    live.append("log.1", numbered([2])).append("log", "");
    pause();
    live.append("log.1", numbered([3])).append("log", numbered([4])).shows("out", numbered(1..=4));
}

#[test]
fn a_truncated_file_is_read_from_its_start() {
    let scratch = Scratch::default();
    let live = Live::start(scratch.write("log", numbered(1..=2)), &["--follow", "[]", "log"]);
    live.shows("out", numbered(1..=2));
    scratch.write("log", numbered([3]));
    live.shows("out", numbered(1..=3));
    // It is longer than before by the time dumpq looks.
    scratch.write("log", numbered(4..=8));
    live.shows("out", numbered(1..=8));
    // The writer keeps its offset.
    File::create(scratch.path("log")).unwrap().write_all_at(numbered([9]).as_bytes(), 40).unwrap();
    live.shows("out", numbered(1..=9));
}

#[test]
fn each_result_is_that_of_a_plain_run() {
    let accumulators = "first: {$first: '$n'}, last: {$last: '$n'}, all: {$push: '$n'}, set: {$addToSet: '$n'}, \
        mean: {$avg: '$n'}, spread: {$stdDevPop: '$n'}, top: {$topN: {n: 2, sortBy: {n: -1}, output: '$n'}}, \
        least: {$minN: {n: 2, input: '$n'}}, tail: {$lastN: {n: 2, input: '$n'}}, merged: {$mergeObjects: '$$ROOT'}, \
        middle: {$median: {input: '$n', method: 'approximate'}}";
    let pipelines = [
        &format!("{{$group: {{_id: {{$mod: [{{$toInt: {{$divide: ['$n', 7]}}}}, 5]}}, {accumulators}}}}}"),
        "{$skip: 3}, {$sortByCount: {$mod: ['$n', 3]}}, {$limit: 2}",
        "{$set: {k: {$mod: ['$n', 11]}}}, {$sort: {k: -1}}, {$skip: 1}, {$limit: 3}",
        "{$setWindowFields: {sortBy: {n: -1}, output: {rank: {$rank: {}}}}}",
        "{$unionWith: {pipeline: [{$documents: [{n: 0}]}]}}",
        "{$match: {n: {$gt: 5}}}",
    ];
    for pipeline in pipelines {
        let scratch = Scratch::default();
        let args = ["--follow", pipeline, "log", "-o", "result.json", "--task-size", "64"];
        let live = Live::start(scratch.write("log", ""), &args);
        for numbers in [0..0, 0..12, 12..13, 13..60] {
            live.append("log", numbered(numbers)).shows("result.json", scratch.run(&[pipeline, "log"]).bytes());
        }
    }
}

#[test]
fn a_pipe_gets_each_different_result_once() {
    let scratch = Scratch::default();
    let live =
        Live::start(scratch.write("log", numbered([5])), &["--follow", "{$group: {_id: 0, n: {$max: '$n'}}}", "log"]);
    live.shows("out", "{\"_id\":0,\"n\":5}\n\n");
    live.append("log", numbered([4]));
    (0..3).for_each(|_| pause());
    live.append("log", numbered([6])).shows("out", "{\"_id\":0,\"n\":5}\n\n{\"_id\":0,\"n\":6}\n\n");
}

#[test]
fn a_repeated_merge_counts_nothing_twice_and_undoes_nothing() {
    const TARGET: &str = "dumpq-out/test/sums.bson";
    let merge = "{$group: {_id: 0, n: {$sum: '$n'}}}, \
        {$merge: {into: 'sums', whenMatched: [{$set: {n: {$add: ['$n', '$$new.n']}}}]}}";
    let scratch = Scratch::default();
    let sum = |n: u32| scratch.pipe(&["[]", "--format", "bson"], format!("{{\"_id\":0,\"n\":{n}}}")).bytes();
    scratch.pipe(&[merge], numbered([100])).bytes();
    let mut live = Live::start(scratch.write("log", numbered([1])), &["--follow", merge, "log"]);
    live.shows(TARGET, sum(101));
    live.append("log", numbered([2])).shows(TARGET, sum(103));

    scratch.pipe(&[merge], numbered([1000])).bytes();
    live.append("log", numbered([3])).until("err", |text| text.contains_str("something else has changed"));
    assert_eq!((live.child.wait().unwrap().code(), scratch.read(TARGET)), (Some(1), sum(1103)));
}

#[test]
fn a_sheet_grows_and_loses_no_column() {
    let scratch = Scratch::default();
    let live = Live::start(scratch.write("log", numbered([1])), &["--follow", "[]", "log", "--format", "csv"]);
    live.shows("out", "n\n1\n");
    live.append("log", "{\"late\":true,\"n\":2}\n").shows("out", "n\n1\n2,true\n");
    live.shows("err", "dumpq: column 2, which came after the header, is late\n");
}

#[test]
fn a_table_on_a_slow_pipe_does_not_wait_for_a_full_page() {
    let scratch = Scratch::default();
    let live = Live::start(&scratch, &["[]", "--format", "table"]);
    live.child.stdin.as_ref().unwrap().write_all(numbered([42]).as_bytes()).unwrap();
    live.until("out", |text| text.contains_str("│ 42 │"));
}

#[test]
fn skipped_documents_are_told_of_at_once() {
    let scratch = Scratch::default();
    let live = Live::start(scratch.write("log", numbered([1])), &["--follow", "--skip-invalid", "[]", "log"]);
    live.append("log", "{\"n\":oops}\n{\"n\":2}\n").shows("out", numbered(1..=2));
    live.until("err", |text| text.starts_with(b"dumpq: skipped log, line 2"));
}

#[test]
fn it_ends_with_standard_input_or_a_limit() {
    let scratch = Scratch::default();
    scratch.pipe(&["--follow", "{$count: 'n'}", "-o", "count.json"], numbered(0..3)).bytes();
    assert_eq!(scratch.read("count.json"), numbered([3]).as_bytes());
    scratch.pipe(&["--follow", "{$count: 'n'}", "-o", "count.json", "--fail-empty"], "").fails(1, &["no result"]);
    assert_eq!(scratch.read("count.json"), numbered([3]).as_bytes());
    assert_eq!(scratch.write("log", numbered(0..5)).run(&["--follow", "{$limit: 2}", "log"]).text(), numbered(0..2));
}

#[test]
fn what_cannot_be_followed_is_refused() {
    let sample = |name: &str| project("tests/data/samples").join(name).display().to_string();
    let cases: [(&[&str], _); 7] = [
        (&["[]", &sample("bson/orders.bson.zst")], "needs plain JSON or BSON"),
        (&["[]", &sample("customers.archive")], "needs plain JSON or BSON"),
        (&["[]", &sample("dump"), "-c", "customers"], "takes a file"),
        (&["[]", "log", "log"], "takes one file"),
        (&["{$documents: []}"], "needs an input"),
        (&["{$count: 'n'}", "log", "--format", "bson"], "add -o FILE"),
        (&["{$bucketAuto: {groupBy: '$$SOURCE.file', buckets: 1}}", "log"], "kept with a $set"),
    ];
    for (args, message) in cases {
        Scratch::default().write("log", numbered([1])).run(&[&["--follow"], args].concat()).fails(2, &[message]);
    }
}
