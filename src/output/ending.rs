//! What a file's name says about its contents.

use std::path::Path;

use anyhow::{Result, ensure};

use super::Format;
use crate::input::Compression;

/// Archives and compression. No `--format` makes one of these endings true.
const PACKED: &str = "7z agz archive br bz cab cpio deb dmg iso jar lz lzma lzo rar rpm sz tar tbz tbz2 \
    tgz txz tzst war whl z zip zipx zlib zz";

/// The other well-known formats that dumpq does not write, a kind a line.
const FOREIGN: &str = "\
    accdb db db3 dbf ddb duckdb fdb frm gpkg ibd ldb mdb mdf rdb realm s3db sdb sl3 sqlite sqlite2 sqlite3 sqlitedb wt \
    arrow arrows avro feather h5 hdf hdf5 ipc lance nc orc parq parquet pq pqt \
    arff dta joblib mat npy npz pickle pkl por rda rdata rds sas7bdat sav xpt \
    cbor ion mpk msgpack pb proto protobuf tfrecord ubj \
    numbers ods psv tab xls xlsb xlsm xlsx xlt xltx \
    doc docm docx eml epub odp odt pdf ppt pptx ps rtf \
    adoc htm html latex markdown md rst tex xhtml \
    atom ics ini ldif plist properties rdf rss sql toml ttl vcf xml yaml yml \
    gml gpx kml kmz mbtiles shp \
    avif bmp eps gif heic ico jpeg jpg png psd svgz tif tiff webp \
    avi flac m4a mkv mov mp3 mp4 ogg wav webm \
    age asc crt der enc gpg p12 pem pfx pgp \
    class dll dylib exe so wasm";

/// The outer is none unless `extension` stands for compression, and the inner unless that can be written.
fn compression(extension: &str) -> Option<Option<Compression>> {
    Compression::ENDINGS.into_iter().find(|(ending, _)| ending[1..] == *extension).map(|(_, kind)| kind)
}

/// Of `report.CSV.gz`: `csv` and gzip.
#[derive(Default)]
pub struct Ending {
    extension: String,
    pub codec: Option<Compression>,
}

impl Ending {
    pub fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let mut extensions = name.split('.').skip(1).collect::<Vec<_>>();
        let codec = extensions.last().and_then(|last| compression(last)?);
        extensions.pop_if(|_| codec.is_some());
        Self { extension: extensions.pop().unwrap_or_default().to_owned(), codec }
    }

    pub fn format(&self) -> Option<Format> {
        Some(match &*self.extension {
            "bson" => Format::Bson,
            "csv" => Format::Csv,
            "tsv" => Format::Tsv,
            "svg" => Format::Chart,
            _ => return None,
        })
    }

    pub fn is_picture(&self) -> bool {
        self.format() == Some(Format::Chart)
    }

    /// Refuses contents that would belie the name, which would be found out too late. `is_asked` tells whether
    /// `--format` gave the format.
    pub fn admit(&self, format: Format, is_asked: bool, codec: Option<Compression>) -> Result<()> {
        let extension = &self.extension;
        let is_in = |list: &str| list.split(' ').any(|known| known == extension);
        let is_packed = is_in(PACKED) || compression(extension).is_some();
        ensure!(
            !is_packed && (!is_in(FOREIGN) || is_asked && !format.is_json()),
            "dumpq does not write .{extension} files: end the name in .json, .bson, .csv, .tsv or .svg, \
             and add .gz, .zst, .xz or .bz2 to compress it"
        );
        ensure!(
            (is_asked || self.format().is_none_or(|own| own == format))
                && self.codec.is_none_or(|own| Some(own) == codec),
            "its name stands for another format or compression"
        );
        Ok(())
    }
}
