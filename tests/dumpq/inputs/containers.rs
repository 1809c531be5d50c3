//! Archives, tar files and zip files.

use zip::CompressionMethod::{Deflated, Stored};

use super::wrap::{COMPRESSIONS, Files, archive, bson, gzip, numbered, sample, sample_files, spoil, tar, zip};
use super::{COUNT, values};
use crate::support::{Scratch, project};

/// The sample dump in every kind of container.
fn containers() -> Vec<Vec<u8>> {
    let mut files = sample_files("dump");
    files.push(("dump/shop/._orders.bson".into(), b"\0\x05\x16\x07".into()));
    let backwards: Files = files.iter().rev().cloned().collect();
    let mut all = vec![tar(&files), tar(&sample_files("dump-gzip")), zip(&files, Stored), gzip(&zip(&files, Deflated))];
    all.extend(COMPRESSIONS.map(|compress| compress(&tar(&backwards))));
    all.push(sample("interleaved.archive.gz"));
    all.push(zip(&vec![("night.archive.gz".into(), sample("all.archive.gz"))], Deflated));
    all
}

#[test]
fn every_container_gives_collections_views_and_joins() {
    let join = "{$unionWith: 'customers'}, {$unionWith: 'readings'}, \
                {$lookup: {from: 'paid_orders', localField: 'no', foreignField: 'no', as: 'paid'}}";
    let scratch = Scratch::default();
    sample_files("dump").iter().for_each(|(path, content)| _ = scratch.write(path, content));
    for (pipeline, name) in [("[]", "sales/2024 Q1+é%"), (join, "orders")] {
        let args = [pipeline, "-d", "shop", "-c", name];
        let expected = scratch.run(&[&args[..], &["dump"]].concat()).text();
        assert!(!expected.is_empty());
        for container in containers() {
            assert_eq!(scratch.write("backup", &container).run(&[&args[..], &["backup"]].concat()).text(), expected);
            assert_eq!(scratch.pipe(&args, container).text(), expected);
        }
    }
}

#[test]
fn large_members_are_streamed_in_any_order() {
    let (a, b) = (numbered(15_000), numbered(14_000));
    let files = vec![("db/a.bson".into(), a.clone()), ("db/b.bson".into(), b.clone())];
    let blocks = archive(&[("db", "a", &a), ("db", "b", &b)], 6000);
    let scratch = Scratch::default();
    for container in [gzip(&tar(&files)), zip(&files, Deflated), gzip(&blocks), blocks] {
        scratch.write("backup", container);
        let run = scratch.run(&["--format=bson", "{$unionWith: 'a'}, {$unionWith: 'b'}", "-c", "b", "backup"]);
        assert!(run.bytes() == [&b[..], &a, &b].concat());
    }
}

#[test]
fn only_a_pipe_that_is_read_twice_needs_a_temporary_file() {
    let (scratch, three) = (Scratch::default(), numbered(3));
    let blocks = gzip(&archive(&[("t1", "a", &three), ("t2", "a", &three), ("t2", "b", &three)], 1));
    let run = |args: &[&str]| scratch.pipe(&[&["--format=raw", "--temp-dir=nowhere"], args].concat(), &blocks);
    assert_eq!(values(run(&["-c", "b", COUNT])), "3");
    assert_eq!(values(run(&["-d", "t*", "-c", "a", "{$sortByCount: '$$SOURCE.db'}"])), "t1 3 t2 3");
    run(&["-c", "b", "{$unionWith: 'a'}"]).fails(1, &["cannot keep a copy of it in nowhere"]);
}

#[test]
fn a_cut_anywhere_in_an_archive_is_an_error() {
    let (scratch, whole) = (Scratch::default(), archive(&[("db", "a", &numbered(3))], 2));
    for length in (4..whole.len()).rev().step_by(7) {
        scratch.pipe(&["[]"], &whole[..length]).fails(1, &["standard input", "archive"]);
    }
}

#[test]
fn damage_to_a_container_is_an_error_unless_skipped() {
    let documents = numbered(100);
    let files = vec![("db/a.bson".into(), documents.clone()), ("db/b.bson".into(), documents.clone())];
    let (tarred, blocks) = (tar(&files), archive(&[("db", "a", &documents)], 1000));
    let (zipped, second) = (gzip(&tarred), memchr::memmem::find(&tarred, b"db/b.bson").unwrap());
    let cases = [
        (&tarred[..second], "cut short in or after db/a.bson"),
        (&tarred[..second + 600], "cut short in or after db/b.bson"),
        (&spoil(&tarred, "db/b.bson"), "damaged in or after db/a.bson"),
        (&zipped[..zipped.len() - 4], "gzip data is cut short"),
        (&spoil(&zip(&files, Stored), "xxx"), "checksum"),
        (&spoil(&blocks, "xxx"), "checksum"),
        (&blocks[..blocks.len() - 4], "cut short"),
    ];
    let scratch = Scratch::default();
    for (damaged, fault) in cases {
        scratch.write("backup", damaged).run(&[COUNT, "-c", "a", "backup"]).fails(1, &["backup", fault]);
        let salvaged = scratch.run(&[COUNT, "-c", "a", "backup", "--skip-invalid", "--format=raw"]);
        assert_eq!(values(salvaged.fails(0, &["warning", fault])), "100");
    }
    scratch.pipe(&["[]"], &zip(&files, Stored)[..9000]).fails(1, &["zip file is damaged or cut short"]);
}

#[test]
fn hard_links_in_a_tar_file_are_followed() {
    let mut builder = tar::Builder::new(tar(&vec![("monday/db/a.bson".into(), numbered(2))]));
    let end = builder.get_ref().len() - 1024;
    builder.get_mut().truncate(end);
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::Link);
    header.set_size(0);
    builder.append_link(&mut header, "tuesday/db/a.bson", "monday/db/a.bson").unwrap();
    assert_eq!(values(Scratch::default().pipe(&["--format=raw", COUNT], builder.into_inner().unwrap())), "4");
}

#[test]
fn archives_may_follow_each_other() {
    let first = archive(&[("t1", "a", &numbered(1)), ("t1", "b", &numbered(2))], 1);
    let second = archive(&[("t1", "a", &numbered(4)), ("t2", "a", &numbered(8)), ("t2", "c", &numbered(16))], 3);
    let (scratch, nothing) = (Scratch::default(), archive(&[], 1));
    for joined in [[&first[..], &nothing, &second].concat(), [gzip(&nothing), gzip(&first), gzip(&second)].concat()] {
        let cases = [
            ("[] -d t1 -c a", 5),
            ("[] -d t* -c a", 13),
            ("[] -c *", 31),
            ("[] -c c", 16),
            ("{$unionWith:'a'} -c b", 7),
            ("{$unionWith:'z'} -c c --from z=joined#t1.a", 21),
            ("{$unionWith:'z'} -c b --from z=joined#t2.a", 10),
            ("ls", 5),
            ("verify -d t2", 2),
        ];
        scratch.write("joined", &joined);
        for (args, lines) in cases {
            let args: Vec<_> = args.split(' ').collect();
            assert_eq!(scratch.pipe(&args, &joined).text().lines().count(), lines, "{args:?}");
            assert_eq!(scratch.run(&[&args[..], &["joined"]].concat()).text().lines().count(), lines, "{args:?}");
        }
        scratch.pipe(&[COUNT, "-c", "a"], &joined).fails(2, &["choose with -d: t1.a, t2.a"]);
    }
}

#[test]
fn damage_never_hides_a_later_archive() {
    let (scratch, one) = (Scratch::default(), archive(&[("db", "a", &numbered(1)), ("db", "b", &numbered(4))], 1));
    let count = |input: &[&[u8]]| scratch.pipe(&["--format=raw", COUNT, "-c", "a"], input.concat());
    assert_eq!(values(count(&[&one, b"done dumping\n"])), "1");
    assert_eq!(values(count(&[&one[..one.len() - 100]])), "1");
    count(&[&one, b"done dumping\n", &one]).fails(1, &["another follows"]);
    count(&[&one[..one.len() - 100], &one]).fails(1, &["damaged"]);
    count(&[&one, &one[..200]]).fails(1, &["cut short"]);
    scratch.pipe(&["verify"], [&one, &one[..one.len() - 100]].concat()).fails(1, &["cut short"]);
}

#[test]
fn tar_files_may_follow_each_other() {
    let (scratch, one) = (Scratch::default(), |path: &str| tar(&vec![(path.into(), numbered(2))]));
    assert_eq!(values(scratch.pipe(&["--format=raw", COUNT], [one("1/db/a.bson"), one("2/db/a.bson")].concat())), "4");
    scratch.pipe(&[COUNT], one("db/a.bson").repeat(2)).fails(1, &["both", "db/a.bson"]);
    let appended = tar(&vec![("db/a.bson".into(), numbered(2)), ("db/a.bson".into(), numbered(3))]);
    assert_eq!(values(scratch.pipe(&["--format=raw", COUNT], appended)), "3");
}

#[test]
fn sparse_files_get_their_holes_back() {
    let zeros = bson::Binary { subtype: bson::spec::BinarySubtype::Generic, bytes: vec![0; 12_000] };
    let expected = bson((0..30).map(|n| bson::doc! {"_id": n, "z": zeros.clone()}).chain([bson::doc! {"_id": 1}]));
    for entry in project("tests/data/sparse").read_dir().unwrap() {
        let (scratch, packed) = (Scratch::default(), std::fs::read(entry.unwrap().path()).unwrap());
        assert!(scratch.pipe(&["--format=bson", "{$unionWith: 'b'}", "-c", "a"], &packed).bytes() == expected);
        scratch.pipe(&["verify"], packed).bytes();
    }
}
