//! `--spark` without Spark: the real driver and tasks run on the stand-in in `tests/spark`, which needs only Python.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::inputs::wrap::{archive, gzip};
use crate::support::{Run, Scratch, project};

/// Small enough for several tasks and shares in each phase.
const SPARK: [&str; 4] = ["--spark", "stand-in", "--spark-split", "16K"];

/// 600 documents, of 45 KB as `a.json` and a little more as `a.bson`.
fn with_data() -> Scratch {
    let scratch = Scratch::default();
    let line = |n: u32| {
        let (key, tie, x) = (n * 7919 % 211, n % 3, f64::from(n * 31 % 97) / 10.0);
        format!(
            "{{\"_id\":{n},\"key\":{key},\"tie\":{tie},\"x\":{x:.1},\"tags\":[\"t{}\",\"u{tie}\"],\"pad\":\"....\"}}\n",
            n % 5
        )
    };
    scratch.write("a.json", (0..600).map(line).collect::<String>());
    scratch.write("a.bson", scratch.run(&["[]", "a.json", "--format", "bson"]).bytes());
    scratch
}

fn path_with(folder: &std::path::Path) -> String {
    format!("{}:{}", folder.display(), std::env::var("PATH").unwrap())
}

/// dumpq with the stand-in on its path, and `tmp` for its temporary files.
fn submit(scratch: &Scratch, args: &[&str]) -> Command {
    fs::create_dir_all(scratch.path("tmp")).unwrap();
    let mut command = scratch.command(&[args, &SPARK].concat());
    command.env_remove("SPARK_HOME").env("PATH", path_with(&project("tests/spark/stand-in")));
    command.env("TMPDIR", scratch.path("tmp"));
    command
}

fn finish(command: &mut Command) -> Run {
    command.output().unwrap().into()
}

/// Asserts the same exit code, results and messages as a local run gives.
#[track_caller]
fn agrees(scratch: &Scratch, args: &[&str]) -> Run {
    let run = finish(&mut submit(scratch, args));
    assert_eq!(run, scratch.run(args), "{args:?}");
    assert_eq!(fs::read_dir(scratch.path("tmp")).unwrap().count(), 0);
    run
}

#[test]
fn an_index_makes_an_archive_many_tasks() {
    let scratch = with_data();
    let documents = scratch.read("a.bson");
    scratch.write("all.archive.gz", gzip(&archive(&[("d", "a", &documents), ("d", "b", &documents)], 100)));
    scratch.run(&["index", "all.archive.gz", "--block-size=2K"]).bytes();
    for pipeline in ["{$match: {_id: {$gt: 100}}}, {$sortByCount: '$tie'}", "{$match: {_id: -1}}", "{$count: 'n'}"] {
        agrees(&scratch, &[pipeline, "-ca", "all.archive.gz"]).bytes();
    }
    finish(&mut submit(&scratch, &["[]", "-ca", "all.archive.gz", "--stats"])).fails(0, &["spark: 4 tasks"]);
}

#[test]
fn every_exchange_gives_the_local_result() {
    let scratch = with_data();
    let pipelines = [
        "{$match: {tie: 1}}, {$unwind: '$tags'}",
        "{$sortByCount: '$tie'}",
        "{$group: {_id: '$key', ids: {$push: '$_id'}, last: {$last: '$x'}, spread: {$stdDevPop: '$x'}}}",
        "{$group: {_id: '$_id'}}, {$count: 'n'}",
        "{$group: {_id: '$key', tie: {$max: '$tie'}}}, {$sort: {tie: 1}}, {$limit: 50}",
        "{$sort: {tie: -1}}",
        "{$sort: {x: 1}}, {$skip: 5}, {$limit: 20}",
        "{$skip: 250}, {$limit: 100}, {$sort: {key: 1}}",
        "{$setWindowFields: {partitionBy: '$key', sortBy: {tie: 1}, output: {before: {$push: '$_id'}}}}",
        "{$sort: {x: 1}}, {$group: {_id: '$key', first: {$first: '$$ROOT'}}}, {$sort: {'first.tie': 1}}",
        "{$set: {a: '$none', b: 1}}, {$sort: {x: 1}}, {$skip: 1}, {$set: {a: 2}}",
        "{$lookup: {from: 'a', localField: 'key', foreignField: '_id', as: 'other'}}, {$facet: {all: []}}",
    ];
    for (pipeline, input) in pipelines.into_iter().zip(["a.bson", "a.json"].into_iter().cycle()) {
        assert!(!agrees(&scratch, &[pipeline, input, "--format", "canonical"]).bytes().is_empty());
    }
}

#[test]
fn map_reduce_gives_the_local_result() {
    let map = "function () { this.tags.forEach(tag => emit(tag + this.key, step)) }";
    let args = ["map-reduce", "--map", map, "--reduce", "(_, values) => Array.sum(values)", "--scope", "{step: 2}"];
    assert!(agrees(&with_data(), &[&args[..], &["a.bson"]].concat()).text().lines().count() > 600);
}

#[test]
fn tasks_know_what_the_command_says() {
    let scratch = with_data();
    scratch.run(&["{$limit: 9}", "a.json", "-o", "b.json.gz"]).bytes();
    scratch.write("empty.json", "");
    let pipeline = "{$match: {tags: tag}}, {$skip: 1}, {$project: {from: '$$SOURCE.file', n: '$$n'}}";
    let options = ["--arg", "tag=T1", "--let", "{n: 5}", "--collation", "{locale: 'en', strength: 1}"];
    let inputs = ["b.json.gz", "empty.json", "a.bson", "b.json.gz", "a.json"];
    assert_eq!(agrees(&scratch, &[&[pipeline][..], &options, &inputs].concat()).text().lines().count(), 243);
    assert_eq!(agrees(&scratch, &["{$count: 'n'}", "empty.json"]).text(), "");

    let times = "{$group: {_id: '$$NOW'}}, {$count: 'n'}";
    assert_eq!(agrees(&scratch, &[times, "a.json"]).text(), "{\"n\":1}\n");
    finish(&mut submit(&scratch, &[times, "a.json", "--spark-conf", "spark.a=$(b c)"])).bytes();
    assert!(
        scratch.read("submitted").starts_with(b"--master\nstand-in\n--deploy-mode\nclient\n--conf\nspark.a=$(b c)\n")
    );
}

#[test]
fn a_task_that_runs_again_counts_nothing_twice() {
    let scratch = with_data();
    let shuffled = "{$set: {r: {$rand: {}}}}, {$match: {r: {$lt: 2}, $sampleRate: 0.9}}, {$sort: {r: 1}}";
    let run = finish(&mut submit(&scratch, &[shuffled, "a.bson", "--stats"]));
    assert!(run.stderr.contains("read: 600 documents") && !run.stderr.contains("shuffled 0 B"), "{}", run.stderr);
    let text = run.text();
    let ids: std::collections::HashSet<_> = text.lines().map(|line| line.split(',').next()).collect();
    assert!(ids.len() > 400 && ids.len() == text.lines().count());
}

#[test]
fn a_wrong_guess_at_a_boundary_changes_nothing() {
    let scratch = with_data();
    // Each document holds a dump, as a chunk of GridFS may.
    let dump = scratch.run(&["{$limit: 60}", "a.bson", "--format", "bson"]).bytes();
    let bytes = bson::Binary { subtype: bson::spec::BinarySubtype::Generic, bytes: dump };
    let chunks = (0..12).flat_map(|n| bson::doc! {"_id": n, "data": bytes.clone()}.to_vec().unwrap());
    scratch.write("chunks.bson", chunks.collect::<Vec<_>>());
    assert_eq!(agrees(&scratch, &["{$count: 'n'}", "a.bson", "chunks.bson"]).text(), "{\"n\":612}\n");
    assert_eq!(agrees(&scratch, &["{$project: {_id: 1}}", "chunks.bson"]).text().lines().count(), 12);
}

#[test]
fn the_error_is_the_first_in_input_order() {
    let scratch = with_data();
    let divide = "{$set: {y: {$divide: [1, {$subtract: [{$mod: ['$_id', 200]}, 150]}]}}}";
    agrees(&scratch, &[divide, "a.json"]).fails(1, &["a.json, line 151"]);
    agrees(&scratch, &[&format!("{divide}, {{$sort: {{y: 1}}}}"), "a.bson"]).fails(1, &["stage 1"]);
    agrees(&scratch, &[&format!("{{$sort: {{x: 1}}}}, {divide}"), "a.bson"]).fails(1, &["stage 2"]);
    agrees(&scratch, &[&format!("{divide}, {{$match: {{y: {{$lt: 0}}}}}}, {{$limit: 150}}"), "a.json"]).bytes();

    for name in ["a.bson", "a.json"] {
        let mut damaged = scratch.read(name);
        damaged[30_000..30_200].fill(0xff);
        scratch.write(name, damaged).write("kept.json", "old");
        agrees(&scratch, &["[]", name, "-o", "kept.json"]).fails(1, &[name]);
        assert_eq!(scratch.read("kept.json"), b"old");
        agrees(&scratch, &["{$count: 'n'}", name, "--skip-invalid"]).fails(0, &["skipped"]);
    }
}

#[test]
fn out_is_written_here() {
    let scratch = with_data();
    for (folder, run) in [("local", Scratch::command as fn(&Scratch, &[&str]) -> Command), ("spark", submit)] {
        finish(&mut run(&scratch, &["{$sort: {key: 1}}, {$out: 'b'}", "a.bson", "--out-dir", folder])).bytes();
    }
    assert_eq!(scratch.read("local/test/b.bson"), scratch.read("spark/test/b.bson"));
}

#[test]
fn a_temporary_folder_may_be_longer_than_the_address_of_a_socket() {
    let scratch = with_data();
    let (args, folder) = (["{$sort: {key: 1}}", "a.json"], scratch.path(&"a long name/".repeat(30)));
    fs::create_dir_all(&folder).unwrap();
    assert_eq!(finish(submit(&scratch, &args).env("TMPDIR", &folder)), scratch.run(&args));
    assert_eq!(fs::read_dir(folder).unwrap().count(), 0);
}

#[test]
fn an_input_that_an_executor_does_not_see_is_named() {
    for (change, why) in [("rm a.json", "No such file"), (": >a.json", "when the job began")] {
        let run = finish(submit(&with_data(), &["[]", "a.json"]).env("BEFORE_TASKS", change));
        run.fails(1, &["on the executor at", "same path on every executor", "a.json", why]);
    }
    finish(&mut submit(&with_data(), &["[]"])).fails(2, &["cannot read standard input"]);
}

#[test]
fn an_interrupted_job_leaves_nothing_behind() {
    let scratch = with_data();
    let wait_until = |is_so: &dyn Fn() -> bool| {
        let started = Instant::now();
        while !is_so() {
            assert!(started.elapsed() < Duration::from_secs(60));
            std::thread::sleep(Duration::from_millis(20));
        }
    };
    let mut command = submit(&scratch, &["[]", "a.json"]);
    command.env("BEFORE_TASKS", "touch started; while [ -e started ]; do sleep 0.1; done").stdout(Stdio::null());
    let mut child = command.spawn().unwrap();
    wait_until(&|| scratch.path("started").exists());
    child.kill().and_then(|()| child.wait()).unwrap();
    wait_until(&|| fs::read_dir(scratch.path("tmp")).unwrap().count() == 0);
}

#[test]
fn what_is_missing_is_named() {
    let scratch = with_data();
    let run = |home: &str| {
        let mut command = submit(&scratch, &["[]", "a.json"]);
        finish(command.env("PATH", scratch.path("none")).env("SPARK_HOME", scratch.path(home)).env("JAVA_HOME", "jdk"))
    };
    run("none").fails(1, &["needs spark-submit", "pip install pyspark"]);
    scratch.write("spark/bin/spark-submit", "#!/bin/sh\necho 'Error: no such master' >&2; echo '  at a.b'; exit 1\n");
    fs::set_permissions(scratch.path("spark/bin/spark-submit"), fs::Permissions::from_mode(0o755)).unwrap();
    run("spark").fails(1, &["needs Java"]);
    scratch.write("jdk/bin/java", "");
    run("spark").fails(1, &["Spark did not start: Error: no such master\n", "log is in"]);
}

#[test]
fn explain_shows_which_part_runs_where() {
    let pipeline = "{$unwind: '$tags'}, {$group: {_id: '$tags'}}, {$sort: {_id: 1}}, {$limit: 3}";
    let text = with_data().run(&[pipeline, "a.json", "--spark", "yarn", "--explain"]).text();
    let placed = text.split_once("on Spark, at yarn\n").unwrap().1;
    assert!(fs::read_to_string(project("docs/spark.md")).unwrap().contains(placed), "{placed}");
    assert!(placed.contains("send back the first 3 for stage 3 ($sort)\nhere, after a gather:"));
}

/// The first example in the page. `tests/spark/run` runs them all, since the second needs pymongo.
#[test]
fn the_pipes_example_works() {
    let (scratch, page) = (Scratch::default(), fs::read_to_string(project("docs/pipes.md")).unwrap());
    let blocks = |kind| page.split("```").filter_map(move |block| block.strip_prefix(kind));
    for script in blocks("python\n") {
        scratch.write(script.lines().next().unwrap().trim_start_matches("# "), script);
    }
    scratch.write("fixtures/posts.bson", fs::read(project("fixtures/posts.bson")).unwrap());
    let path = path_with(std::path::Path::new(env!("CARGO_BIN_EXE_dumpq")).parent().unwrap());
    let mut shell = Command::new("bash");
    shell.args(["-c", blocks("sh\n").next().unwrap()]).env("PATH", path).current_dir(scratch.path(""));
    assert_eq!(finish(&mut shell).text(), blocks("json\n").next().unwrap());
}
