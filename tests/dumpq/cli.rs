//! The conventions of the command line: exit codes, messages, pipeline files and the fixtures.

use std::io::Read;
use std::process::Stdio;

use clap::CommandFactory;

use crate::support::{Run, Scratch, project};

fn with_fixtures() -> Scratch {
    let scratch = Scratch::default();
    for file in std::fs::read_dir(project("fixtures")).unwrap().map(Result::unwrap) {
        scratch.write(file.file_name().to_str().unwrap(), std::fs::read(file.path()).unwrap());
    }
    scratch
}

#[test]
fn the_definition_is_sound() {
    dumpq::cli::Cli::command().debug_assert();
    assert!(Scratch::default().run(&["--help"]).text().contains("Examples:"));
    Scratch::default().run(&[]).fails(2, &["Usage:"]);
}

#[test]
fn fixtures_hold_the_same_as_bson_and_as_json() {
    let scratch = with_fixtures();
    for name in ["books", "posts", "pubs"] {
        let converted = scratch.run(&["[]", &format!("{name}.json"), "--format", "bson"]).bytes();
        assert_eq!(converted, scratch.read(&format!("{name}.bson")), "{name}");
    }
}

#[test]
fn fixtures_answer_the_classic_questions() {
    let scratch = with_fixtures();
    let averages = scratch.run(&[r#"{$group: {_id: "$language", avgPages: {$avg: "$pages"}}}"#, "books.bson"]);
    assert_eq!(
        averages.text(),
        "{\"_id\":\"English\",\"avgPages\":653.0}\n{\"_id\":\"Russian\",\"avgPages\":1440.0}\n"
    );
    let pubs = r#"var p = [{$match: {location: {$within: {$centerSphere: [[-0.12, 51.516], 2 / 3959]}}}},
        {$group: {_id: "$name", value: {$sum: 1}}}, {$sort: {value: -1}}, {$limit: 2}]; db.pubs.aggregate(p)"#;
    let names = "{\"_id\":\"The Red Lion\",\"value\":4}\n{\"_id\":\"The Crown\",\"value\":3}\n";
    assert_eq!(scratch.run(&[pubs, "."]).text(), names);
}

#[test]
fn pipeline_files_may_be_saved_in_any_common_way() {
    let text = "// Chloé's posts\n[\n\t{$match:\u{a0}{author: 'chloé'}},\n\t{$project: {_id: 0, a: `b\nc`}},\n]\n";
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let scratch = with_fixtures();
    for file in [
        text.into(),
        text.replace('\n', "\r").into(),
        marked.clone().into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        assert_eq!(scratch.write("p.js", file).run(&["-f", "p.js", "posts.json"]).text(), "{\"a\":\"b\\nc\"}\n");
    }
    assert_eq!(scratch.pipe(&["-f", "-", "posts.json"], text).text(), "{\"a\":\"b\\nc\"}\n");
    scratch.write("p.js", b"{$match: {author: 'chlo\xe9'}}").run(&["-f", "p.js", "posts.json"]).fails(2, &["UTF-8"]);
    scratch.pipe(&["-f", "-"], text).fails(2, &["both"]);
    scratch.run(&["-f", "none.js", "posts.json"]).fails(2, &["none.js"]);
}

#[test]
fn results_never_replace_the_pipeline_file() {
    let scratch = with_fixtures();
    scratch.write("p.json", "[]").run(&["-f", "p.json", "books.bson", "-o", "./p.json"]).fails(2, &["p.json"]);
    assert_eq!(scratch.read("p.json"), b"[]");
}

#[test]
fn carets_point_at_the_mistake() {
    let scratch = with_fixtures();
    let refusal = |args: &[&str]| scratch.run(&[args, &["books.bson"]].concat()).fails(2, &[]).stderr;
    assert_eq!(
        refusal(&["{$match: {a: '日本'}}, {$grup: {}}"]),
        "error: stage 2: unknown stage $grup; did you mean $group?
  | {$match: {a: '日本'}}, {$grup: {}}
  |                         ^^^^^\n"
    );
    scratch.write("p.js", "[\n  {$set: {a: \"$b\\u002e\"}}\n]");
    assert!(
        refusal(&["-f", "p.js"]).ends_with(" in p.js:2:14\n 2 |   {$set: {a: \"$b\\u002e\"}}\n   |              ^\n")
    );
    assert!(refusal(&["[]", "--let", "{a: 1 2}"]).ends_with(" in --let\n  | {a: 1 2}\n  |       ^\n"));

    let long = refusal(&[&format!("{0} {{$nope: 1}}, {0}", "{$skip: 0},".repeat(50))]);
    let lines: Vec<Vec<char>> = long.lines().skip(1).map(|line| line.chars().collect()).collect();
    let caret = lines[1].iter().position(|c| *c == '^').unwrap();
    assert!(lines[0].len() <= 80 && lines[0][caret..].starts_with(&['$', 'n']), "{long}");
}

#[test]
fn a_failed_run_exits_1_with_no_caret_and_no_control_characters() {
    let run = Scratch::default().pipe(&["{$set: {b: {$abs: '$a'}}}"], r#"{"a": "\u001b[2J\u009b\u202e"}"#);
    let message = run.fails(1, &["stage 1 ($set)", "$abs"]).stderr;
    assert!(!message.contains(['^', '\u{1b}', '\u{9b}', '\u{202e}']), "{message:?}");
}

#[test]
fn misplaced_arguments_show_the_right_command() {
    let scratch = with_fixtures();
    scratch.write("p.js", "[]");
    for (args, command) in [
        (&[r#"{status: "paid"}"#, "books.bson"][..], r#"dumpq '{$match: {status: "paid"}}' books.bson"#),
        (&["books.bson"], "dumpq '[]' books.bson"),
        (&["books.bson", "{$limit: 1}"], "dumpq '{$limit: 1}' books.bson"),
        (&["p.js", "books.bson"], "dumpq -f p.js books.bson"),
        (&["opps"], "dumpq ops"),
    ] {
        scratch.run(args).fails(2, &[&format!("try: {command}\n")]);
    }
}

#[test]
fn options_cannot_contradict_the_statement() {
    let scratch = with_fixtures();
    scratch.run(&["db.books.find()", ".", "-c", "posts"]).fails(2, &["books", "-c", "posts"]);
    scratch.run(&["use a; db.books.find()", ".", "-d", "b"]).fails(2, &["-d"]);
    assert_eq!(scratch.run(&["db.books.count()", ".", "-c", "books"]).text(), "{\"count\":3}\n");
}

#[test]
fn collation_comes_from_the_option_the_statement_or_the_metadata() {
    let (scratch, loose) = (Scratch::default(), r#"{"locale": "en", "strength": 1}"#);
    scratch
        .write("a.json", r#"{"s": "É"}"#)
        .write("a.metadata.json", format!(r#"{{"options": {{"collation": {loose}}}}}"#));
    scratch
        .write("v.metadata.json", format!(r#"{{"options": {{"viewOn": "a", "pipeline": [], "collation": {loose}}}}}"#));
    let run = |args: &[&str]| scratch.run(&[args, &["."]].concat());
    let strict = "db.a.count({s: 'e'}, {collation: {locale: 'simple'}})";
    assert_eq!(run(&["db.a.count({s: 'e'})"]).text(), "{\"count\":1}\n");
    assert_eq!(run(&[strict]).text(), "{\"count\":0}\n");
    assert_eq!(run(&[strict, "--collation", loose]).text(), "{\"count\":1}\n");
    assert_eq!(run(&["db.v.count({s: 'e'})", "--collation", loose]).text(), "{\"count\":1}\n");
    run(&["db.v.find()", "--collation", "{locale: 'fr'}"]).fails(2, &["view"]);
}

#[test]
fn reports_go_to_standard_error() {
    let run = Scratch::default().pipe(&["{$count: 'n'}", "--stats", "--skip-invalid"], "{}\n{\"a\" 1}\n{}\n");
    let parts = ["skipped 1 damaged document\n", "line 2", "read: 2 documents", "wrote: 1 document\n", "time:"];
    assert_eq!(run.fails(0, &parts).text(), "{\"n\":2}\n");
}

#[test]
fn explain_runs_nothing() {
    let scratch = with_fixtures();
    let plan = scratch.run(&["{$set: {a: {$abs: '$title'}}}", "books.bson", "--explain"]).text();
    assert!(plan.contains("$set"), "{plan}");
}

#[test]
fn a_closed_pipe_is_a_quiet_success() {
    let scratch = Scratch::default();
    scratch.write("many.json", "{\"a\":\"some text\"}\n".repeat(50_000));
    let mut child =
        scratch.command(&["[]", "many.json"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let run = Run::from(child.wait_with_output().unwrap());
    assert_eq!((run.code, &*run.stderr), (Some(0), ""));
}

#[test]
fn ops_lists_and_explains() {
    let scratch = Scratch::default();
    assert!(scratch.run(&["ops"]).text().contains("  $match "));
    let sum = scratch.run(&["ops", "sum"]).text();
    assert!(sum.contains("$sum (accumulator)") && sum.contains("$sum (expression operator)"), "{sum}");
    scratch.run(&["ops", "$unwnd"]).fails(2, &["did you mean $unwind?"]);
    assert!(scratch.run(&["completions", "fish"]).text().contains("complete -c dumpq"));
}
