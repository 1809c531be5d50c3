//! Sorts, windows and buckets on enough documents to fill pages and tie digests, judged by plain loops.

use serde_json::{Map, Value, json};

use crate::support::Scratch;

const ROWS: usize = 6000;

fn rows(mut make: impl FnMut(usize, &mut fastrand::Rng) -> Value) -> Vec<Value> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..ROWS).map(|row| make(row, &mut random)).collect()
}

/// In memory on one thread and on several, and through the disk.
#[track_caller]
fn check(pipeline: &str, rows: &[Value], expected: &[Value]) {
    let lines = |rows: &[Value]| rows.iter().map(|row| format!("{row}\n")).collect::<String>();
    let (scratch, expected) = (Scratch::default(), lines(expected));
    scratch.write("input.json", lines(rows));
    for flags in [&["-j1"][..], &["-j3", "--task-size=8K"], &["-j2", "--task-size=20K", "--memory=200K"]] {
        let found = scratch.run(&[&[pipeline, "input.json"], flags].concat()).text();
        let difference = found.lines().zip(expected.lines()).find(|(found, expected)| found != expected);
        assert_eq!((difference, found.len()), (None, expected.len()), "{pipeline} with {flags:?}");
    }
}

#[test]
fn keys_sort_however_far_in_they_differ() {
    for shared in [0, 7, 30, 400] {
        let rows = rows(|row, random| {
            let start = ["a", "ab", "\u{7f}é"][random.usize(..3)].repeat(1 + random.usize(..2) * 9);
            let text = format!("{start}{}{}", "-".repeat(shared), random.u32(..40));
            json!({"text": text, "n": random.i64(-3..3) << random.u32(..60), "row": row})
        });
        let mut sorted = rows.clone();
        sorted.sort_by_key(|row| (std::cmp::Reverse(row["text"].as_str().map(str::to_owned)), row["n"].as_i64()));
        check("{$sort: {text: -1, n: 1}}", &rows, &sorted);
        if shared == 30 {
            check("{$sort: {text: -1, n: 1}}, {$limit: 700}", &rows, &sorted[..700]);
        }
    }
}

#[test]
fn documents_come_out_of_a_sort_as_they_went_in() {
    // More names than get numbers, and strings and arrays on both sides of what a byte can count.
    let rows = rows(|row, random| {
        let name = |random: &mut fastrand::Rng| format!("{}{}", "n".repeat(random.usize(..140)), random.u32(..9));
        let items = vec![json!([]); if row % 100 == 0 { 250 + row / 100 } else { row % 3 }];
        let inner = Map::from_iter([(name(random), json!({"": null})), (name(random), json!(items))]);
        json!({"row": row, name(random): "s".repeat(row % 100), "inner": inner})
    });
    check("{$sort: {row: -1}}", &rows, &Vec::from_iter(rows.iter().rev().cloned()));
    let slim = Vec::from_iter(rows.iter().rev().map(|row| json!({"inner": row["inner"]})));
    check("{$sort: {row: -1}}, {$project: {inner: 1}}", &rows, &slim);
}

#[test]
fn windows_reach_across_pages() {
    let pipeline = "{$setWindowFields: {partitionBy: '$k', sortBy: {row: 1}, output: {
        sum: {$sum: '$row', window: {documents: ['unbounded', 'current']}},
        far: {$shift: {output: '$row', by: 900}},
        'last.two': {$lastN: {input: '$row', n: 2}, window: {documents: [-5, 0]}}}}}";
    // Two partitions are large, and lie among small ones.
    let rows = rows(|row, random| json!({"k": ([100, 700, random.u32(..1000)][row % 3]), "row": row}));
    let mut sorted = rows.clone();
    sorted.sort_by_key(|row| row["k"].as_u64());
    let partitions = sorted.chunk_by(|a, b| a["k"] == b["k"]).flat_map(|partition| {
        let numbers = Vec::from_iter(partition.iter().filter_map(|row| row["row"].as_u64()));
        partition.iter().enumerate().map(move |(at, row)| {
            let (sum, two) = (numbers[..=at].iter().sum::<u64>(), &numbers[at.saturating_sub(1)..=at]);
            json!({"k": row["k"], "row": row["row"], "sum": sum, "far": numbers.get(at + 900), "last": {"two": two}})
        })
    });
    check(pipeline, &rows, &Vec::from_iter(partitions));
}

#[test]
fn automatic_buckets_keep_equal_values_together() {
    for spread in [12, 1 << 20] {
        let rows = rows(|row, random| json!({"v": random.u64(..spread), "row": row}));
        let mut rest = rows.clone();
        rest.sort_by_key(|row| row["v"].as_u64());
        let mut expected = Vec::new();
        while !rest.is_empty() {
            let last = rest[if expected.len() == 7 { rest.len() } else { rest.len().min(ROWS / 8) } - 1]["v"].clone();
            let bucket = Vec::from_iter(rest.drain(..rest.partition_point(|row| row["v"].as_u64() <= last.as_u64())));
            let id = json!({"min": bucket[0]["v"], "max": rest.first().map_or(&last, |next| &next["v"])});
            let first = bucket.iter().min_by_key(|row| row["row"].as_u64());
            expected.push(json!({"_id": id, "n": bucket.len(), "first": first}));
        }
        for first in ["'$$ROOT'", "{v: '$v', row: '$row'}"] {
            let output = format!("{{n: {{$sum: 1}}, first: {{$first: {first}}}}}");
            check(&format!("{{$bucketAuto: {{groupBy: '$v', buckets: 8, output: {output}}}}}"), &rows, &expected);
        }
    }
}

#[test]
fn the_random_numbers_of_a_sample_are_refused() {
    let pipeline = "{$sample: {size: 1}}, {$set: {r: {$meta: 'randVal'}}}";
    Scratch::default().pipe(&[pipeline], "{}").fails(2, &["randVal", "use $rand"]);
}
