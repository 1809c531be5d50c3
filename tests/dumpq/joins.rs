//! A join finds by its index what trying every pair finds, and tries few pairs.

use fastrand::Rng;

use crate::support::{Run, Scratch};

/// Many are equal across types, or under a collation.
const VALUES: &[&str] = &[
    "0",
    "1",
    "2",
    "3",
    "1.0",
    "-0.0",
    "2.5",
    r#"{"$numberLong":"2"}"#,
    r#"{"$numberLong":"9007199254740993"}"#,
    "9007199254740992.0",
    r#"{"$numberDecimal":"2.50"}"#,
    r#"{"$numberDecimal":"NaN"}"#,
    r#"{"$numberDouble":"NaN"}"#,
    "null",
    r#"{"$undefined":true}"#,
    r#"{"$minKey":1}"#,
    r#"{"$maxKey":1}"#,
    r#""a""#,
    r#""A""#,
    r#""ab""#,
    r#""B""#,
    "true",
    r#"{"$date":{"$numberLong":"1"}}"#,
    "[]",
    "[1]",
    r#"[1.0,2,"a",null,1]"#,
    r#"{"a":1}"#,
    r#"{"a":1.0}"#,
];

/// `F` stands for a field of the other side, and `V` for a variable.
const TESTS: &[&str] = &[
    "{$eq: [F, V]}",
    "{$eq: [V, F]}",
    "{$eq: [{$type: F}, {$type: V}]}",
    "{$lt: [F, V]}",
    "{$lte: [V, F]}",
    "{$gt: [F, V]}",
    "{$gte: [V, F]}",
    "{$gt: [V, F]}",
    "{$ne: [F, V]}",
    "{$in: [F, [V, 2]]}",
    "{$and: [{$isArray: V}, {$in: [F, V]}]}",
    "{$and: [{$isArray: F}, {$in: [V, F]}]}",
    "{$and: [{$cond: [{$isArray: V}, {$ne: [F, V]}, false]}, {$in: [F, V]}]}",
    "{$and: [{$cond: [{$isArray: F}, {$ne: [F, V]}, false]}, {$in: [V, F]}]}",
    "{$eq: [V, null]}",
    "{$isNumber: F}",
];

const ENDINGS: &[&str] = &[
    "",
    "{$limit: 2},",
    "{$skip: 1}, {$limit: 1},",
    "{$sort: {a: -1}}, {$limit: 1},",
    "{$sort: {b: 1, _id: -1}},",
    "{$match: {c: {$ne: 1}}},",
];

fn pick(choices: &[&'static str], random: &mut Rng) -> &'static str {
    choices[random.usize(..choices.len())]
}

fn collection(count: usize, random: &mut Rng) -> String {
    let document = |id| {
        // Some documents are large enough to be stored once for all their keys.
        let mut text = format!(r#"{{"_id":{id},"pad":"{}""#, "x".repeat(if id % 9 == 0 { 3000 } else { 0 }));
        for name in ["a", "b", "c"] {
            let values = if random.bool() { &VALUES[..5] } else { VALUES };
            text.extend((random.u8(..10) > 0).then(|| format!(r#","{name}":{}"#, pick(values, random))));
        }
        text + "}\n"
    };
    (0..count).map(document).collect()
}

fn condition(depth: usize, random: &mut Rng) -> String {
    if depth == 0 || random.u8(..4) == 0 {
        let (field, variable) = (pick(&["'$a'", "'$b'", "'$c'"], random), pick(&["'$$a'", "'$$b'", "'$$c'"], random));
        return pick(TESTS, random).replace('F', field).replace('V', variable);
    }
    let parts = Vec::from_iter((0..random.usize(2..4)).map(|_| condition(depth - 1, random)));
    format!("{{{}: [{}]}}", pick(&["$and", "$and", "$or"], random), parts.join(", "))
}

#[test]
fn an_index_finds_what_trying_each_pair_does() {
    let (scratch, random) = (Scratch::default(), &mut Rng::with_seed(1));
    scratch.write("outer.json", collection(12, random)).write("other.json", collection(150, random));
    let mut joined = 0;
    for _ in 0..60 {
        let query = match random.u8(..4) {
            0 => format!("{{$or: [{{$expr: {}}}, {{b: 1, $expr: {}}}]}}", condition(1, random), condition(0, random)),
            _ => format!("{{$expr: {}}}", condition(2, random)),
        };
        let pipeline = format!(
            "{{$lookup: {{from: 'other', {} let: {{a: '$a', b: '$b', c: '$c'}}, as: 'j', pipeline: [{{$match: {query}}}, {} {}]}}}}",
            pick(&["", "", "localField: 'c', foreignField: 'a',"], random),
            pick(ENDINGS, random),
            pick(&["", "{$unset: 'a'}"], random),
        );
        let collation = pick(&["--collation={locale: 'simple'}", "--collation={locale: 'en', strength: 2}"], random);
        let run = |flags: &[&str]| scratch.run(&[&[&pipeline, "outer.json", collation], flags].concat());
        let plain = run(&["--no-optimize"]).text();
        joined += plain.matches("_id").count() - 12;
        for flags in [&[][..], &["-j2", "--task-size=2K", "--memory=4K"]] {
            let Run { stdout, stderr, .. } = run(flags);
            assert_eq!(stdout, plain, "{pipeline} with {collation} {flags:?}: {stderr}");
        }
    }
    assert!(joined > 3000, "{joined}");
}

/// Each join starts with a test that fails on a pair that is far apart, so the index must never offer one.
#[test]
fn an_index_offers_only_the_pairs_that_match() {
    let scratch = Scratch::default();
    let line = |n: i32| format!(r#"{{"tenant":1,"k":{0},"next":{1},"name":"{0:040}"}}"#, n * 7 % 600, n * 7 % 600 + 1);
    scratch.write("rows.json", (0..600).map(line).collect::<String>());
    let near = "{$divide: [1, {$toInt: {$lte: [{$abs: {$subtract: ['$k', '$$k']}}, 1]}}]}";
    for (test, rest, count) in [
        ("{$eq: ['$tenant', '$$tenant']}, {$eq: ['$k', '$$k']}", "", 600),
        ("{$or: [{$eq: ['$k', '$$k']}, {$eq: ['$next', '$$k']}, {$eq: ['$name', '$$name']}]}", "", 1199),
        ("{$eq: ['$tenant', '$$tenant']}, {$gte: ['$k', '$$k']}, {$lte: ['$k', '$$next']}", "", 1199),
        ("{$lte: ['$k', '$$k']}, {$gt: ['$next', '$$k']}", "", 600),
        ("{$lt: ['$name', '$$name']}", "{$sort: {name: -1}}, {$limit: 1}", 599),
    ] {
        let pipeline = format!(
            "{{$lookup: {{from: 'rows', let: {{tenant: '$tenant', k: '$k', next: '$next', name: '$name'}}, as: 'j', \
             pipeline: [{{$match: {{$expr: {{$and: [{near}, {test}]}}}}}}, {rest}]}}}}, {{$unwind: '$j'}}, {{$count: 'n'}}"
        );
        for memory in ["--memory=1G", "--memory=8K"] {
            assert_eq!(scratch.run(&[&pipeline, "rows.json", memory]).text(), format!("{{\"n\":{count}}}\n"), "{test}");
        }
        scratch.run(&[&pipeline, "rows.json", "--no-optimize"]).fails(1, &["$divide"]);
    }
}

#[test]
fn a_document_that_cannot_be_sorted_is_an_error_only_if_it_is_joined() {
    let scratch = Scratch::default();
    scratch.write("other.json", r#"{"k":1,"a":1} {"k":2,"a":2} {"k":2,"a":[3],"b":[4]}"#);
    let pipeline = "{$lookup: {from: 'other', localField: 'k', foreignField: 'k', as: 'j', \
                    pipeline: [{$sort: {a: 1, b: 1}}, {$limit: 1}]}}";
    let run = |outer: &str| scratch.write("outer.json", outer).run(&[pipeline, "outer.json"]);
    assert_eq!(run(r#"{"k":1}"#).text(), "{\"k\":1,\"j\":[{\"k\":1,\"a\":1}]}\n");
    run(r#"{"k":2}"#).fails(1, &["stage 1 ($sort) in stage 1 ($lookup)", "two different arrays"]);
}
