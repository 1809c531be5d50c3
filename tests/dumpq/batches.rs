//! Stages work on batches and columns, and nobody can tell.

use proptest::prelude::*;

use crate::support::{Scratch, seeded};

/// Those that compute fail where their field is 0, or is text.
const STAGES: [&str; 5] = [
    "{$set: {x: {$divide: [1, '$a']}}}",
    "{$match: {$expr: {$gt: [{$mod: [7, '$b']}, -1]}}}",
    "{$unwind: '$items'}",
    "{$set: {y: {$divide: [1, '$items']}}}",
    "{$skip: 3}, {$limit: 150}",
];
const GROUP: &str = "{$group: {_id: {k: {$mod: ['$a', 3]}, b: {$divide: [6, '$b']}}, n: {$sum: {$multiply: ['$c', 2]}}, \
    big: {$sum: {$cond: [{$gt: ['$c', 4]}, '$c', {$divide: [1, '$d']}]}}, o: {$max: {$ifNull: ['$e', '$a']}}}}";

fn document() -> impl Strategy<Value = String> {
    let number = || prop_oneof![1 => Just("0"), 1 => Just("\"text\""), 8 => Just("null"), 200 => Just("2.5"), 300 => Just("5"), 200 => Just("1")];
    (prop::array::uniform5(number()), prop::collection::vec(number(), 0..4)).prop_map(|([a, b, c, d, e], items)| {
        format!("{{\"a\": {a}, \"b\": {b}, \"c\": {c}, \"d\": {d}, \"e\": {e}, \"items\": [{}]}}\n", items.join(","))
    })
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn results_and_the_first_error_are_those_of_a_document_at_a_time(
        documents in prop::collection::vec(document(), 70..200),
        stages in prop::sample::subsequence(STAGES.to_vec(), 0..5),
        groups: bool,
    ) {
        let last = if groups { GROUP } else { "{$unset: 'pad'}" };
 let pipeline = [&stages[..], &[last]].concat().join(",");
        // A document this long fills a batch by itself.
        let padded = documents.iter().map(|line| line.replace("]}", &format!(r#"], "pad": "{}"}}"#, "x".repeat(33 << 10))));
        let [together, apart] = [documents.concat(), padded.collect()].map(|text| {
            Scratch::default().write("a.json", text).run(&[&pipeline, "a.json", "-j1", "--no-optimize", "--task-size", "16M"])
        });
        prop_assert_eq!(together, apart);
    }
}

#[test]
fn a_batch_of_large_computed_values_gives_way_and_loses_nothing() {
    let input: String = (0..100).map(|n| format!("{{\"n\": {n}}}\n")).collect();
    let pipeline = "{$set: {all: {$range: [0, {$multiply: ['$n', 400]}]}}}, \
        {$group: {_id: {$mod: ['$n', 2]}, n: {$sum: 1}, items: {$sum: {$size: {$concatArrays: ['$all', '$all']}}}}}";
    let expected = "{\"_id\":0,\"n\":50,\"items\":1960000}\n{\"_id\":1,\"n\":50,\"items\":2000000}\n";
    assert_eq!(Scratch::default().pipe(&[pipeline], input).text(), expected);
}

#[test]
fn a_column_has_the_first_of_a_repeated_name() {
    let input = r#"{"b": 0, "a": 1} {"a": 10, "a": 100, "b": 0}"#;
    let run = Scratch::default().pipe(&["{$group: {_id: '$b', a: {$sum: '$a'}}}"], input);
    assert_eq!(run.text(), "{\"_id\":0,\"a\":11}\n");
}
