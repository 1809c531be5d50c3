//! Long loops over arrays, which take short cuts, judged by plain loops.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::support::{Run, Scratch};

fn run(expr: &str, document: &Value) -> Run {
    let bytes = bson::serialize_to_vec(document).unwrap();
    Scratch::default().write("in.bson", bytes).run(&[&format!("{{$project: {{_id: 0, r: {expr}}}}}"), "in.bson"])
}

#[track_caller]
fn check(expr: &str, document: &Value, expected: Value) {
    // As text, so that the order of fields counts.
    assert!(run(expr, document).text() == format!("{}\n", json!({"r": expected})), "{expr}");
}

fn numbers(count: usize) -> Vec<i64> {
    let mut random = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| random.i64(0..count as i64)).collect()
}

fn reduce(initial: &str, body: &str) -> String {
    format!("{{$reduce: {{input: '$a', initialValue: {initial}, in: {body}}}}}")
}

#[test]
fn what_does_not_change_in_a_loop_gives_the_same() {
    for count in [3, 17, 300] {
        let (a, b) = (numbers(count), numbers(count + 1));
        let document = json!({"a": a, "b": b, "c": Vec::from_iter(b.iter().map(|n| json!({"n": n}))), "zero": 0});
        let each = |body: &str, result: &dyn Fn(i64) -> Value| {
            let expr = format!("{{$map: {{input: '$a', in: {body}}}}}");
            check(&expr, &document, a.iter().copied().map(result).collect());
        };
        each("{$arrayElemAt: ['$b', '$$this']}", &|n| b[n as usize].into());
        each("{$add: [{$arrayElemAt: ['$c.n', '$$this']}, {$size: '$c'}]}", &|n| {
            (b[n as usize] + b.len() as i64).into()
        });
        each("{$slice: ['$b', '$$this', 2]}", &|n| b[n as usize..][..2].into());
        each("{$in: ['$$this', '$b']}", &|n| b.contains(&n).into());
        each("{$indexOfArray: ['$b', '$$this']}", &|n| b.iter().position(|it| *it == n).map_or(json!(-1), Value::from));
        each("{$cond: [{$lt: ['$$this', 0]}, {$divide: [1, '$zero']}, '$$this']}", &Value::from);
        each(
            "{$size: {$filter: {input: '$b', as: 'm', cond: {$and: [{$in: ['$$m', '$a']}, {$lt: ['$$m', {$abs: '$$this'}]}]}}}}",
            &|n| b.iter().filter(|m| a.contains(m) && **m < n).count().into(),
        );
        let failing = "{$map: {input: '$a', in: {$add: ['$$this', {$divide: [1, '$zero']}]}}}";
        run(failing, &document).fails(1, &["$divide", "zero"]);
    }
}

#[test]
fn values_that_grow_at_each_step_keep_what_they_held() {
    for count in [5, 100, 3000] {
        let a = numbers(count);
        let (document, reversed) = (json!({"a": a}), Vec::from_iter(a.iter().rev()));
        let check = |initial, body, expected| check(&reduce(initial, body), &document, expected);
        check("[]", "{$concatArrays: ['$$value', ['$$this']]}", json!(a));
        check(
            "[]",
            "{$concatArrays: [['$$this'], '$$value', ['$$this']]}",
            reversed.into_iter().chain(&a).copied().collect(),
        );
        check("[]", "{$slice: [{$concatArrays: ['$$value', ['$$this']]}, -40]}", json!(a[count.saturating_sub(40)..]));
        let sums = a.iter().scan(0, |sum, n| Some(std::mem::replace(sum, *sum + n))).chain([a.iter().sum()]);
        check("[0]", "{$concatArrays: ['$$value', [{$add: [{$last: '$$value'}, '$$this']}]]}", sums.collect());
        // Two values go on from the same one.
        check(
            "{a: [], b: []}",
            "{b: {$concatArrays: ['$$value.a', [-1]]}, a: {$concatArrays: ['$$value.a', ['$$this']]}}",
            json!({"b": ([&a[..count - 1], &[-1]].concat()), "a": a}),
        );
        let text = String::from_iter(a.iter().map(|n| format!("{n},")));
        check("''", "{$concat: ['$$value', {$toString: '$$this'}, ',']}", json!(text));
        check("[]", "{$setUnion: ['$$value', ['$$this']]}", json!(BTreeSet::from_iter(&a)));
        let places =
            Map::from_iter(a.iter().enumerate().filter(|(_, n)| **n > 1).map(|(at, n)| (n.to_string(), json!(at))));
        let field = "{$mergeObjects: ['$$value', {$cond: [{$gt: ['$$this', 1]}, {$arrayToObject: [[[{$toString: '$$this'}, '$$IDX']]]}, null]}]}";
        check("{}", field, places.into());
    }
}

#[test]
fn an_odd_step_among_many_has_its_own_effect() {
    let union = reduce("[]", "{$setUnion: ['$$value', '$$this']}");
    let with = |odd: &[Value]| json!({"a": Vec::from_iter((0..50).map(|n| json!([n % 2])).chain(odd.iter().cloned()))});
    check(&union, &with(&[json!([1.0, 2.0]), json!([2])]), json!([0, 1, 2.0]));
    check(&union, &with(&[Value::Null, json!(7)]), Value::Null);
    run(&union, &with(&[json!(7), Value::Null])).fails(1, &["$setUnion", " 7"]);
}

#[test]
fn a_separator_is_found_at_any_place_in_a_text_of_any_length() {
    let random = &mut fastrand::Rng::with_seed(1);
    let text = |length| {
        String::from_iter((0..length).map(|_| random.choice(",;abcdefgé".chars().collect::<Vec<_>>()).unwrap()))
    };
    let texts = Vec::from_iter((0..400).map(|n| n % 80).map(text));
    for separator in [",", ",;", "é", "aa"] {
        let pieces = texts.iter().map(|text| Value::from_iter(text.split(separator))).collect();
        check(
            &format!("{{$map: {{input: '$a', in: {{$split: ['$$this', '{separator}']}}}}}}"),
            &json!({"a": texts}),
            pieces,
        );
    }
}
