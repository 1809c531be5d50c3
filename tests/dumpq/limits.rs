//! Input past a limit is refused, under a cap on memory and time.

use std::io::Write;
use std::process::Stdio;

use crate::faults::limited;
use crate::support::{Run, Scratch};

/// 3 GiB of data and a minute of processor time.
const CAPS: [&str; 2] = ["-d 3145728", "-t 60"];

/// Runs `pipeline` on a pipe that gives `start`, and then `filler` for as long as it is read.
fn endless(pipeline: &str, start: &[u8], filler: &[u8]) -> Run {
    let scratch = Scratch::default();
    let mut command = limited(&scratch.write("p.js", pipeline).command(&["-j1", "-f", "p.js"]), &CAPS);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut stdin, block) = (child.stdin.take().unwrap(), filler.repeat(1 << 16));
    std::thread::scope(|scope| {
        scope.spawn(move || {
            _ = stdin.write_all(start);
            while !block.is_empty() && stdin.write_all(&block).is_ok() {}
        });
        child.wait_with_output().unwrap().into()
    })
}

fn capped(pipeline: &str, input: impl AsRef<[u8]>) -> Run {
    endless(pipeline, input.as_ref(), b"")
}

fn nested(open: &str, core: &str, close: &str, levels: usize) -> String {
    open.repeat(levels) + core + &close.repeat(levels)
}

fn nested_bson(levels: usize) -> Vec<u8> {
    let heads = (1..levels).rev().flat_map(|inner| [&(5 + 8 * inner as u32).to_le_bytes()[..], b"\x03a\0"].concat());
    heads.chain(*b"\x05\0\0\0").chain(vec![0; levels]).collect()
}

/// A document whose `a` is a megabyte, so that few doublings reach the limit.
fn megabyte() -> String {
    format!("{{\"a\": \"{}\"}}", "x".repeat(1 << 20))
}

#[test]
fn data_nests_400_levels_deep() {
    let forms: [fn(usize) -> Vec<u8>; 4] = [
        nested_bson,
        |levels| nested("{\"a\":", "1", "}", levels).into(),
        |levels| nested("{a:", "'x'", "}", levels).into(),
        |levels| format!("{{\"a\":{}}}", nested("[", "", "]", levels - 1)).into(),
    ];
    for form in forms {
        assert_eq!(capped("[]", form(400)).text().matches(['{', '[']).count(), 400);
        for levels in [401, 404, 200_000] {
            capped("[]", form(levels)).fails(1, &["400 levels"]);
        }
    }
}

#[test]
fn a_pipeline_is_limited_in_depth_and_length() {
    let absolute = |levels| format!("{{$set: {{a: {}}}}}", nested("{$abs: ", "'$a'", "}", levels));
    assert_eq!(capped(&absolute(390), "{\"a\": -1}").text(), "{\"a\":1}\n");
    assert_eq!(capped(&"{$set: {a: {$add: ['$a', 1]}}},".repeat(2000), "{\"a\": 0}").text(), "{\"a\":2000}\n");
    for (pipeline, limit) in [
        (absolute(100_000), "400 levels"),
        (format!("{{$match: {}}}", nested("{$or: [", "{}", "]}", 100_000)), "400 levels"),
        (nested("{$unionWith: {pipeline: [", "", "]}}", 100_000), "400 levels"),
        ("{$skip: 0},".repeat(2001), "2000 stages"),
        (format!("{{$set: {{'{}a': 1}}}}", "a.".repeat(200)), "200 names"),
    ] {
        capped(&pipeline, "{}").fails(2, &[limit]);
    }
}

#[test]
fn a_computed_value_is_limited() {
    let range = "{$set: {a: {$range: [0, '$n']}}}";
    capped(range, "{\"n\": 2000000000}").fails(1, &["$range", "the limit is 11184810"]);
    for (start, twice) in [
        ("'$a'", "{$concat: ['$$value', '$$value']}"),
        ("['$a']", "{$concatArrays: ['$$value', '$$value']}"),
        ("'$a'", "{l: '$$value', r: '$$value'}"),
    ] {
        let reduce = format!("{{$reduce: {{input: {{$range: [0, 64]}}, initialValue: {start}, in: {twice}}}}}");
        capped(&format!("{{$set: {{a: {reduce}}}}}"), megabyte()).fails(1, &["$reduce", "256 MiB"]);
    }
    capped(&"{$set: {a: {$concat: ['$a', '$a']}}},".repeat(64), megabyte()).fails(1, &["$concat", "256 MiB"]);
    let wrap = "{$set: {a: {$reduce: {input: {$range: [0, 100000]}, initialValue: '$a', in: ['$$value']}}}}";
    capped(wrap, "{\"a\": 1}").fails(1, &["400 levels"]);
}

#[test]
fn a_run_fits_itself_to_a_limit_on_addresses_or_data() {
    let scratch = Scratch::default();
    let lines: String = (0..30_000).map(|id| format!("{{\"_id\":{id},\"text\":\"{id:01000}\"}}\n")).collect();
    scratch.write("in.json", &lines).write("cut.json", &lines[..lines.len() - 5]);
    for limit in ["-v 600000", "-d 400000"] {
        let run = |args: &[&str]| Run::from(limited(&scratch.command(args), &[limit]).output().unwrap());
        let pipeline = "{$sort: {text: -1}}, {$skip: 29999}, {$project: {_id: 1}}";
        assert_eq!(run(&[pipeline, "in.json", "-j64"]).text(), "{\"_id\":0}\n");
        run(&["{$count: 'n'}", "cut.json"]).fails(1, &["cut.json, line 30000"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_run_goes_on_without_the_threads_that_cannot_start() {
    let scratch = Scratch::default();
    scratch.write("in.json", "{\"a\":1}\n".repeat(50_000));
    scratch.run(&["[]", "in.json", "-o", "in.json.gz"]).bytes();
    // There is room for the stack of no thread, and of one.
    for limit in ["-d 60000", "-d 110000"] {
        for input in ["in.json", "in.json.gz"] {
            let command = scratch.command(&["{$sort: {a: 1}}, {$count: 'n'}", input, "-j4"]);
            assert_eq!(Run::from(limited(&command, &[limit]).output().unwrap()).text(), "{\"n\":50000}\n");
        }
    }
}

#[test]
fn backtracking_is_limited() {
    let input = format!("{{\"a\": \"{}b\"}}", "a".repeat(60));
    for pipeline in ["{$match: {a: /^(a+)+$/}}", "{$set: {a: {$regexFindAll: {input: '$a', regex: /^(a+)+$/}}}}"] {
        capped(pipeline, &input).fails(1, &["backtracks too much"]);
    }
}

#[test]
#[ignore = "scanning 256 MiB needs an optimised build"]
fn an_endless_line_is_refused() {
    endless("[]", b"{\"a\": \"", b"x").fails(1, &["line 1", "256 MiB"]);
}

#[test]
fn a_false_length_is_refused_without_waiting_for_its_bytes() {
    for length in [i32::MAX, (256 << 20) + 1, -1, 4] {
        let start = [&nested_bson(2).repeat(2)[..], &length.to_le_bytes()].concat();
        endless("[]", &start, b"\0").fails(1, &["byte 26", "5 bytes to 256 MiB"]);
    }
}

#[test]
fn growth_by_sharing_is_limited() {
    let doubling = ["{$set: {a: '$$ROOT', b: '$$ROOT'}}"; 60].join(", ");
    capped(&doubling, megabyte()).fails(1, &["256 MiB"]);
    let deepening = ["{$replaceWith: {a: '$$ROOT'}}"; 500].join(", ");
    capped(&deepening, "{}").fails(1, &["400 levels"]);
    let lets = nested("{$let: {vars: {v: ['$$v', '$$v']}, in: ", "'$$v'", "}}", 60);
    let pipeline = format!("{{$set: {{a: {{$let: {{vars: {{v: '$$ROOT'}}, in: {lets}}}}}}}}}");
    capped(&pipeline, megabyte()).fails(1, &["256 MiB"]);
}
