//! `dumpq verify`: whether a backup is whole, and would restore.

use anyhow::{Result, bail};

use super::census::{Census, Entry};
use crate::session::Session;
use crate::value::{Arena, Document, Value};

pub fn run(session: &Session) -> Result<()> {
    let (census, arena) = (Census::take(session, true)?, Arena::new());
    let printed = session.print(census.entries.iter().map(|entry| row(entry, &arena)).collect());
    let faults = [census.all_damage(), census.faults].concat();
    let strays = census.strays.iter().map(|stray| format!("not checked: {stray}"));
    if faults.is_empty() {
        strays.for_each(|stray| session.env.runtime.warn(&stray));
        return printed;
    }
    bail!("the backup is damaged: {}", Vec::from_iter(faults.into_iter().chain(strays)).join("\n  "))
}

fn row<'a>(entry: &'a Entry, arena: &'a Arena) -> Document<'a> {
    let mut fields = entry.fields();
    let damage: Vec<_> = entry.damage.iter().chain(&entry.consequences).map(|fault| Value::from(&**fault)).collect();
    fields.push(("ok", Value::Bool(damage.is_empty())));
    if !damage.is_empty() {
        fields.push(("damage", Value::array(damage, arena)));
    }
    Document::of(fields, arena)
}
