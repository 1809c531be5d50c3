//! The name of a target collection, and the files that mongodump would give it.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};

use crate::base::error::Mark;
use crate::lang::plan::Compiler;
use crate::value::Spec;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b' ');

/// MongoDB's rules leave a database no dot or slash, and a collection is escaped, so neither can lead elsewhere.
#[derive(Clone)]
pub struct Name {
    pub db: String,
    /// Whether the stage named the database.
    pub is_qualified: bool,
    pub collection: String,
}

impl Name {
    pub fn new(c: &Compiler, db: Option<Spec>, collection: Spec) -> Result<Self> {
        let text = |spec: Spec, what| spec.as_str().ok_or_else(|| spec.expected(what));
        let (is_qualified, collection) = (db.is_some(), text(collection, "the name of a collection")?);
        let input = c.site.collection.as_ref().and_then(|input| input.db()).filter(|db| !db.is_empty());
        let db = db.map(|db| text(db, "the name of a database")).transpose()?.or(input).unwrap_or("test");
        check_db(db).at(db.as_bytes())?;
        check_collection(collection, db).at(collection.as_bytes())?;
        Ok(Self { db: db.to_owned(), is_qualified, collection: collection.to_owned() })
    }

    /// `DB/NAME.extension`.
    pub fn file(&self, extension: &str) -> PathBuf {
        let mut stem = utf8_percent_encode(&self.collection, ESCAPED).to_string().replace(' ', "+");
        // For a name of this shape, mongorestore takes the real one from the metadata. The digest keeps names apart.
        if stem.len() > 238 {
            stem = format!("{}%24{}", &stem[..208], URL_SAFE_NO_PAD.encode(&Sha256::digest(&self.collection)[..20]));
        }
        Path::new(&self.db).join(format!("{stem}.{extension}"))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.db.escape_debug(), self.collection.escape_debug())
    }
}

fn check_db(db: &str) -> Result<()> {
    ensure!(
        (1..64).contains(&db.len()) && !db.contains(['/', '\\', '.', ' ', '"', '$', '\0']),
        r#"{db:?} cannot name a database: it takes 1 to 63 bytes, and no space, /, \, ., " or $"#
    );
    ensure!(!["admin", "config", "local"].contains(&db), "the database {db} is the server's own: name another as db");
    Ok(())
}

fn check_collection(name: &str, db: &str) -> Result<()> {
    ensure!(
        !name.is_empty() && !name.starts_with('.') && !name.contains(['$', '\0']),
        "{name:?} cannot name a collection: it must not be empty, start with a dot, or hold $ or a zero byte"
    );
    ensure!(!name.starts_with("system."), "the collection {name:?} is the server's own");
    ensure!(db.len() + name.len() < 255, "the names of a database and a collection are limited to 254 bytes together");
    Ok(())
}
