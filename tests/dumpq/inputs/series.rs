//! Time series, from their buckets.

use bson::spec::BinarySubtype;
use bson::{Binary, Bson, DateTime, Document, doc};

use super::wrap::{bson, sample};
use super::{COUNT, values};
use crate::support::{Run, Scratch, project};

#[test]
fn buckets_give_what_mongod_gives() {
    let (scratch, folder) = (Scratch::default(), project("tests/data/series"));
    let run = |pipeline: &str, file: &str, name: &str| {
        scratch.run(&["--format=bson", pipeline, "-c", name, folder.join(file).to_str().unwrap()]).bytes()
    };
    let few = "{$sort: {_id: 1}}, {$project: {'m.site': 1, scaled: 1, 'o.b.a': 1, v: 1, late: 1}}";
    for name in ["scalars", "mixed", "nested", "runs"] {
        for pipeline in ["{$sort: {_id: 1}}", few, COUNT] {
            let expected = run(pipeline, &format!("{name}.bson.xz"), name);
            assert!(!expected.is_empty() && run(pipeline, "plant.archive.gz", name) == expected, "{name}: {pipeline}");
        }
    }
}

fn unpack(buckets: Vec<u8>, args: &[&str]) -> Run {
    let scratch = Scratch::default();
    scratch.write("db/s.metadata.json", r#"{"options": {"timeseries": {"timeField": "t", "metaField": "m"}}}"#);
    scratch.write("db/system.buckets.s.bson", buckets).run(&[args, &["db/system.buckets.s.bson"]].concat())
}

#[test]
fn uncompressed_buckets_have_gaps_in_their_keys() {
    let at = DateTime::from_millis;
    let data = doc! {"a": {"0": 1, "2": [3]}, "t": {"0": at(0), "1": at(1), "2": at(2)}};
    let bucket = bson([doc! {"_id": 1, "control": {"version": 1}, "meta": "x", "data": data}]);
    let expected =
        [doc! {"t": at(0), "m": "x", "a": 1}, doc! {"t": at(1), "m": "x"}, doc! {"t": at(2), "m": "x", "a": [3]}];
    assert_eq!(unpack(bucket.clone(), &["--format=bson", "[]"]).bytes(), bson(expected));
    assert_eq!(values(unpack(bucket, &["--format=raw", COUNT])), "3");
}

fn compressed(control: Document, column: &[&[u8]]) -> Vec<u8> {
    let column = Bson::Binary(Binary { subtype: BinarySubtype::Column, bytes: column.concat() });
    bson([doc! {"_id": 7, "control": control, "data": {"t": column}}])
}

#[test]
fn damaged_and_endless_buckets_are_refused() {
    let first: &[u8] = b"\x09\0\0\0\0\0\0\0\0\0";
    let repeats = [&[0x8f][..], &0xffu64.to_le_bytes().repeat(16)].concat();
    let cases = [
        (compressed(doc! {"version": 2}, &[first, &repeats.repeat(40), &[0]]), "limit of 1000000"),
        (compressed(doc! {"version": 2, "count": i64::MAX}, &[first, &[0]]), "1000000 or less"),
        (compressed(doc! {"version": 2, "count": 2}, &[first, &[0]]), "no time"),
        (compressed(doc! {"version": 2, "count": 1}, &[first, &repeats, &[0]]), "more measurements"),
        (compressed(doc! {"version": 2, "count": 2}, &[first, &repeats[..20]]), "cut short"),
        (compressed(doc! {"version": 4}, &[first, &[0]]), "version 1, 2 or 3"),
    ];
    for (bucket, fault) in cases {
        unpack(bucket, &["{$match: {t: 0}}"]).fails(1, &["the bucket 7 is damaged", fault]);
    }
}

#[test]
fn changed_bytes_never_crash_the_decoder() {
    let mut random = fastrand::Rng::with_seed(1);
    let sound = sample("dump/shop/system.buckets.readings.bson");
    let spoiled = (0..600).flat_map(|_| {
        let mut bucket = Document::from_reader(&sound[..]).unwrap();
        for (_, column) in bucket.get_document_mut("data").unwrap().iter_mut() {
            let Bson::Binary(Binary { bytes, .. }) = column else { panic!("the sample is compressed") };
            let at = random.usize(..bytes.len());
            bytes[at] ^= random.u8(..) * u8::from(random.bool());
        }
        bucket.to_vec().unwrap()
    });
    unpack(spoiled.collect(), &["verify"]).fails(1, &["more buckets are damaged"]);
}
