//! Sparse files in a tar file, which stores only the stretches between their holes.

use std::io::{self, Read};
use std::sync::Arc;

use tar::{Entry, GnuExtSparseHeader, GnuSparseHeader};

pub const BLOCK: usize = 512;

/// The most stretches of one file.
const MOST_STRETCHES: usize = 1 << 24;

type Reader = Box<dyn Read + Send>;

pub struct Sparse {
    /// Its real path, if the header has a made-up one.
    pub path: Option<String>,
    pub size: u64,
    /// The bytes of further headers that precede its data.
    pub lead: u64,
    /// The offset and the length of each stretch, in turn. None if they are listed at the start of its data.
    map: Option<Arc<[u64]>>,
}

impl Sparse {
    /// None for an ordinary file. `rest` is what has been read past its header.
    pub fn of(entry: &mut Entry<impl Read>, rest: &[u8]) -> io::Result<Option<Self>> {
        if let Some(header) = entry.header().as_gnu().filter(|_| entry.header().entry_type().is_gnu_sparse()) {
            let mut map = stretches(&header.sparse)?;
            for block in rest.as_chunks::<BLOCK>().0 {
                let mut further = GnuExtSparseHeader::new();
                *further.as_mut_bytes() = *block;
                map.extend(stretches(further.sparse())?);
            }
            return Ok(Some(Self {
                path: None,
                size: header.real_size()?,
                lead: rest.len() as u64,
                map: Some(map.into()),
            }));
        }
        let (mut path, mut size, mut map, mut is_map_in_data) = (None, None, Vec::new(), false);
        for record in entry.pax_extensions()?.into_iter().flatten().flatten() {
            let value = record.value_bytes();
            match record.key_bytes().strip_prefix(b"GNU.sparse.").unwrap_or_default() {
                b"name" => path = Some(String::from_utf8_lossy(value).into_owned()),
                b"size" | b"realsize" => size = Some(number(value)?),
                b"major" => is_map_in_data = value != b"0",
                b"map" | b"offset" | b"numbytes" => {
                    map.extend(value.split(|byte| *byte == b',').map(number).collect::<io::Result<Vec<_>>>()?)
                }
                _ => {}
            }
        }
        Ok(size.map(|size| Self { path, size, lead: 0, map: (!is_map_in_data).then(|| map.into()) }))
    }

    /// The whole file, of which `data` is what is stored.
    pub fn expand(&self, mut data: Reader) -> io::Result<Reader> {
        let map = self.map.clone().map_or_else(|| read_map(&mut data), Ok)?;
        let mut end = 0;
        for [offset, length] in map.as_chunks().0 {
            end =
                offset.checked_add(*length).filter(|next| *offset >= end && *next <= self.size).ok_or_else(bad_map)?;
        }
        Ok(Box::new(Expanded { data, map, next: 0, at: 0, size: self.size }))
    }
}

fn stretches(headers: &[GnuSparseHeader]) -> io::Result<Vec<u64>> {
    headers.iter().filter(|one| !one.is_empty()).flat_map(|one| [one.offset(), one.length()]).collect()
}

/// Takes lines with the number of stretches and then the map, padded to whole blocks.
fn read_map(data: &mut Reader) -> io::Result<Arc<[u64]>> {
    let (mut numbers, mut line, mut block) = (Vec::new(), Vec::new(), [0; BLOCK]);
    while line.len() < BLOCK {
        data.read_exact(&mut block)?;
        for byte in block {
            if byte != b'\n' {
                line.push(byte);
                continue;
            }
            numbers.push(number(&std::mem::take(&mut line))?);
            match usize::try_from(numbers[0]).ok().filter(|count| *count <= MOST_STRETCHES).ok_or_else(bad_map)? {
                count if numbers.len() > 2 * count => return Ok(numbers[1..].into()),
                _ => {}
            }
        }
    }
    Err(bad_map())
}

fn number(digits: &[u8]) -> io::Result<u64> {
    str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()).ok_or_else(bad_map)
}

fn bad_map() -> io::Error {
    io::Error::other("the map of a sparse file is damaged")
}

struct Expanded {
    data: Reader,
    map: Arc<[u64]>,
    /// The first stretch that has not been read to its end.
    next: usize,
    at: u64,
    size: u64,
}

impl Read for Expanded {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let stretches = self.map.as_chunks().0;
        while stretches.get(self.next).is_some_and(|[offset, length]| offset + length <= self.at) {
            self.next += 1;
        }
        let [offset, length] = stretches.get(self.next).copied().unwrap_or([self.size, 0]);
        let end = if self.at < offset { offset } else { offset + length };
        let room = (end - self.at).min(out.len() as u64) as usize;
        if self.at < offset {
            out[..room].fill(0);
        } else {
            self.data.read_exact(&mut out[..room])?;
        }
        self.at += room as u64;
        Ok(room)
    }
}
