//! Making inputs: BSON, compression and containers.

use std::io::{Cursor, Read, Write};

use bson::{Document, doc};
use lz4_flex::frame::{FrameEncoder, FrameInfo};

use crate::support::project;

pub type Files = Vec<(String, Vec<u8>)>;

pub fn sample_path(name: &str) -> String {
    project("tests/data/samples").join(name).to_str().unwrap().to_owned()
}

pub fn sample(name: &str) -> Vec<u8> {
    std::fs::read(sample_path(name)).unwrap()
}

/// The files of a sample directory, in order, with paths that begin with its name.
pub fn sample_files(name: &str) -> Files {
    let Ok(entries) = std::fs::read_dir(sample_path(name)) else { return vec![(name.to_owned(), sample(name))] };
    let inner = entries.map(|entry| format!("{name}/{}", entry.unwrap().file_name().display()));
    let mut files: Files = inner.flat_map(|inner| sample_files(&inner)).collect();
    files.sort();
    files
}

pub fn bson(documents: impl IntoIterator<Item = Document>) -> Vec<u8> {
    documents.into_iter().flat_map(|document| document.to_vec().unwrap()).collect()
}

/// Documents of about a hundred bytes, with `_id` from zero up.
pub fn numbered(count: i32) -> Vec<u8> {
    bson((0..count).map(|n| doc! {"_id": n, "pad": "x".repeat(50 + n as usize % 70)}))
}

fn drain(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    drain(flate2::read::GzEncoder::new(bytes, flate2::Compression::fast()))
}

pub fn lz4(bytes: &[u8], frame: FrameInfo) -> Vec<u8> {
    let mut encoder = FrameEncoder::with_frame_info(frame, Vec::new());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn s2(bytes: &[u8]) -> Vec<u8> {
    // The library writes nothing for no bytes.
    let mut packed = if bytes.is_empty() { b"\xff\x06\0\0S2sTwO".to_vec() } else { Vec::new() };
    minlz::Writer::with_block_size(&mut packed, 64 << 10).write_all(bytes).unwrap();
    packed
}

pub type Compress = fn(&[u8]) -> Vec<u8>;

pub const COMPRESSIONS: [Compress; 6] = [
    gzip,
    |bytes| zstd::encode_all(bytes, 1).unwrap(),
    |bytes| drain(liblzma::read::XzEncoder::new(bytes, 0)),
    |bytes| drain(bzip2::read::BzEncoder::new(bytes, bzip2::Compression::fast())),
    |bytes| lz4(bytes, FrameInfo::new().content_checksum(true)),
    s2,
];

pub fn tar(files: &Files) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        builder.append_data(&mut header, path, &content[..]).unwrap();
    }
    builder.into_inner().unwrap()
}

pub fn zip(files: &Files, method: zip::CompressionMethod) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, content) in files {
        writer.start_file(path, zip::write::SimpleFileOptions::default().compression_method(method)).unwrap();
        writer.write_all(content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// The CRC-64 of a collection's documents, as backups record it.
pub fn checksum(content: &[u8]) -> i64 {
    let mut digest = crc64fast::Digest::new();
    digest.write(content);
    digest.sum64() as i64
}

/// An archive of `(db, collection, documents)`, in which blocks of `block` documents take turns.
pub fn archive(collections: &[(&str, &str, &[u8])], block: usize) -> Vec<u8> {
    const TERMINATOR: [u8; 4] = [0xff; 4];
    let listed = collections.iter().map(|(db, name, _)| doc! {"db": db, "collection": name, "metadata": "{}"});
    let prelude = bson([doc! {"version": "0.1"}].into_iter().chain(listed));
    let mut turns = Vec::new();
    for (db, name, content) in collections {
        let header = |is_end: bool, crc: i64| bson([doc! {"db": db, "collection": name, "EOF": is_end, "CRC": crc}]);
        let documents = super::documents(content);
        let blocks = documents.chunks(block).map(|documents| [header(false, 0), documents.concat()].concat());
        turns.extend(blocks.chain([header(true, checksum(content))]).enumerate());
    }
    turns.sort_by_key(|(turn, _)| *turn);
    let parts = [prelude].into_iter().chain(turns.into_iter().map(|(_, block)| block));
    [0x6d, 0xe2, 0x99, 0x81].into_iter().chain(parts.flat_map(|part| part.into_iter().chain(TERMINATOR))).collect()
}

/// `bytes` with the first letter of `text` changed.
pub fn spoil(bytes: &[u8], text: &str) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    let at = memchr::memmem::find(&bytes, text.as_bytes()).unwrap();
    bytes[at] ^= 1;
    bytes
}
