//! `dumpq verify`: whether a backup is whole.

use anyhow::{Result, ensure};

use super::Inspection;
use super::census::{Census, Entry};
use crate::value::{Arena, Document, Value};

pub fn run(inspection: &Inspection) -> Result<()> {
    let (census, arena) = (Census::take(inspection, true)?, Arena::new());
    let printed = inspection.print(census.entries.iter().map(|entry| row(entry, &arena)).collect());
    let damage = census.all_damage();
    ensure!(damage.is_empty(), "the backup is damaged:\n  {}", damage.join("\n  "));
    printed
}

fn row<'a>(entry: &'a Entry, arena: &'a Arena) -> Document<'a> {
    let mut fields = entry.fields();
    fields.push(("ok", Value::Bool(entry.damage.is_empty())));
    if !entry.damage.is_empty() {
        fields.push(("damage", Value::array(entry.damage.iter().map(|fault| Value::from(&**fault)), arena)));
    }
    Document::of(fields, arena)
}
