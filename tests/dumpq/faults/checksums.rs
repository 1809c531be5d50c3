//! A run that stops early still answers for the checksum of what it has read.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::{documents, start};
use crate::support::{Run, Scratch, project};

const FIRST: &str = "{$limit: 1}, {$project: {_id: 1}}";

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// About so many megabytes once unpacked, with a wrong checksum at the end.
fn damaged(megabytes: usize) -> Vec<u8> {
    let mut packed = [gzip(&documents(1000)).repeat(megabytes), gzip(&documents(3))].concat();
    let checksum = packed.len() - 8;
    packed[checksum] ^= 1;
    packed
}

#[test]
fn a_near_checksum_is_checked() {
    let scratch = Scratch::default();
    for megabytes in [0, 20] {
        scratch.write("in.gz", damaged(megabytes));
        for threads in ["-j1", "-j4"] {
            scratch.run(&[FIRST, "in.gz", threads]).fails(1, &["in.gz", "gzip data is damaged"]);
            scratch.pipe(&[FIRST, threads], damaged(megabytes)).fails(1, &["gzip data is damaged"]);
        }
        scratch.run(&[FIRST, "in.gz", "--skip-invalid"]).fails(0, &["skipped", "gzip data is damaged"]);
        let union = "{$documents: []}, {$unionWith: {coll: 'in', pipeline: [{$limit: 1}]}}";
        scratch.run(&[union, "--from=in=in.gz"]).fails(1, &["gzip data is damaged"]);
    }
    let mut child = start(scratch.command(&["[]", "in.gz"]));
    drop(child.stdout.take());
    Run::from(child.wait_with_output().unwrap()).fails(1, &["gzip data is damaged"]);
}

#[test]
fn a_far_checksum_is_checked_only_before_a_file_is_written() {
    let scratch = Scratch::default();
    scratch.write("in.gz", damaged(90)).write("out.json", "old");
    let run = scratch.run(&[FIRST, "in.gz"]).fails(0, &["in.gz", "checksum was not checked"]);
    assert_eq!(run.text(), "{\"_id\":0}\n");
    for args in [&[FIRST, "-o", "out.json"][..], &["{$limit: 1}, {$out: 'a'}"], &["{$limit: 1}, {$merge: 'a'}"]] {
        scratch.run(&[args, &["in.gz"]].concat()).fails(1, &["gzip data is damaged"]);
        assert_eq!(scratch.read("out.json"), b"old");
        assert!(!scratch.path("dumpq-out/test/a.bson").exists());
    }
}

#[test]
fn the_checksum_of_an_archive_is_checked() {
    let archive = project("tests/data/samples/bad/flipped-byte.archive");
    let args = [FIRST, archive.to_str().unwrap(), "-d", "shop", "-c", "orders", "--task-size=100"];
    Scratch::default().run(&args).fails(1, &["checksum"]);
}

#[test]
fn a_pipe_that_stays_open_is_not_waited_for() {
    let scratch = Scratch::default();
    for (input, args, warning) in [
        (
            gzip(&documents(3)),
            &[FIRST][..],
            "warning: standard input was read only in part, so its checksum was not checked\n",
        ),
        (documents(3).into(), &[FIRST], ""),
        (documents(3).into(), &[FIRST, "-o", "out.json"], ""),
    ] {
        let mut child = start(scratch.command(args));
        let mut stdin = child.stdin.take().unwrap();
        stdin.write_all(&input).unwrap();
        assert_eq!(Run::from(child.wait_with_output().unwrap()).fails(0, &[]).stderr, warning);
    }
}
