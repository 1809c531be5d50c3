//! JavaScript: map-reduce jobs whose answers a mongod gave, and what scripts can and cannot do.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use bson::Bson;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::support::{Run, Scratch, project};

const SUM: &str = "function (key, values) { return Array.sum(values) }";
const THREE: &str = "{\"a\":1,\"b\":{\"c\":1}}\n{\"a\":2,\"b\":{\"c\":2}}\n{\"a\":1}\n";

fn path(name: &str) -> String {
    project(name).to_str().unwrap().to_owned()
}

fn map_reduce(map: &str, more: &[&str]) -> Run {
    Scratch::default().pipe(&[&["map-reduce", "--map", map, "--reduce", SUM], more].concat(), THREE)
}

/// Exact in type and field order, in any order of documents.
fn sorted(documents: impl Iterator<Item = Value>) -> Vec<String> {
    let mut texts =
        Vec::from_iter(documents.map(|it| Bson::try_from(it).unwrap().into_canonical_extjson().to_string()));
    texts.sort();
    texts
}

#[test]
fn jobs_agree_with_mongodb() {
    let text = fs::read_to_string(project("tests/data/map-reduce-jobs.jsonl")).unwrap();
    let cases = Vec::from_iter(text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert!(cases.len() >= 20);
    cases.par_iter().for_each(|case| {
        let scratch = Scratch::default();
        scratch.write("orders.json", fs::read(project("tests/data/map-reduce-orders.json")).unwrap());
        scratch.run(&["[]", "orders.json", "-o", "orders.bson"]).bytes();
        let mut command = json!({"mapReduce": "orders"});
        command.as_object_mut().unwrap().extend(case["job"].as_object().unwrap().clone());
        let command = format!("db.runCommand({command})");
        for strategy in [
            &["orders.json"][..],
            &["orders.json", "--no-optimize", "--threads=1"],
            &["orders.bson", "--task-size=1", "--memory=1", "--threads=3"],
        ] {
            if let Some(existing) = case.get("existing") {
                scratch.run(&[&format!("{{$documents: {existing}}}, {{$out: 'result'}}")]).bytes();
            }
            let mut printed = scratch.run(&[&[&command, "--format=canonical"], strategy].concat()).bytes();
            if case.get("existing").is_some() {
                printed = scratch.run(&["db.result.find()", "dumpq-out", "-d", "test", "--format=canonical"]).bytes();
            }
            let got = serde_json::Deserializer::from_slice(&printed).into_iter().map(Result::unwrap);
            let expected = case["expect"].as_array().unwrap().iter().cloned();
            assert_eq!(sorted(got), sorted(expected), "{} with {strategy:?}", case["name"]);
        }
    });
}

#[test]
fn pub_names_near_a_point_agree_with_a_pipeline() {
    let (scratch, pubs) = (Scratch::default(), path("fixtures/pubs.bson"));
    let near = "{location: {$geoWithin: {$centerSphere: [[-0.12, 51.516], 2 / 3959]}}}";
    let job = format!(
        "var map = function () {{ emit(this.name, 1); }};
        var reduce = function (key, values) {{
            var sum = 0;
            values.forEach(function (value) {{ sum += value; }});
            return sum;
        }};
        db.pubs.mapReduce(map, reduce, {{out: 'pub_names', query: {near}}});"
    );
    assert_eq!(scratch.write("job.js", job).run(&["-f", "job.js", &pubs]).text(), "");
    let top = scratch.run(&["db.pub_names.find().sort({value: -1}).limit(10)", "dumpq-out"]).text();
    let pipeline =
        format!("{{$match: {near}}}, {{$group: {{_id: '$name', value: {{$sum: 1.0}}}}}}, {{$sort: {{value: -1}}}}");
    assert_eq!(top, scratch.run(&[&pipeline, &pubs]).text());
    assert!(top.starts_with("{\"_id\":\"The Red Lion\",\"value\":4.0}\n"), "{top}");
}

#[test]
fn the_command_takes_every_option_and_counts() {
    let options = [
        ["--query", "{$where: 'this.b'}"],
        ["--sort", "{a: -1}"],
        ["--limit", "1"],
        ["--scope", "{step: 5}"],
        ["--finalize", "(key, sum) => sum + step"],
    ];
    let run = map_reduce("emit(this.a, step); emit(this.a, 1)", &[options.as_flattened(), &["--stats"]].concat());
    assert!(run.stderr.contains("input 1, emit 2, reduce 1, output 1"), "{}", run.stderr);
    assert_eq!(run.text(), "{\"_id\":2.0,\"value\":11.0}\n");

    let scratch = Scratch::default();
    for out in ["{replace: 'sums', db: 'other'}", "{reduce: 'sums', db: 'other'}"] {
        scratch.pipe(&["map-reduce", "--map", "emit(0, 1)", "--reduce", SUM, "--out", out], THREE).bytes();
    }
    assert_eq!(scratch.run(&["[]", "dumpq-out/other/sums.bson"]).text(), "{\"_id\":0.0,\"value\":6.0}\n");
    map_reduce("emit(0, 1)", &["--out", "{merge: 'a', reduce: 'a'}"]).fails(2, &["one of replace, merge and reduce"]);
}

/// Gives the number of values in each call, with those of earlier calls in brackets.
const CALLS: &str = "function (key, values) {
    var earlier = values.filter(value => value.calls).map(value => value.calls);
    return {calls: values.length + (earlier.length ? '(' + earlier + ')' : '')};
}";

/// The expected calls are those that mongod 8.3.7 made.
#[test]
fn reduce_is_called_as_by_mongod() {
    let jobs = [
        (1, "emit(1, 1)", "1"),
        (5000, "emit(1, 1)", "5000"),
        (40, "emit(1, 'x'.repeat(1e6))", "9(17(16))"),
        (130, "emit(1, {text: 'x'.repeat(1e6)})", "2(10(16),10(17(17(17(17(17(16)))))))"),
    ];
    for (count, map, calls) in jobs {
        for strategy in [&["--threads=1"][..], &["--threads=3", "--task-size=100", "--memory=1"]] {
            let (map, input) = (format!("emit(0, 0); {map}"), "{}\n".repeat(count));
            let args = [&["map-reduce", "--map", &map, "--reduce", CALLS], strategy].concat();
            let printed = Scratch::default().pipe(&args, input).text();
            assert!(printed.ends_with(&format!("{{\"calls\":\"{calls}\"}}}}\n")), "{map} {strategy:?}: {printed}");
        }
    }
}

#[test]
fn reduce_gets_the_key_as_last_emitted() {
    let job = ["map-reduce", "--map", "emit(this.k, 1)", "--reduce", "key => key"];
    let run = Scratch::default()
        .pipe(&[&job[..], &["--collation={locale: 'en', strength: 1}"]].concat(), r#"{"k":"a"} {"k":"A"}"#);
    assert_eq!(run.text(), "{\"_id\":\"a\",\"value\":\"A\"}\n");
}

#[test]
fn reducing_early_is_on_request() {
    let job = ["map-reduce", "--map", "emit(1, 1)", "--reduce", SUM, "--stats"];
    for (more, is_one_call) in
        [(&[][..], true), (&["--reduce-early"], false), (&["--reduce-early", "--task-size=99"], false)]
    {
        let run = Scratch::default().pipe(&[&job, more].concat(), "{}\n".repeat(5000));
        assert_eq!(run.stderr.contains("reduce 1,"), is_one_call, "{}", run.stderr);
        assert_eq!(run.text(), "{\"_id\":1.0,\"value\":5000.0}\n");
    }
}

#[test]
fn where_filters_a_find() {
    for condition in
        ["'this.a > 1'", "'obj.a > 1;'", "function () { return this.a > 1 ? 'yes' : '' }", "'var n = 1; this.a > n'"]
    {
        let found = Scratch::default().pipe(&[&format!("db.c.find({{$where: {condition}}}, {{b: 1}})")], THREE);
        assert_eq!(found.text(), "{\"b\":{\"c\":2}}\n", "{condition}");
    }
}

#[test]
fn a_map_decodes_only_the_fields_that_it_names() {
    let decodes = |map, what: &str| assert!(map_reduce(map, &["--explain"]).text().contains(what), "{map}");
    decodes("emit(this.a, this.b.c)", "decoding only a, b\n");
    for map in
        ["emit(1, this)", "emit(1, this['a'])", "emit(this.hasOwnProperty('a'), 1)", "emit(1, eval('th' + 'is'))"]
    {
        decodes(map, "decoding whole documents");
    }
}

#[test]
fn a_script_may_keep_documents_and_tie_them_in_knots() {
    let map = "function () {
        kept.push(this);
        for (var i = 0; i < 20000; i++) { var knot = {}; knot.knot = knot; }
        this.self = this;
        emit(kept.length, kept[0].b.c + kept[kept.length - 1].self.a);
    }";
    let run = map_reduce(map, &["--scope", "{kept: []}", "--threads=1", "--task-size=1", "--format=csv"]);
    assert_eq!(run.text(), "_id,value\n1.0,2.0\n2.0,3.0\n3.0,2.0\n");
}

#[test]
fn an_exception_shows_the_line_and_the_document() {
    let map = "function () {\n  print('at', this.a);\n  emit(this.b.c, 1);\n}";
    let run = map_reduce(map, &[])
        .fails(1, &["at 2\n", "line 3: stage 1", "map, line 3: TypeError", "3 | emit(this.b.c, 1);"]);
    assert_eq!(run.stdout, "");
    map_reduce("function () {\n  emit(1 1)\n}", &[]).fails(2, &["map, line 2: SyntaxError"]);
    map_reduce("throw {code: 7}", &[]).fails(1, &[r#"it threw { "code" : 7 }"#]);
    map_reduce("emit(1)", &[]).fails(1, &["emit takes a key and a value"]);
    map_reduce("emit(1, 1)", &["--finalize", "emit(1, 1)"]).fails(1, &["finalize, line 1", "only a map function"]);
}

#[test]
fn runaway_scripts_are_clear_errors() {
    map_reduce("function deeper() { deeper() }", &[]).fails(1, &["recursion is too deep"]);
    map_reduce("for (var all = []; ; ) all.push(new ArrayBuffer(1e8))", &[]).fails(1, &["ran out of memory"]);
    map_reduce("var a = []; a.push(a); emit(1, a)", &[]).fails(1, &["holds itself"]);
    map_reduce("emit(1, new Array(4e9))", &[]).fails(1, &["larger than the limit"]);
}

#[test]
fn scripts_see_nothing_of_the_machine() {
    let map =
        "emit([typeof require, typeof std, typeof os, typeof process, typeof fetch].join(), +new Date(1970, 0, 1))";
    let scratch = Scratch::default();
    let mut command =
        scratch.write("in.json", THREE).command(&["map-reduce", "--map", map, "--reduce", SUM, "in.json"]);
    let run = Run::from(command.env("TZ", "JST-9").output().unwrap());
    assert_eq!(run.text(), "{\"_id\":\"undefined,undefined,undefined,undefined,undefined\",\"value\":0.0}\n");
}

#[test]
fn ctrl_c_stops_an_endless_loop() {
    let scratch = Scratch::default();
    let args = ["map-reduce", "--map", "print('looping'); for (;;);", "--reduce", SUM, "--out", "sums", "in.json"];
    let mut child = scratch.write("in.json", THREE).interruptible(&args).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::new(child.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap(), "looping");
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert!(!child.wait().unwrap().success());
    assert!(!scratch.path("dumpq-out/test/sums.bson").exists());
}

#[test]
fn state_in_a_global_variable_passes_through_the_documents_in_order() {
    let scratch = Scratch::default();
    scratch.write("a.json", (1..=300).map(|n| format!("{{\"n\": {n}}}\n")).collect::<String>());
    for (step, scope) in [
        ("seen += 1; var place = seen", "{seen: 0}"),
        ("var place = ++seen", "{seen: 0}"),
        ("var state = all.of; state.n = state.n + 1; var place = state.n", "{all: {of: {n: 0}}}"),
        ("var place = list.push(1)", "{list: []}"),
        ("if (typeof seen == 'undefined') seen = 0; var place = ++seen", "{}"),
        ("var place = globalThis.seen = (globalThis.seen || 0) + 1", "{}"),
    ] {
        let map = format!("function () {{ {step}; emit(place == this.n, 1) }}");
        let job = ["map-reduce", "a.json", "--map", &map, "--reduce", "(_, all) => all.length", "--scope", scope];
        let run = scratch.run(&[&job[..], &["-j4", "--task-size", "100"]].concat());
        assert_eq!(run.text(), "{\"_id\":true,\"value\":300.0}\n", "{step}");
    }
}
