//! Commands as a server's log or profiler shows them.

use anyhow::{Result, ensure};
use bstr::ByteSlice;

use super::lexer::{Lexer, fault};
use super::token::{Kind, is_among, tokens};
use crate::value::extended::binary_of;
use crate::value::{Arena, Document, Spec, Value};

const VERBS: &str = "aggregate find count distinct mapReduce mapreduce";

/// The command in a line of the text log that servers wrote before 4.4. Any other text is kept whole.
pub fn command_text(text: &'static [u8], arena: &'static Arena) -> Result<&'static [u8]> {
    let line = text.trim_ascii();
    let start = |verb| line.find(format!("{{ {verb}: \""));
    let Some(start) = VERBS.split(' ').filter_map(start).min() else { return Ok(text) };
    let mut words = line[..start].trim_ascii_end().rsplit_str(" ").take(2);
    let is_logged = match start {
        0 => line.contains_str(" $db: \""),
        _ => !line[..start].contains(&b'\n') && words.any(|word| matches!(word, b"command:" | b"originatingCommand:")),
    };
    if !is_logged || matches!(line, [b'/' | b'#', ..]) {
        return Ok(text);
    }
    let command = &line[start..];
    for token in tokens(command, arena) {
        if token.kind == Kind::String && token.text.contains(&b'\\') {
            let advice = "check the string, and put the command in db.runCommand(…)";
            return Err(fault(
                token.text,
                format!("a text log does not escape a backslash as JavaScript does: {advice}"),
            ));
        } else if token.kind == Kind::String && token.text.len() > 150 && token.text.ends_with(b"...\"") {
            return Err(fault(token.text, "the log has cut this string short"));
        } else if start > 0 && token.text == b"}" && token.inside.is_none() {
            return Ok(&command[..token.end()]);
        }
    }
    Ok(command)
}

/// The command that `document` is, or that it holds as an entry of the JSON log or of the profiler.
pub fn command(document: Document<'static>) -> Result<Option<Document<'static>>> {
    let entry = document.get("attr").as_document().unwrap_or(document);
    let held = ["originatingCommand", "command"].into_iter().find_map(|name| entry.get(name).as_document());
    if let Some(command) = held.filter(|_| !entry.get("ns").is_missing()) {
        let is_cut = !document.get("truncated").is_missing() || !command.get("$truncated").is_missing();
        ensure!(!is_cut, "the log has cut this command short");
        return Ok(Some(command));
    }
    let is_command = document.iter().next().is_some_and(|verb| match verb.name {
        _ if !document.get("$db").is_missing() && !verb.name.starts_with(b"$") => true,
        b"aggregate" => true,
        // Alone, this is more likely a stage that lacks its $.
        b"count" if document.len() == 1 => false,
        name => is_among(name, VERBS) && verb.value.as_bytes().is_some(),
    });
    Ok(is_command.then_some(document))
}

impl Lexer<'static> {
    /// The rest of `BinData(0, 0AFF)` or `Timestamp 1000|1`, as the text log spells them, after `name`.
    pub fn logged_value(&mut self, name: &[u8]) -> Option<Spec> {
        let mut lexer = Lexer { ..*self };
        let value = match name {
            b"BinData" if lexer.eat("(") => {
                let subtype = lexer.whole()?;
                let data = lexer.eat(",").then(|| lexer.name())?;
                // In a script, a name in small letters is a variable.
                let data =
                    hex::decode(data).ok().filter(|_| !data.iter().any(u8::is_ascii_lowercase) && lexer.eat(")"))?;
                binary_of(subtype, &data, self.arena)
            }
            b"Timestamp" => {
                let seconds = u32::try_from(lexer.whole::<u64>()? / 1000).ok()?;
                let increment: u32 = lexer.eat("|").then(|| lexer.whole())??;
                Value::Timestamp(u64::from(seconds) << 32 | u64::from(increment))
            }
            _ => return None,
        };
        self.at = lexer.at;
        Some(value)
    }

    fn whole<T: std::str::FromStr>(&mut self) -> Option<T> {
        self.name().to_str().ok()?.parse().ok()
    }
}
