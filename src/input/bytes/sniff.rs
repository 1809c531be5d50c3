//! Telling a format from its first bytes, without waiting for more of them than it takes.

use std::io;

use bstr::ByteSlice;
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use super::{Compression, LARGEST_STORED, Peeked};
use crate::input::Format;
use crate::value::{MAX_SIZE, bson};

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Empty,
    Documents(Format),
    /// Text behind a byte order mark.
    MarkedUtf8,
    Utf16(&'static Encoding),
    Compressed(Compression),
    /// What `mongodump --archive` writes.
    Archive,
    Tar,
    Zip,
    /// It does not begin with a document, though it may hold some. The text says what to do.
    Doubtful(Format, &'static str),
    /// Something else altogether. The text says what, and what to do.
    Foreign(&'static str),
}

impl Shape {
    /// How an archive begins.
    pub const ARCHIVE: &[u8] = b"\x6d\xe2\x99\x81";
}

const GZIP: &[u8] = b"\x1f\x8b\x08";

const LZ4: Shape = Shape::Compressed(Compression::Lz4);
const S2: Shape = Shape::Compressed(Compression::S2);
const ENCRYPTED: Shape = Shape::Foreign("this seems to be encrypted; decrypt it into a pipe");
const WIRED_TIGER: Shape = Shape::Foreign(
    "this seems to be a WiredTiger file from a server's data directory; start mongod on a copy of that directory \
     and run mongodump",
);
const CSV: Shape = Shape::Foreign(
    "this seems to be CSV or TSV, which has no types or nesting; export JSON instead, or convert it to JSON first",
);
const SCRIPT: Shape = Shape::Foreign(
    "this seems to be a script that inserts documents, not a file of them; run it with mongosh and dump the result, \
     or keep only the documents",
);
const LOGGED_ARCHIVE: Shape = Shape::Foreign(
    "this seems to be an archive with mongodump's log text mixed in; dump it again with standard error kept apart \
     (no `2>&1`, and no `-t` for docker or ssh)",
);
const LOGGED_EXPORT: Shape = Shape::Doubtful(
    Format::Text,
    "this begins with the log text of a MongoDB tool; write it again without `2>&1`, or pass --skip-invalid",
);
const UNKNOWN: Shape = Shape::Doubtful(
    Format::Bson,
    "byte 0 begins no BSON, JSON, archive or compression that dumpq reads; if it is damaged BSON, pass --skip-invalid",
);

const SIGNATURES: &[(&[u8], Shape)] = &[
    (Shape::ARCHIVE, Shape::Archive),
    (GZIP, Shape::Compressed(Compression::Gzip)),
    (b"\x28\xb5\x2f\xfd", Shape::Compressed(Compression::Zstd)),
    (b"\xfd7zXZ", Shape::Compressed(Compression::Xz)),
    (b"BZh", Shape::Compressed(Compression::Bzip2)),
    (b"PK\x03\x04", Shape::Zip),
    (b"PK\x05\x06", Shape::Zip),
    (b"\xef\xbb\xbf", Shape::MarkedUtf8),
    (b"\xff\xfe\0\0", Shape::Foreign("this seems to be UTF-32 text; pipe it through `iconv -f UTF-32 -t UTF-8`")),
    (b"\xff\xfe", Shape::Utf16(UTF_16LE)),
    (b"\xfe\xff", Shape::Utf16(UTF_16BE)),
    (b"\x04\x22\x4d\x18", LZ4),
    (b"\x02\x21\x4c\x18", LZ4),
    (b"\xff\x06\0\0s", S2),
    (b"\xff\x06\0\0S", S2),
    (b"\x41\xd8\x01\0\x01", WIRED_TIGER),
    (b"WiredTiger", WIRED_TIGER),
    (b"7z\xbc\xaf\x27", Shape::Foreign("this seems to be a 7z file; unpack it with `7z x`")),
    (b"Rar!\x1a", Shape::Foreign("this seems to be a RAR file; unpack it with `unrar x`")),
    (b"PAR1", Shape::Foreign("this seems to be a Parquet file; convert it to JSON first")),
    (b"SQLite format", Shape::Foreign("this seems to be an SQLite database; pipe in `sqlite3 -json` instead")),
    (b"Salted__", ENCRYPTED),
    (b"age-encryption", ENCRYPTED),
    (b"-----BEGIN ", ENCRYPTED),
    (b"version https://git-lfs", Shape::Foreign("this is a Git LFS pointer; fetch the file with `git lfs pull`")),
    (b"<", Shape::Foreign("this seems to be HTML or XML, such as the error page of a download; fetch it again")),
];

/// How much of a document must look right, unless it spells a signature. Then all of it must be.
const EVIDENCE: usize = 4096;

pub fn shape(input: &mut Peeked) -> io::Result<Shape> {
    // The one line with a document in it that is shorter than any BSON.
    match input.peek(3)? {
        [] => return Ok(Shape::Empty),
        b"{}\n" => return Ok(Shape::Documents(Format::Text)),
        _ => {}
    }
    // A BSON length can spell a brace or most signatures, so the document is tried first.
    if begins_document(input)? {
        return Ok(Shape::Documents(Format::Bson));
    }
    let head = input.buffered();
    // One of zstd's sixteen skippable frames, with which pzstd begins. Its first byte may be a bracket.
    if matches!(head, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]) {
        return Ok(Shape::Compressed(Compression::Zstd));
    }
    if matches!(head.trim_ascii_start(), [] | [b'{' | b'[' | b'/', ..]) && !head[..head.len().min(100)].contains(&0) {
        return Ok(if is_script(head) { SCRIPT } else { Shape::Documents(Format::Text) });
    }
    if let Some(shape) = signature(head).filter(|_| !head[..head.len().min(3)].is_ascii()) {
        return Ok(shape);
    }
    // What is left may be a tar file, which begins with any name.
    let head = input.peek(512)?;
    Ok(match head {
        _ if head.get(257..262) == Some(b"ustar") => Shape::Tar,
        _ => signature(head).unwrap_or_else(|| guess(&head[..head.len().min(EVIDENCE)])),
    })
}

fn signature(head: &[u8]) -> Option<Shape> {
    SIGNATURES.iter().find(|(start, _)| head.starts_with(start)).map(|(_, shape)| *shape)
}

/// For what has no signature, and does not begin with a sound document.
fn guess(head: &[u8]) -> Shape {
    let line = head.lines().next().unwrap_or_default();
    let is_tool_log = matches!(line, [b'2', _, _, _, b'-', _, _, b'-', _, _, b'T', ..])
        && [": mongodb", "\twriting ", "\tdumping ", "\tconnected to"].iter().any(|words| line.contains_str(words));
    let is_ascii_in_utf16 = |zero: usize| {
        head.len() >= 4
            && head.chunks_exact(2).take(3).all(|pair| pair[zero] == 0 && (9..127).contains(&pair[1 - zero]))
    };
    match bson::length(head) {
        _ if is_ascii_in_utf16(1) => Shape::Utf16(UTF_16LE),
        _ if is_ascii_in_utf16(0) => Shape::Utf16(UTF_16BE),
        Some(5..0x0900_0000) => Shape::Documents(Format::Bson),
        _ if head.contains_str(Shape::ARCHIVE) || is_tool_log && !line.contains_str("connected to") => LOGGED_ARCHIVE,
        _ if is_tool_log => LOGGED_EXPORT,
        _ if head.iter().any(|byte| *byte < 9) => UNKNOWN,
        _ if is_script(head) => SCRIPT,
        _ if is_table(head) => CSV,
        _ => Shape::Documents(Format::Text),
    }
}

/// Whether its first two lines have a separator, and no line begins a document as a log's do after its banner.
fn is_table(head: &[u8]) -> bool {
    // The second line may have been cut off before its separator.
    let rows = || head.lines().take(head.find_iter("\n").count().clamp(1, 2)).filter(|line| !line.is_empty());
    rows().next().is_some_and(|header| header.find_byteset("{}[]").is_none())
        && !head.lines().any(|line| line.starts_with(b"{"))
        && b",;\t".iter().any(|separator| rows().all(|row| row.contains(separator)))
}

/// Whether a statement that fills a database comes before any document on a line of its own.
fn is_script(head: &[u8]) -> bool {
    const STARTS: [&str; 7] = ["db.", "db[", "db =", "await ", "const ", "let ", "var "];
    const CALLS: [&str; 7] =
        [".insert", ".save(", ".bulkWrite(", ".createCollection(", ".getSiblingDB(", ".drop", "= ["];
    let lines = head.lines().map(<[u8]>::trim_ascii_start).take_while(|line| !matches!(line, [b'{' | b'[', ..]));
    let mut statements = lines.filter(|line| STARTS.iter().any(|start| line.starts_with_str(start)));
    statements.any(|line| CALLS.iter().any(|call| line.contains_str(call)))
}

/// Reads on only while the bytes could be a document, so text is ruled out after five of them.
fn begins_document(input: &mut Peeked) -> io::Result<bool> {
    let Some(size @ 5..=MAX_SIZE) = bson::length(input.peek(5)?) else { return Ok(false) };
    let evidence = match signature(input.buffered()) {
        Some(_) if size > LARGEST_STORED => return Ok(false),
        Some(_) => size,
        None => EVIDENCE,
    };
    loop {
        let head = input.buffered();
        let seen = head.len();
        if seen >= size {
            return Ok(bson::check(&head[..size]).is_ok());
        }
        if !could_be_fields(&head[4..], size) {
            return Ok(false);
        }
        if seen >= evidence || input.peek(seen + 1)?.len() == seen {
            return Ok(seen >= evidence);
        }
    }
}

/// Whether `rest` could be the first fields of a document of `size` bytes.
fn could_be_fields(mut rest: &[u8], size: usize) -> bool {
    while let [code, after @ ..] = rest {
        let (name, value) = after.split_once_str("\0").unwrap_or((after, &[]));
        // Text with a tab or a line end for its fourth byte gets this far.
        if !bson::TYPES.iter().any(|known| known.0 == *code)
            || size >= 9 << 24 && name.find_byteset("\t\n{[\"").is_some()
        {
            return false;
        }
        match (bson::split_value(*code, value), bson::length(value)) {
            (Some((_, next)), _) => rest = next,
            (None, Some(length)) if matches!(code, 2..=5 | 12..=15) => {
                return length < size && length + 17 > value.len();
            }
            (None, _) => return *code != 8 || value.is_empty(),
        }
    }
    true
}
