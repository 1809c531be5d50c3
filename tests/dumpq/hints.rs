//! Hints after a `$match` that passed nothing.

use crate::support::{Run, Scratch};

const ORDERS: &str = r#"{"_id":{"$oid":"65e199100000000000000001"},"no":1,"zip":"10115","at":{"$date":"2024-03-01T09:00:00Z"},"ship":{"city":"Berlin"},"items":[{"sku":"a"}]}
{"_id":{"$oid":"65e199100000000000000002"},"no":2,"zip":"20095","at":null,"items":[]}
"#;

/// A pipeline, and a part of its one hint.
const SLIPS: &[(&str, &str)] = &[
    ("{$match: {zpi: '1'}}", "stage 1 ($match) passed nothing: there is no field zpi in the input; did you mean zip?"),
    ("{$match: {city: /^B/}}", "no field city in the input; did you mean ship.city?"),
    ("{$match: {'items.skew': {$exists: true}}}", "did you mean items.sku?"),
    ("{$match: {$expr: {$gt: ['$No', 0]}}}", "did you mean no?"),
    ("{$match: {_id: '65e199100000000000000001'}}", r#"write ObjectId("65e199100000000000000001")"#),
    ("{$match: {$expr: {$eq: ['$_id', '65e199100000000000000001']}}}", "_id holds ObjectIds"),
    ("{$match: {_id: 'x'}}", "_id holds ObjectIds, but the filter has the string \"x\"\n"),
    (
        "{$match: {at: {$gte: '2024-03-01'}}}",
        r#"at holds dates, but the filter has the string "2024-03-01"; write ISODate("#,
    ),
    (
        "{$match: {no: {$in: ['1', '2']}}}, {$count: 'n'}",
        "no holds numbers, but the filter has the string \"1\"; write 1\n",
    ),
    (
        "{$match: {zip: 10115}}, {$group: {_id: '$no'}}",
        r#"zip holds strings, but the filter has the int 10115; write "10115""#,
    ),
    ("{$match: {no: '$$n'}}", r#""$$n" is plain text outside $expr"#),
    (
        "{$group: {_id: '$zip', total: {$sum: 1}}}, {$match: {totl: 1}}, {$match: {x: {$ne: 1}}}",
        "stage 2 ($match) passed nothing: there is no field totl in the documents that reach it; did you mean total?",
    ),
];

const SOUND: &[&str] = &[
    "{$match: {no: 3}}",
    "{$match: {no: 2.5, 'items.0.sku': 'b', 'ship.city': 'Bonn'}}",
    "{$match: {no: {$in: ['1', 7]}}}",
    "{$match: {no: 3, deleted: {$ne: true}, gone: null, old: {$exists: false}}}",
    "{$match: {$or: [{no: 1}, {zpi: 1}]}}, {$skip: 1}",
    "{$match: {no: 3}}, {$group: {_id: 1}}, {$match: {totl: 1}}",
];

fn both_ways(pipeline: &str, input: &str) -> [Run; 2] {
    let scratch = Scratch::default();
    [scratch.write("orders.json", input).run(&[pipeline, "orders.json"]), scratch.pipe(&[pipeline], input)]
}

#[test]
fn a_slip_is_named() {
    for (pipeline, hint) in SLIPS {
        for run in both_ways(pipeline, ORDERS) {
            let run = run.fails(0, &["hint: ", hint]);
            assert_eq!((run.stdout.len(), run.stderr.lines().count()), (0, 1), "{pipeline}: {}", run.stderr);
        }
    }
}

#[test]
fn a_selective_filter_gets_no_hint() {
    let cases = SOUND.iter().map(|pipeline| (*pipeline, ORDERS)).chain([("{$match: {zpi: 1}}", "")]);
    for (pipeline, input) in cases {
        both_ways(pipeline, input)
            .iter()
            .for_each(|run| assert_eq!((run.code, &*run.stderr), (Some(0), ""), "{pipeline}"));
    }
}

#[test]
fn no_more_is_claimed_than_was_seen() {
    let input = "{\"n\":1}\n".repeat(40_000) + "{\"rare\":1,\"n\":\"one\"}\n";
    let [file, pipe] = both_ways("{$match: {rare: 2, n: 'two'}}", &input);
    assert_eq!(file.stderr, "");
    pipe.fails(0, &["no field rare in the first 32,768 documents of the pipe"]);
}

#[test]
fn a_variable_lost_in_a_join_is_named() {
    let join = |query| {
        format!("{{$lookup: {{from: 'orders', let: {{n: '$no'}}, pipeline: [{{$match: {query}}}], as: 'same'}}}}")
    };
    let scratch = Scratch::default();
    scratch.write("orders.json", ORDERS);
    scratch.run(&[&join("{no: '$$n'}"), "orders.json"]).fails(0, &[r#"stage 1 ($lookup): "$$n" is plain text"#]);
    assert_eq!(scratch.run(&[&join("{$expr: {$eq: ['$no', '$$n']}}"), "orders.json"]).stderr, "");
}

#[test]
fn the_second_look_changes_no_figure_or_exit_code() {
    let args = ["{$match: {zpi: 1}}", "orders.json"];
    let scratch = Scratch::default();
    scratch.write("orders.json", ORDERS);
    scratch.run(&[&args[..], &["--stats"]].concat()).fails(0, &["read: 2 documents", "did you mean zip?"]);
    scratch.run(&[&args[..], &["--fail-empty"]].concat()).fails(1, &["did you mean zip?", "no result"]);
}
