//! The ways of running that only larger inputs reach, judged by plain loops.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use crate::support::Scratch;

const ROWS: u64 = 20_000;

/// The key of a row, from its number and a random one.
type Keying = fn(u64, u64) -> u64;

const KEYINGS: &[Keying] = &[
    |_, random| random % 3,
    |_, random| random % 9000,
    |_, random| random,
    |row, _| row / 3,
    |row, random| if row < ROWS / 2 { row / 4 } else { random % 3000 },
];

/// Runs `pipeline` on rows of a key and a value, and gives those rows and each way's result.
fn run(keying: Keying, spread: u64, pipeline: &str) -> (Vec<(u64, u64)>, [Vec<Value>; 3]) {
    let mut random = fastrand::Rng::with_seed(1);
    let rows = Vec::from_iter((0..ROWS).map(|row| (keying(row, random.u64(..1 << 30)), random.u64(..spread))));
    let line = |(row, (k, v))| format!("{}\n", json!({"k": k, "v": v, "row": row}));
    let scratch = Scratch::default();
    scratch.write("input.json", rows.iter().copied().enumerate().map(line).collect::<String>());
    let ways = [&["-j1"][..], &["-j3", "--task-size=100K"], &["-j2", "--task-size=300K", "--memory=200K"]];
    let results = ways.map(|flags| scratch.run(&[&[pipeline, "input.json"], flags].concat()).text());
    (rows, results.map(|text| text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()))
}

/// The values of each key, with the keys in the order first seen.
fn grouped<T: Copy>(rows: impl IntoIterator<Item = (u64, T)>) -> Vec<(u64, Vec<T>)> {
    let (mut groups, mut places) = (Vec::<(u64, Vec<T>)>::new(), HashMap::new());
    for (key, value) in rows {
        let place = *places.entry(key).or_insert(groups.len());
        groups.extend((place == groups.len()).then(|| (key, Vec::new())));
        groups[place].1.push(value);
    }
    groups
}

#[test]
fn groups_are_right_however_their_keys_fall() {
    for keying in KEYINGS {
        let (rows, results) =
            run(*keying, 1000, "{$group: {_id: '$k', n: {$sum: 1}, s: {$sum: '$v'}, l: {$last: '$v'}}}");
        let result = |(k, all): (u64, Vec<u64>)| json!({"_id": k, "n": all.len(), "s": all.iter().sum::<u64>(), "l": all.last()});
        let expected = Vec::from_iter(grouped(rows).into_iter().map(result));
        assert!(results.iter().all(|found| *found == expected));
    }
}

#[test]
fn large_sets_keep_each_value_once_in_the_order_first_seen() {
    for spread in [300, 5000, 1 << 30] {
        let (rows, results) = run(|_, random| random % 2, spread, "{$group: {_id: '$k', v: {$addToSet: '$v'}}}");
        let mut seen = HashSet::new();
        let distinct = grouped(rows.into_iter().filter(|row| seen.insert(*row)));
        let expected = Vec::from_iter(distinct.into_iter().map(|(k, v)| json!({"_id": k, "v": v})));
        assert!(results.iter().all(|found| *found == expected));
    }
}

/// The numbers of the rows with their keys, by falling value and then in their order.
fn sorted(rows: &[(u64, u64)]) -> Vec<(u64, usize)> {
    let mut numbers = Vec::from_iter(0..rows.len());
    numbers.sort_by_key(|row| std::cmp::Reverse(rows[*row].1));
    numbers.into_iter().map(|row| (rows[row].0, row)).collect()
}

#[test]
fn the_ends_of_sorted_groups_need_no_full_sort() {
    let pipeline = "{$sort: {v: -1}}, {$group: {_id: '$k', f: {$first: '$row'}, n: {$sum: 1}, l: {$last: '$row'}}}";
    for keying in &KEYINGS[..2] {
        let (rows, results) = run(*keying, 50, pipeline);
        let result = |(k, all): (u64, Vec<usize>)| json!({"_id": k, "f": all[0], "n": all.len(), "l": all.last()});
        let expected = Vec::from_iter(grouped(sorted(&rows)).into_iter().map(result));
        assert!(results.iter().all(|found| *found == expected));
    }
    let plan = Scratch::default().pipe(&[pipeline, "--explain"], "{}").text();
    assert!(plan.contains("sorts only the groups"), "{plan}");
}

#[test]
fn the_top_documents_are_found_while_reading() {
    for spread in [2, 1 << 30] {
        let (rows, results) = run(|row, _| row, spread, "{$sort: {v: -1}}, {$skip: 2}, {$limit: 5}");
        let expected =
            Vec::from_iter(sorted(&rows)[2..7].iter().map(|(k, row)| json!({"k": k, "v": rows[*row].1, "row": row})));
        assert!(results.iter().all(|found| *found == expected));
    }
    // A document that is skipped keeps no other out.
    let input = "{\"v\":9,\"id\":{\"$oid\":\"bad\"}}\n".to_owned() + &"{\"v\":1}\n".repeat(100);
    assert_eq!(
        Scratch::default().pipe(&["{$sort: {v: -1}}, {$limit: 1}", "--skip-invalid"], input).text(),
        "{\"v\":1}\n"
    );
}

#[test]
fn many_files_are_read_in_their_order() {
    let (scratch, names) = (Scratch::default(), Vec::from_iter((0..100).rev().map(|n| format!("{n}.json"))));
    // A few are too large to share a task.
    let line = |name: &String| format!("{{\"in\":\"{name}\"}}\n").repeat(if name.starts_with('5') { 5000 } else { 2 });
    names.iter().for_each(|name| _ = scratch.write(name, line(name)));
    let args = Vec::from_iter(["[]", "-j2"].into_iter().chain(names.iter().map(String::as_str)));
    assert_eq!(scratch.run(&args).text(), names.iter().map(line).collect::<String>());
    scratch.write("40.json", "{}\n{").run(&args).fails(1, &["40.json, line 2"]);
    ["30.json", "70.json"].iter().for_each(|name| std::fs::remove_file(scratch.path(name)).unwrap());
    scratch.run(&args).fails(1, &["70.json"]);
}
