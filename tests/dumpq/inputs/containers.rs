//! Archives, tar files and zip files.

use zip::CompressionMethod::{Deflated, Stored};

use super::wrap::{COMPRESSIONS, Files, archive, gzip, numbered, sample, sample_files, spoil, tar, zip};
use super::{COUNT, values};
use crate::support::Scratch;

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
