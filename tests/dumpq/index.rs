//! `dumpq index`, and what queries make of an index.

mod random;

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use bson::doc;
use fastrand::Rng;

use crate::inputs::wrap::{COMPRESSIONS, archive, bson, gzip, numbered, sample, sample_files, spoil, tar};
use crate::support::{Run, Scratch, project};

const TINY: &str = "--block-size=1K";

/// Members of many short DEFLATE blocks, which end at any bit, with padding after some.
fn gzip_in_pieces(bytes: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut packed = Vec::new();
    for member in bytes.chunks(rng.usize(bytes.len() / 4..2 * bytes.len())) {
        let mut encoder = flate2::write::GzEncoder::new(&mut packed, flate2::Compression::new(rng.u32(..7)));
        member
            .chunks(rng.usize(100..900))
            .for_each(|piece| encoder.write_all(piece).and_then(|()| encoder.flush()).unwrap());
        encoder.finish().unwrap().extend(vec![0; 3 * rng.usize(..2)]);
    }
    packed
}

/// How many blocks a run with `--stats` skipped, and of how many.
fn skipped(run: &Run) -> (u64, u64) {
    let line = run.stderr.lines().find_map(|line| line.split_once("index: skipped ")).map_or("0 of 0", |it| it.1);
    let mut numbers = line.split(' ').filter_map(|word| word.replace(',', "").parse().ok());
    (numbers.next().unwrap(), numbers.next().unwrap())
}

/// How many blocks are read for an answer, which must be the one without an index.
#[track_caller]
fn blocks_read(scratch: &Scratch, args: &[&str]) -> u64 {
    let with = scratch.run(&[args, &["--stats"]].concat());
    let (skipped, total) = skipped(&with);
    assert!(total > 0, "{args:?} used no index: {}", with.stderr);
    assert_eq!(with.text(), scratch.run(&[args, &["--no-index"]].concat()).text(), "{args:?}");
    total - skipped
}

/// About a hundred blocks of [`TINY`] size.
fn orders() -> Vec<u8> {
    let order = |n: i32| {
        let mut order =
            doc! {"_id": n, "buyer": n * 7919 % 1009, "code": format!("c{n:04}"), "items": [{"sku": n / 100}]};
        order.extend((n == 500).then(|| doc! {"gift": true}).into_iter().flatten());
        order
    };
    bson((0..1500).map(order))
}

#[test]
fn questions_skip_blocks() {
    let (scratch, mut rng) = (Scratch::default(), Rng::with_seed(1));
    let both = archive(&[("shop", "orders", &orders()), ("shop", "other", &numbered(900))], 200);
    scratch.write("orders.bson", orders()).write("shop.archive.gz", gzip_in_pieces(&both, &mut rng));
    for input in ["orders.bson", "shop.archive.gz"] {
        scratch.run(&["index", input, TINY, "--on", "buyer"]).bytes();
        for (stages, most) in [
            ("{$match: {_id: 700}}", 1),
            ("{$match: {_id: {$gt: 1e6}}}", 0),
            ("{$match: {_id: {$gte: 700, $lt: 730}}}", 4),
            ("{$match: {buyer: {$in: [5, 6.0]}}}", 4),
            ("{$match: {$or: [{code: /^c070/}, {gift: {$exists: true}}]}}", 3),
            ("{$match: {'items.sku': 3, other: null}}", 9),
            ("{$match: {typo: 1}}", 0),
            ("{$sort: {buyer: -1}}, {$limit: 3}", 5),
            ("{$match: {buyer: {$lt: 500}}}, {$sort: {code: -1}}, {$limit: 3}", 2),
            ("{$count: 'n'}", 0),
        ] {
            assert!(blocks_read(&scratch, &[stages, "-corders", input]) <= most, "{stages} on {input}");
        }
    }
    assert!(blocks_read(&scratch, &["{$set: {from: '$$SOURCE'}}", "-cother", "shop.archive.gz"]) > 50);
    let plan = scratch.run(&["--explain", "{$match: {_id: -1}}", "orders.bson"]).text();
    assert!(plan.contains("by the index orders.bson.dqi, skipping 1"), "{plan}");
}

#[test]
fn the_fields_of_a_dumps_own_indexes_are_found_by_value() {
    let scratch = Scratch::default();
    scratch.write("dump/shop/orders.bson", orders());
    scratch
        .write("dump/shop/orders.metadata.json", r#"{"indexes": [{"name": "b", "key": {"buyer": -1, "x.$**": 1}}]}"#);
    scratch.run(&["index", "dump", TINY, "--on=byer"]).fails(0, &["--on byer: no document has this field"]);
    assert!(blocks_read(&scratch, &["{$match: {buyer: 500}}", "dump"]) <= 2);
}

#[test]
fn a_join_on_few_values_skips_the_rest() {
    let scratch = Scratch::default();
    let others = bson((0..3000).map(|n| {
        if n == 9 {
            doc! {"_id": n}
        } else {
            doc! {"_id": n, "of": [n * 7 % 3001, -1]}
        }
    }));
    scratch.write("d/orders.bson", orders()).write("d/others.bson.gz", gzip(&others));
    scratch.run(&["index", "d", TINY, "--on=of"]).bytes();
    let join = |local, to| {
        format!("{{$lookup: {{from: 'others', localField: '{local}', foreignField: '{to}', as: '{to}s'}}}}")
    };
    for (stages, most) in [
        (format!("{{$match: {{_id: 700}}}}, {}", join("buyer", "of")), 4),
        (format!("{{$match: {{_id: 700}}}}, {}", join("absent", "of")), 4),
        (format!("{{$match: {{_id: 700}}}}, {}, {}", join("items.sku", "of"), join("ofs.of", "_id")), 7),
        (format!("{{$sort: {{_id: -1}}}}, {{$limit: 2}}, {{$set: {{n: [1.0, 'x']}}}}, {}", join("n", "_id")), 6),
        (format!("{{$match: {{_id: 700}}}}, {{$set: {{n: {{$range: [0, 2000]}}}}}}, {}", join("n", "_id")), 200),
    ] {
        assert!(blocks_read(&scratch, &[&stages, "-corders", "d"]) <= most, "{stages}");
    }
}

#[test]
fn errors_and_hints_stay_as_they_are() {
    let scratch = Scratch::default();
    let lines = String::from_iter((0..900).map(|n| format!("{{\"_id\": {n}, \"n\": {}}}\n", n - 600)));
    scratch
        .write("plain.json", format!("\u{feff}{lines}"))
        .write("packed.json.gz", gzip(format!("\u{feff}{lines}").as_bytes()));
    let documents = scratch.pipe(&["--format=bson", "[]"], &lines).bytes();
    scratch.write("a.archive.gz", gzip(&archive(&[("d", "c", &documents), ("d", "e", &documents)], 50)));
    for input in ["plain.json", "packed.json.gz", "a.archive.gz"] {
        scratch.run(&["index", input, "--block-size=100"]).bytes();
        for (stages, said) in [
            ("{$match: {_id: {$gt: 590, $lt: 610}}}, {$set: {x: {$divide: [1, '$n']}}}", "zero"),
            // The second part spares no document the first.
            ("{$match: {$and: [{$or: [{_id: 1}, {$expr: {$divide: [1, '$n']}}]}, {_id: 5}]}}", "zero"),
            ("{$skip: 333}, {$replaceWith: {x: {$divide: [1, {$floor: {$rand: {}}}]}}}", "zero"),
            ("{$match: {_id: '5'}}", "holds numbers"),
            ("{$match: {m: 5}}", "no field m"),
        ] {
            let with = scratch.run(&[stages, "-cc", input]);
            assert!(with.stderr.contains(said), "{stages}: {}", with.stderr);
            assert_eq!(with, scratch.run(&[stages, "-cc", input, "--no-index"]));
        }
    }
}

#[test]
fn real_dumps_read_the_same() {
    let scratch = Scratch::default();
    let files = ["dump", "dump-gzip", "dump-oplog", "all.archive.gz", "interleaved.archive.gz"];
    files.iter().flat_map(|name| sample_files(name)).for_each(|(name, content)| _ = scratch.write(&name, content));
    for input in files {
        let commands = [
            &["ls", input][..],
            &["verify", input],
            &["{$match: {_id: {$exists: true}}}", "-corders", "-dshop", input],
        ];
        let before = commands.map(|args| scratch.run(args));
        scratch.run(&["index", input, TINY]).bytes();
        assert_eq!(commands.map(|args| scratch.run(args)), before);
    }
    for readings in ["dump-gzip", "all.archive.gz"] {
        blocks_read(&scratch, &["{$match: {_id: {$exists: true}}}", "-creadings", readings]);
    }
}

#[test]
fn an_index_is_never_taken_for_data() {
    let scratch = Scratch::default();
    scratch.write("a.bson", numbered(5)).run(&["index", "a.bson"]).bytes();
    assert_eq!(scratch.run(&["{$count: 'n'}", "a.bson", "a.bson.dqi"]).text(), "{\"n\":5}\n");
    scratch.run(&["[]", "a.bson.dqi"]).fails(2, &["a.bson.dqi is an index"]);
    scratch.write(
        "all.tar",
        tar(&Vec::from(["a.bson", "a.bson.dqi"].map(|name| (format!("d/{name}"), scratch.read(name))))),
    );
    assert_eq!(scratch.run(&["verify", "all.tar"]).stderr, "");
}

#[test]
fn a_changed_input_is_noticed_and_a_copied_one_is_not_lost() {
    let scratch = Scratch::default();
    let find = |input| scratch.run(&["{$match: {code: 'b0700'}}, {$project: {_id: 1}}", "--stats", input]);
    scratch.write("a.bson", orders()).run(&["index", "a.bson", TINY]).bytes();
    scratch.write("b.bson", orders()).write("b.bson.dqi", scratch.read("a.bson.dqi"));
    assert!(skipped(&find("b.bson").fails(0, &["copied or touched"])).0 > 0);

    let time = fs::metadata(scratch.path("a.bson")).unwrap().modified().unwrap();
    scratch.write("a.bson", spoil(&orders(), "c0700"));
    File::options().write(true).open(scratch.path("a.bson")).unwrap().set_modified(time).unwrap();
    let run = find("a.bson").fails(0, &["a.bson.dqi is ignored: its input has changed"]);
    assert_eq!(run.text(), "{\"_id\":700}\n");
    scratch.write("a.bson", numbered(3));
    assert!(scratch.run(&["ls", "a.bson"]).fails(0, &["has changed"]).text().contains("\"documents\":3,"));
}

#[test]
fn a_damaged_index_is_ignored() {
    let scratch = Scratch::default();
    scratch.write("a.bson.gz", gzip_in_pieces(&orders(), &mut Rng::with_seed(2)));
    scratch.run(&["index", "a.bson.gz", "--block-size=8K", "--on=buyer"]).bytes();
    let find = || {
        scratch.run(&[
            "{$match: {$or: [{buyer: 7}, {_id: {$gt: 200}}]}}, {$group: {_id: 0, n: {$sum: '$buyer'}}}",
            "a.bson.gz",
        ])
    };
    let (sound, expected) = (scratch.read("a.bson.gz.dqi"), find().text());
    let mut noted = 0;
    for at in (0..sound.len()).step_by(sound.len() / 25).chain((1..40).map(|back| sound.len() - back * back)) {
        let mut spoiled = sound.clone();
        spoiled[at] ^= 4;
        scratch.write("a.bson.gz.dqi", spoiled);
        let run = find();
        noted += usize::from(run.stderr.contains("is ignored: it is damaged"));
        assert_eq!(run.text(), expected, "byte {at}");
    }
    assert!(noted > 30, "{noted}");
    for (index, why) in [
        (&sound[..sound.len() / 2], "damaged"),
        (b"", "damaged"),
        (&[b"DUMPQIDX\x02", &sound[9..]].concat(), "version 2"),
    ] {
        scratch.write("a.bson.gz.dqi", index);
        assert_eq!(find().fails(0, &["is ignored", why]).text(), expected);
    }
}

#[test]
fn only_a_sound_file_of_its_own_is_indexed() {
    let (scratch, one) = (Scratch::default(), archive(&[("d", "c", &numbered(50))], 9));
    let (packed, cut) = (gzip(&numbered(50)), |bytes: &[u8], by: usize| bytes[..bytes.len() - by].to_vec());
    for (name, content, why) in [
        ("a.bson", cut(&numbered(50), 3), "cut short"),
        ("a.bson.gz", cut(&packed, 3), "cut short"),
        ("b.bson.gz", [&packed[..packed.len() - 8], &[1; 8]].concat(), "damaged"),
        ("c.bson.gz", [&packed[..], b"rubbish"].concat(), "damaged"),
        ("a.json", b"{}\n{\"a\": {\"$oid\": \"x\"}}\n".to_vec(), "line 2"),
        ("b.json", b"[{}, {}".to_vec(), "not closed"),
        ("a.archive", spoil(&one, "xxxx"), "checksum"),
        ("b.archive", cut(&one, 4), "cut short"),
        ("c.archive", [&one[..], &one].concat(), "several archives"),
        ("a.bson.zst", COMPRESSIONS[1](&numbered(50)), "plain or gzipped"),
        ("d.bson.gz", gzip(&packed), "gzipped once"),
        ("a.tar", tar(&vec![("d/c.bson".to_owned(), numbered(5))]), "tar file"),
    ] {
        scratch.write(name, content).run(&["index", name]).fails(1, &[name, "cannot be indexed", why]);
    }
    scratch.pipe(&["index"], sample("all.archive")).fails(1, &["pipe"]);
    scratch.run(&["index", "a.bson", "--on=items.0"]).fails(2, &["a number"]);
    scratch.run(&["index", "a.bson", "--skip-invalid"]).fails(2, &["only a sound input"]);
    assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 12);
}

#[test]
fn it_is_no_more_readable_than_its_input() {
    let scratch = Scratch::default();
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    scratch.write("a.bson", orders()).write("bystander", "kept");
    fs::set_permissions(scratch.path("a.bson"), Permissions::from_mode(0o640)).unwrap();
    scratch.run(&["index", "a.bson", TINY, "--index-dir=kept/here"]).bytes();
    assert_eq!(mode(fs::read_dir(scratch.path("kept/here")).unwrap().next().unwrap().unwrap().path()), 0o600);
    let mut by_variable = scratch.command(&["{$match: {_id: 5}}", "--stats", "./a.bson"]);
    assert!(skipped(&by_variable.env("DUMPQ_INDEX_DIR", "kept/here").output().unwrap().into()).0 > 0);
    assert!(!scratch.path("a.bson.dqi").exists());

    std::os::unix::fs::symlink("bystander", scratch.path("a.bson.dqi")).unwrap();
    scratch.run(&["index", "a.bson"]).bytes();
    assert_eq!((mode(scratch.path("a.bson.dqi")), scratch.read("bystander")), (0o640, b"kept".to_vec()));
}

#[test]
fn keys_that_are_data_do_not_swell_it() {
    let scratch = Scratch::default();
    let data = bson((0..20_000).map(|n| doc! {"_id": n, "by": {format!("u{n}"): {"n": n}}, format!("k{n}"): 1}));
    scratch.write("a.bson.gz", gzip(&data)).run(&["index", "a.bson.gz"]).bytes();
    assert!(scratch.read("a.bson.gz.dqi").len() < data.len() / 20);
    for filter in ["{'by.u15000.n': 15000}", "{k19000: {$exists: true}}", "{k3: 1}"] {
        blocks_read(&scratch, &[&format!("{{$match: {filter}}}"), "a.bson.gz"]);
    }
}

/// The files in `tests/data/index` never change.
#[test]
fn version_1_is_still_read() {
    let scratch = Scratch::default();
    for name in ["v1.archive.gz", "v1.archive.gz.dqi", "v1.json", "v1.json.dqi"] {
        scratch.write(name, fs::read(project("tests/data/index").join(name)).unwrap());
    }
    let values = scratch
        .run(&[
            "{$match: {key: {$exists: true}}}, {$project: {_id: 0}}, {$project: {key: 1}}",
            "--format=canonical",
            "v1.json",
        ])
        .text();
    for input in ["v1.archive.gz", "v1.json"] {
        // Every kind of value must still hash, and compare, as it did.
        let ask = |filter| format!(", {{$unionWith: {{coll: 'v1', pipeline: [{{$match: {filter}}}]}}}}");
        let all = format!("{{$match: {{_id: 0}}}}{}", String::from_iter(values.lines().map(ask)));
        assert!(blocks_read(&scratch, &[&all, "-cv1", input]) < 3 * values.lines().count() as u64);
        for (stages, most) in
            [("{$match: {_id: {$gte: 290}}}", 2), ("{$sort: {_id: -1}}, {$limit: 2}", 2), ("{$count: 'n'}", 0)]
        {
            assert!(blocks_read(&scratch, &[stages, "-cv1", input]) <= most, "{stages}");
        }
    }
    assert!(blocks_read(&scratch, &["{$group: {_id: 0, all: {$push: '$$ROOT'}}}", "-cv1", "v1.archive.gz"]) > 10);
}
