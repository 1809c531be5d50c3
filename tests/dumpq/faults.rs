//! Full disks, unreadable and changing files, signals and slow readers.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

mod checksums;

use crate::support::{Run, Scratch};

const SPILLING: [&str; 4] = ["--memory", "1M", "--temp-dir", "spill"];

/// Each document is a little over a kilobyte.
fn documents(count: usize) -> String {
    (0..count).map(|id| format!("{{\"_id\":{id},\"text\":\"{id:01000}\"}}\n")).collect()
}

/// About 4 MB in `in.json`, an earlier result in `out.json`, and an empty folder `spill`.
fn prepared() -> Scratch {
    let scratch = Scratch::default();
    scratch.write("in.json", documents(4000)).write("out.json", "old");
    fs::create_dir(scratch.path("spill")).unwrap();
    scratch
}

#[track_caller]
fn assert_untouched(scratch: &Scratch) {
    let names = |folder| fs::read_dir(scratch.path(folder)).into_iter().flatten().map(|it| it.unwrap().file_name());
    let mut found: Vec<_> = names(".").chain(names("spill")).chain(names("dumpq-out/test")).collect();
    found.retain(|name| name != "dumpq-out");
    found.sort();
    assert_eq!(found, ["in.json", "out.json", "spill"]);
    assert_eq!(scratch.read("out.json"), b"old");
}

/// Runs `command` under the shell's `ulimit`, with each of `limits` as its arguments.
pub fn limited(command: &Command, limits: &[&str]) -> Command {
    let script = limits.iter().map(|limit| format!("ulimit {limit} && ")).collect::<String>() + r#"exec "$@""#;
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, "sh"]).arg(command.get_program()).args(command.get_args());
    shell.current_dir(command.get_current_dir().unwrap());
    shell
}

fn on_a_small_disk(scratch: &Scratch, args: &[&str]) -> Run {
    limited(&scratch.command(args), &["-f 16"]).output().unwrap().into()
}

fn start(mut command: Command) -> Child {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
fn a_full_disk_keeps_the_old_result() {
    let scratch = prepared();
    for (args, name) in [
        (&["[]", "in.json", "-o", "out.json"][..], "out.json"),
        (&["[]", "in.json", "-o", "new.csv"], "new.csv"),
        (&["[]", "in.json", "-o", "new.bson.gz"], "new.bson.gz"),
        (&["{$out: 'copy'}", "in.json"], "copy.bson"),
        (&["{$merge: 'copy'}", "in.json"], "copy.bson"),
    ] {
        on_a_small_disk(&scratch, args).fails(1, &["cannot write", name, "File too large"]);
        assert_untouched(&scratch);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_device_is_an_error_even_for_one_line() {
    let scratch = prepared();
    for pipeline in ["[]", "{$count: 'n'}"] {
        let full = File::options().write(true).open("/dev/full").unwrap();
        let run = Run::from(scratch.command(&[pipeline, "in.json"]).stdout(full).output().unwrap());
        run.fails(1, &["standard output", "No space left"]);
    }
}

#[test]
fn a_spill_that_fails_names_its_folder() {
    let scratch = prepared();
    for pipeline in [
        "{$sort: {text: -1}}",
        "{$group: {_id: '$_id', all: {$push: '$text'}}}",
        "{$setWindowFields: {sortBy: {_id: -1}, output: {n: {$count: {}}}}}",
        "{$bucketAuto: {groupBy: '$text', buckets: 2}}",
        "{$facet: {a: [{$match: {}}], b: [{$skip: 1}]}}",
        "{$lookup: {from: 'in', localField: '_id', foreignField: '_id', as: 'same'}}",
    ] {
        let args = [&[pipeline, "in.json", "-o", "out.json"], &SPILLING[..]].concat();
        on_a_small_disk(&scratch, &args).fails(1, &["spill file in spill", "--temp-dir", "File too large"]);
        assert_untouched(&scratch);
    }
    let args = ["{$sort: {text: -1}}", "in.json", "--memory", "1M", "--temp-dir", "absent"];
    scratch.run(&args).fails(1, &["spill file in absent", "No such file"]);
}

#[test]
fn an_unreadable_file_is_named() {
    let scratch = prepared();
    fs::set_permissions(scratch.path("in.json"), fs::Permissions::from_mode(0o000)).unwrap();
    let mut command = scratch.command(&["[]", "in.json"]);
    if File::open(scratch.path("in.json")).is_ok() {
        // Root reads anything, so the run is someone else's, from a copy that they can reach.
        fs::set_permissions(scratch.path("."), fs::Permissions::from_mode(0o755)).unwrap();
        assert!(Command::new("cp").arg(command.get_program()).arg(scratch.path("dumpq")).status().unwrap().success());
        command = Command::new(scratch.path("dumpq"));
        command.args(["[]", "in.json"]).current_dir(scratch.path(".")).uid(65534);
    }
    Run::from(command.output().unwrap()).fails(1, &["in.json", "Permission denied"]);
}

#[test]
fn a_mapped_file_that_shrinks_is_an_error() {
    let scratch = prepared();
    let mut child = start(scratch.command(&["[]", "in.json", "-j2", "--memory", "1M"]));
    // The file is mapped by now, and the full pipe holds the run back.
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    File::create(scratch.path("in.json")).unwrap();
    Run::from(child.wait_with_output().unwrap()).fails(1, &["in.json shrank"]);
}

#[test]
fn a_file_may_grow_during_the_run_but_not_change() {
    let (old, new) = (documents(4000), documents(4000).replace("text", "next"));
    for flags in [&[][..], &["--skip-invalid"]] {
        for (at, written, is_same) in [
            (old.len(), documents(10), true),
            (0, new.clone(), false),
            (0, new.repeat(2), false),
            (old.len() - 100, "7".to_owned(), false),
            (2_000_500, "7".to_owned(), false),
        ] {
            let scratch = prepared();
            let file = File::options().write(true).open(scratch.path("in.json")).unwrap();
            file.set_modified(std::time::UNIX_EPOCH).unwrap();
            let mut child = start(scratch.command(&[&["[]", "in.json", "-j2", "--memory", "1M"], flags].concat()));
            child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
            file.write_all_at(written.as_bytes(), at as u64).unwrap();
            match Run::from(child.wait_with_output().unwrap()) {
                run if is_same => assert!(run.text() == old[1..]),
                run => drop(run.fails(1, &["in.json was rewritten"])),
            }
        }
    }
}

#[test]
fn corrupt_compression_is_an_error() {
    let scratch = Scratch::default();
    scratch.write("in.json", documents(50));
    for name in ["packed.json.gz", "packed.json.zst", "packed.json.xz", "packed.json.bz2"] {
        scratch.run(&["[]", "in.json", "-o", name]).bytes();
        let whole = scratch.read(name);
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 0x55;
        for damaged in [&flipped, &whole[..whole.len() - 3]] {
            let run = scratch.write(name, damaged).run(&["{$count: 'n'}", name]).fails(1, &[name]);
            assert_eq!(run.stdout, "");
        }
    }
}

#[test]
fn a_signal_leaves_no_partial_or_spill_file() {
    let (scratch, input) = (prepared(), documents(4000));
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGKILL] {
        for args in [&["[]", "-o", "out.json"][..], &["{$sort: {text: 1}}", "-o", "out.json"], &["{$out: 'copy'}"]] {
            let mut child = start(scratch.interruptible(&[args, &SPILLING, &["-j2"]].concat()));
            // Most of this has been written or spilled once the pipe has taken it all. More might follow.
            let mut stdin = child.stdin.take().unwrap();
            stdin.write_all(input.as_bytes()).unwrap();
            // SAFETY: the child has not been waited for, so the number is still its own.
            unsafe { libc::kill(child.id() as i32, signal) };
            assert_eq!(child.wait().unwrap().signal(), Some(signal));
            assert_untouched(&scratch);
        }
    }
}

#[test]
fn a_slow_reader_holds_the_input_back() {
    const BLOCKS: usize = 48;
    let (scratch, block) = (Scratch::default(), documents(1000));
    let mut child = start(scratch.command(&["[]", "-j2", "--memory", "16M"]));
    let (mut stdin, mut stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let (taken, blocks) = std::sync::mpsc::channel();
    let total = BLOCKS * block.len();
    let feeder = std::thread::spawn(move || {
        for _ in 0..BLOCKS {
            stdin.write_all(block.as_bytes()).unwrap();
            taken.send(()).unwrap();
        }
    });
    stdout.read_exact(&mut [0]).unwrap();
    sleep(Duration::from_millis(200));
    let ahead = std::iter::from_fn(|| blocks.recv_timeout(Duration::from_secs(1)).ok()).count();
    assert!(ahead <= 16, "{ahead} MB were read with nobody to take the results");
    assert_eq!(io::copy(&mut stdout, &mut io::sink()).unwrap() + 1, total as u64);
    feeder.join().unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn the_first_of_several_bad_documents_is_the_error() {
    let scratch = Scratch::default();
    let line = |line| match line {
        700 => "{\"n\": 0}\n",
        701.. if line % 2 == 0 => "{\"n\": \"text\"}\n",
        701.. => "{\"n\": ]\n",
        _ => "{\"n\": 1}\n",
    };
    let input: String = (1..2000).map(line).collect();
    scratch.write("in.json", &input);
    for threads in ["-j1", "-j8"] {
        for file in ["in.json", "-"] {
            let run = |pipeline| scratch.pipe(&[pipeline, file, threads, "--task-size", "64"], &input);
            run("{$group: {_id: {$divide: [1, '$n']}}}").fails(1, &["line 700:", "$divide"]);
            run("{$sort: {n: 1}}").fails(1, &["line 701,", "invalid JSON"]);
        }
    }
}
