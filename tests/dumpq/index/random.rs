//! Random filters and sorts on untidy documents give the same bytes with an index as without.

use fastrand::Rng;

use super::{gzip_in_pieces, skipped};
use crate::inputs::wrap::archive;
use crate::support::Scratch;

const NAMES: &[&str] = &["a", "a", "b", "b", "c", "0", "", "a.b"];
const PATHS: &[&str] = &["a", "a", "a", "b", "b", "c", "_id", "a.a", "a.b", "b.a", "a.b.a", "a.0", "b.1.a", "z", "z.a"];

/// `L` stands for more letters than an index keeps of a string.
#[rustfmt::skip]
const SCALARS: &[&str] = &[
    "null", "0", "1", "2", "-0.0", "1.0", "2.5", "NaN", "Infinity", "-Infinity", "NumberLong(1)", "9007199254740992.0",
    "NumberLong('9007199254740993')", "NumberDecimal('9007199254740993')", "NumberDecimal('1.00')", "NumberDecimal('2.5')",
    "NumberDecimal('NaN')", "NumberDecimal('-0')", "NumberDecimal('1E+400')", "NumberDecimal('0.1')", "0.1",
    "''", "'a'", "'A'", "'ab'", "'abb'", "'a.b'", "'b'", "'é'", "'x\\nab'", "'L'", "'La'", "'Lb'", "{\"$symbol\": \"ab\"}",
    "true", "false", "new Date(0)", "new Date(-5)", "Timestamp(1, 2)", "Timestamp(2, 1)", "MinKey()", "MaxKey()",
    "ObjectId('000000000000000000000001')", "ObjectId('ff0000000000000000000000')", "BinData(0, 'AQ==')",
    "BinData(5, 'AQ==')", "[]", "{}",
];

#[rustfmt::skip]
const PATTERNS: &[&str] = &[
    "/^a/", "/^ab/", "/^ab?/", "/^ab*$/", "/^abb{0}/", "/^a/i", "/^ab/m", "/^a|b/", "/^a\\.b/", "/^a.b/", "/^éb?/", "/b/",
    "/^ax\\E?/", "/^ax(?#)*/", "/^a b/x", "/\\Aab/", "/^La/", "/^L/", "/^[ab]/",
];

fn pick(rng: &mut Rng, choices: &[&str]) -> String {
    choices[rng.usize(..choices.len())]
        .replace("'L", &format!("'{}", "l".repeat(70)))
        .replace("^L", &format!("^{}", "l".repeat(70)))
}

fn list(rng: &mut Rng, most: usize, mut make: impl FnMut(&mut Rng) -> String) -> String {
    Vec::from_iter((0..rng.usize(1..=most)).map(|_| make(rng))).join(", ")
}

/// Names may repeat.
fn fields(rng: &mut Rng, depth: u8, is_data: bool) -> String {
    list(rng, 3, |rng| format!("'{}': {}", pick(rng, NAMES), value(rng, depth, is_data)))
}

fn value(rng: &mut Rng, depth: u8, is_data: bool) -> String {
    match rng.u8(..24) {
        0..3 if depth > 0 => format!("[{}]", list(rng, 3, |rng| value(rng, depth - 1, is_data))),
        3..8 if depth > 0 => format!("{{{}}}", fields(rng, depth - 1, is_data)),
        8 if is_data => pick(rng, &["undefined", "/^ab/"]),
        9..14 => rng.u8(..4).to_string(),
        _ => pick(rng, SCALARS),
    }
}

fn condition(rng: &mut Rng) -> String {
    let constant = |rng: &mut Rng| {
        let depth = u8::from(rng.u8(..4) == 0);
        value(rng, depth, false)
    };
    match rng.u8(..16) {
        0..3 => format!("$eq: {}", constant(rng)),
        3..8 => format!("{}: {}", pick(rng, &["$lt", "$lte", "$gt", "$gte"]), constant(rng)),
        8 | 9 => format!("{}: [{}]", pick(rng, &["$in", "$in", "$all", "$nin"]), list(rng, 3, constant)),
        10 => format!("$in: [{}, {}]", pick(rng, PATTERNS).replace("/^a b/x", "/a/"), constant(rng)),
        11 | 12 => format!("$regex: {}", pick(rng, PATTERNS)),
        13 => format!("$exists: {}", rng.bool()),
        14 => format!("{}: {{{}}}", pick(rng, &["$not", "$elemMatch"]), condition(rng)),
        _ => format!("$ne: {}", constant(rng)),
    }
}

fn filter(rng: &mut Rng, depth: u8) -> String {
    match rng.u8(..8) {
        0 | 1 if depth > 0 => {
            format!(
                "{{{}: [{}]}}",
                pick(rng, &["$and", "$or", "$or", "$nor"]),
                list(rng, 3, |rng| filter(rng, depth - 1))
            )
        }
        _ => format!("{{'{}': {{{}}}}}", pick(rng, PATHS), condition(rng)),
    }
}

fn stages(rng: &mut Rng) -> String {
    let top = |rng: &mut Rng| {
        let (path, direction) = (pick(rng, &["a", "b", "c", "a.b", "z"]), pick(rng, &["1", "-1"]));
        format!("{{$sort: {{'{path}': {direction}{}}}}}, {{$limit: {}}}", pick(rng, &["", ", _id: -1"]), rng.u8(1..6))
    };
    match rng.u8(..8) {
        0 => top(rng),
        1 => format!("{{$match: {}}}, {}", filter(rng, 1), top(rng)),
        _ => format!("{{$match: {}}}", filter(rng, 2)),
    }
}

/// Gives how many blocks were skipped, and how many there were.
fn compare(seed: u64) -> (u64, u64) {
    let (mut rng, scratch) = (Rng::with_seed(seed), Scratch::default());
    let text: String = (0..60).map(|id| format!("{{_id: {id}, {}}}\n", fields(&mut rng, 3, true))).collect();
    let convert = |format| scratch.pipe(&["--format", format, "[]"], &text).bytes();
    let (name, plain) = match seed % 3 {
        0 => ("c.bson", convert("bson")),
        1 => ("c.json", convert("canonical")),
        _ => ("c.archive", archive(&[("d", "c", &convert("bson")), ("d", "other", &convert("bson"))], 7)),
    };
    let name = format!("{name}{}", if seed % 4 == 3 { "" } else { ".gz" });
    scratch.write(&name, if seed % 4 == 3 { plain } else { gzip_in_pieces(&plain, &mut rng) });
    let size = format!("--block-size={}", [1, 120, 300][rng.usize(..3)]);
    scratch.run(&["index", &name, &size, "--on=a", "--on=a.b"]).bytes();

    // One run asks many questions.
    let questions = Vec::from_iter((0..120).map(|_| stages(&mut rng)));
    let collation = if seed % 5 == 4 { "{locale: 'en', strength: 1}" } else { "{}" };
    let run = |questions: &[String], flag| {
        let ask = |stages| {
            format!(
                ", {{$unionWith: {{coll: 'c', pipeline: [{stages}, {{$group: {{_id: 0, ids: {{$push: '$_id'}}}}}}]}}}}"
            )
        };
        let pipeline = format!("{{$limit: 1}}{}", String::from_iter(questions.iter().map(ask)));
        scratch.run(&[&pipeline, "-cc", "--collation", collation, &name, flag])
    };
    let (with, without) = (run(&questions, "--stats"), run(&questions, "--no-index").bytes());
    if with.stdout != without {
        let differs = |one: &&[String]| run(one, "--stats").stdout != run(one, "--no-index").stdout;
        panic!("seed {seed}: {:?} {} on\n{text}", questions.chunks(1).find(differs), with.stderr);
    }
    skipped(&with)
}

fn compare_all(seeds: std::ops::Range<u64>) {
    let (skipped, total) = seeds.map(compare).fold((0, 0), |sum, more| (sum.0 + more.0, sum.1 + more.1));
    assert!(3 * skipped > total, "only {skipped} of {total} blocks were skipped");
}

#[test]
fn an_index_changes_no_answer() {
    compare_all(0..6);
}

#[test]
fn an_index_changes_no_other_answer() {
    compare_all(6..12);
}

#[test]
#[ignore = "it takes a minute"]
fn an_index_changes_none_of_many_answers() {
    compare_all(12..150);
}
