//! Compressed input gives the same documents and the same fault, however it is decoded.

use std::sync::LazyLock;

use bson::doc;
use lz4_flex::frame::{BlockMode, BlockSize, FrameInfo};
use proptest::prelude::*;

use super::wrap::{COMPRESSIONS, Compress, archive, bson, gzip, lz4, numbered, s2, sample, spoil, tar};
use super::{COUNT, values};
use crate::support::{Run, Scratch, project, seeded};

const COPY: [&str; 2] = ["--format=bson", "[]"];

fn copy(scratch: &Scratch, args: &[&str]) -> Run {
    scratch.run(&[&COPY[..], args].concat())
}

/// Documents that compress to about half, and are enough to be decoded in several pieces.
static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut random = fastrand::Rng::with_seed(1);
    bson((0..1600).map(|n| doc! {"_id": n, "text": (0..1000).map(|_| random.digit(16)).collect::<String>()}))
});

fn in_members(bytes: &[u8], compress: Compress) -> Vec<u8> {
    bytes.chunks(100_000).flat_map(compress).collect()
}

fn small_blocks() -> FrameInfo {
    FrameInfo::new().block_size(BlockSize::Max64KB)
}

#[test]
fn what_the_real_tools_write_is_read_and_checked() {
    let (scratch, expected) = (Scratch::default(), sample("dump/shop/orders.bson").repeat(30));
    for entry in std::fs::read_dir(project("tests/data/compressed")).unwrap() {
        let (name, mut packed) = entry.map(|it| (it.file_name(), std::fs::read(it.path()).unwrap())).unwrap();
        println!("{name:?}");
        assert!(scratch.pipe(&COPY, packed.repeat(2)).bytes() == expected.repeat(2));
        assert!(copy(scratch.write("in", &packed), &["in", "--task-size=700"]).bytes() == expected);
        scratch.pipe(&[COUNT], &packed[..300]).fails(1, &["data is cut short"]);
        packed[300] ^= 1;
        // That format has no checksum.
        if name != "legacy.lz4" {
            scratch.pipe(&["verify"], packed).fails(1, &["data is damaged"]);
        }
    }
}

#[test]
fn faults_of_framing_are_named() {
    let (one, stream) = (numbered(1), b"\xff\x06\0\0S2sTwO");
    let frame = |info: FrameInfo| lz4(&one, info);
    let changed = |mut bytes: Vec<u8>, from_end: usize| {
        let at = bytes.len() - from_end;
        bytes[at] ^= 1;
        bytes
    };
    let cases = [
        ([s2(&one), b"\x02\0\0\0".into()].concat(), "unknown kind 2"),
        ([s2(&one), b"\x01\x02\0\0ab".into()].concat(), "lacks its checksum"),
        ([s2(&one), b"\xff\x06\0\0MinLz!".into()].concat(), "another format"),
        ([s2(&one), vec![0; 9], b"\x01\x05\0\0abcde".into()].concat(), "zeros stand where a chunk belongs"),
        ([&stream[..], b"\0\x09\0\0abcd\xff\xff\xff\xff\x0f"].concat(), "larger than 4 MiB"),
        (spoil(&s2(&one), "pad"), "block does not match its checksum"),
        (changed(frame(FrameInfo::new().content_checksum(true)), 1), "frame does not match its checksum"),
        (changed(frame(FrameInfo::new().block_checksums(true)), 5), "block does not match its checksum"),
        (b"\x04\x22\x4d\x18\x64\x40\xa6".into(), "header does not match its checksum"),
        (b"\x04\x22\x4d\x18\x64\x40\xa7\0\0\x02\0".into(), "larger than its frame allows"),
        (b"\x04\x22\x4d\x18\x64\x40\xa7".into(), "lz4 data is cut short"),
        ([frame(FrameInfo::new()), b"junk".into()].concat(), "is no frame"),
        ([gzip(&one), b"junk after the end".into()].concat(), "gzip data is damaged"),
    ];
    for (input, fault) in cases {
        Scratch::default().pipe(&[COUNT], input).fails(1, &[fault]);
    }
    let skippable = b"\x5a\x2a\x4d\x18\x03\0\0\0abc".into();
    let frames = [frame(FrameInfo::new()), skippable, frame(FrameInfo::new())].concat();
    assert!(Scratch::default().pipe(&COPY, frames).bytes() == one.repeat(2));
}

/// On one thread nothing is decoded in pieces.
fn threads_change_nothing(packed: &[u8]) {
    let scratch = Scratch::default();
    scratch.write("in", packed);
    for memory in ["--memory=1G", "--memory=16M"] {
        assert!(copy(&scratch, &["in", "-j3", memory]).bytes() == *NOISE);
    }
    proptest!(seeded(3), |(at in packed.len() / 2..packed.len(), is_cut: bool)| {
        let mut damaged = packed[..if is_cut { at + 1 } else { packed.len() }].to_vec();
        damaged[at] ^= 0x10;
        scratch.write("in", damaged);
        let run = |threads| scratch.run(&["--skip-invalid", "{$project: {_id: 1}}", "in", threads]);
        let (serial, parallel) = (run("-j1"), run("-j3"));
        prop_assert!(serial.stderr.contains("skipped"), "{}", serial.stderr);
        prop_assert_eq!(serial.stdout, parallel.stdout);
        let run = |threads| scratch.run(&[COUNT, "in", threads]).fails(1, &[]);
        prop_assert_eq!(run("-j1"), run("-j3"));
    });
}

#[test]
fn gzip_members_decode_in_parallel() {
    threads_change_nothing(&in_members(&NOISE, gzip));
}

#[test]
fn zstd_frames_decode_in_parallel() {
    threads_change_nothing(&in_members(&NOISE, |bytes| {
        let mut compressor = zstd::bulk::Compressor::new(1).unwrap();
        compressor.include_checksum(true).unwrap();
        compressor.compress(bytes).unwrap()
    }));
}

#[test]
fn xz_streams_decode_in_parallel() {
    threads_change_nothing(&in_members(&NOISE, COMPRESSIONS[2]));
}

#[test]
fn xz_blocks_decode_in_parallel_and_match_their_index() {
    let scratch = Scratch::default();
    let mut packed = std::fs::read(project("tests/data/many-blocks.xz")).unwrap();
    let expected = sample("dump/shop/orders.bson").repeat(300);
    assert!(copy(scratch.write("in", packed.repeat(2)), &["in", "-j3"]).bytes() == expected.repeat(2));
    let block = memchr::memmem::rfind(&packed, &packed[12..14]).unwrap();
    let index = packed.len() - 16 - 4 * usize::from(packed[packed.len() - 8]);
    scratch.write("in", &packed[..index]).run(&[COUNT, "in", "-j3"]).fails(1, &["xz data is cut short"]);
    packed.drain(block..index);
    scratch.write("in", packed).run(&[COUNT, "in", "-j3"]).fails(1, &["index does not match its blocks"]);
}

#[test]
fn bzip2_streams_decode_in_parallel() {
    threads_change_nothing(&in_members(&NOISE, COMPRESSIONS[3]));
}

#[test]
fn s2_and_lz4_blocks_decode_in_parallel() {
    threads_change_nothing(&s2(&NOISE));
    threads_change_nothing(&lz4(&NOISE, small_blocks().content_checksum(true)));
    threads_change_nothing(&lz4(&NOISE, small_blocks().block_checksums(true).block_mode(BlockMode::Linked)));
}

#[test]
fn a_member_may_hold_what_looks_like_the_next() {
    let store = |bytes: &[u8]| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
        std::io::Write::write_all(&mut encoder, bytes).unwrap();
        encoder.finish().unwrap()
    };
    let inner = bson::Binary { subtype: bson::spec::BinarySubtype::Generic, bytes: store(&NOISE[..5000]) };
    let documents = bson(vec![doc! {"file": inner}; 600]);
    let scratch = Scratch::default();
    assert!(copy(scratch.write("in", in_members(&documents, store)), &["in", "-j3"]).bytes() == documents);
}

#[test]
fn all_that_precedes_damage_in_gzip_is_kept() {
    let (scratch, mut packed) = (Scratch::default(), gzip(&numbered(5000)));
    let checksum = packed.len() - 8;
    packed[checksum] ^= 1;
    let args = ["--format=raw", "--skip-invalid", COUNT];
    assert_eq!(values(scratch.pipe(&args, packed)), "5000");

    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, &numbered(4000)).unwrap();
    std::io::Write::flush(&mut encoder).unwrap();
    // The next block is of a type that does not exist.
    assert_eq!(values(scratch.pipe(&args, [&encoder.get_ref()[..], &[0xff; 20]].concat())), "4000");
}

#[test]
fn files_that_are_unpacked_early_keep_their_order_and_their_faults() {
    let (scratch, names) = (Scratch::default(), ["a", "b", "c", "d", "e", "f"]);
    let contents = (0..6).map(|n| numbered(8000 - 1500 * n)).collect::<Vec<_>>();
    for ((name, content), compress) in names.iter().zip(&contents).zip(COMPRESSIONS) {
        scratch.write(name, compress(content));
    }
    for memory in ["--memory=1G", "--memory=16M"] {
        assert!(copy(&scratch, &[&names[..], &["-j4", memory]].concat()).bytes() == contents.concat());
    }
    scratch.write("c", &gzip(&contents[2])[..9000]).write("e", &gzip(&contents[4])[..900]);
    let run = |args: &[&str]| scratch.run(&[args, &names].concat());
    assert!(run(&["[]", "-j4"]).fails(1, &["c: the gzip data is cut short"]) == run(&["[]", "-j1"]));
    assert_eq!(run(&["{$limit: 1}", "-j4"]).fails(0, &[]).stderr, "");
}

#[test]
fn a_join_is_the_same_with_or_without_room_for_copies() {
    const JOIN: &str = "{$lookup: {from: 'b', localField: '_id', foreignField: '_id', as: 'b'}}, {$unwind: '$b'}, \
                        {$unionWith: 'c'}, {$count: 'n'}";
    let (a, b, c) = (numbered(12_000), numbered(11_000), numbered(7));
    let whole = archive(&[("shop", "a", &a), ("shop", "b", &b), ("shop", "other", &c), ("shop", "c", &c)], 5000);
    let files = [("a", a), ("b", b), ("c", c.clone())].map(|(name, content)| (format!("shop/{name}.bson"), content));
    let cases = [
        (gzip(&whole), Ok("11007")),
        (gzip(&tar(&files.into())), Ok("11007")),
        ([gzip(&whole), gzip(&archive(&[("shop", "c", &c)], 9))].concat(), Ok("11014")),
        (gzip(&spoil(&whole, "xxx")), Err("(shop.a): its documents do not match the archive's checksum")),
    ];
    let scratch = Scratch::default();
    for (input, expected) in cases {
        for room in ["--memory=1G", "--memory=3M", "--temp-dir=absent"] {
            let run = scratch.write("in", &input).run(&["--format=raw", JOIN, "in", "-c", "a", room]);
            match expected {
                Ok(count) => assert_eq!(values(run), count),
                Err(fault) => _ = run.fails(1, &[fault]),
            }
        }
    }
}

#[test]
fn an_array_is_cut_by_guesses_that_may_be_wrong() {
    let item = prop_oneof![
        8 => Just(r#"{"a":1}"#.to_owned()),
        1 => (1..90usize).prop_map(|n| format!(r#"{{"a":[{}{{}}]}}"#, r#"{"a":2},"#.repeat(n))),
        1 => (1..200usize).prop_map(|n| format!(r#"{{"a":"{}"}}"#, "{},".repeat(n))),
        1 => (1..200usize).prop_map(|n| format!("/*{}*/{{}}", "{},".repeat(n))),
    ];
    let ends = prop::sample::select(vec!["]", "", "][{},{}]", "],{}", ",}]"]);
    let scratch = Scratch::default();
    proptest!(seeded(40), |(items in prop::collection::vec(item, 50..150), end in ends, size in 40..400usize)| {
        let text = format!("[{}{}{end}", "{},".repeat(200), items.join(","));
        let loose = if end == "],{}" { ",{}".repeat(300) + ",[{}]" } else { String::new() };
        scratch.write("in.json", text + &loose);
        let whole = scratch.run(&["[]", "in.json"]);
        prop_assert_eq!(whole.code == Some(0), end.starts_with(']'));
        prop_assert_eq!(scratch.run(&["[]", "in.json", "-j3", &format!("--task-size={size}")]), whole);
    });
}
