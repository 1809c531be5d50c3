//! Pipeline text, in the forms people paste it, and documents as the shells print them.

use anyhow::{Result, bail};

use crate::value::extended::{Setting, interpret};
use crate::value::{Arena, Document, Field, Spec, Value};

/// Marks an error as being about text that ended before its document did.
#[derive(Debug)]
pub struct Truncated;

impl std::fmt::Display for Truncated {
    fn fmt(&self, _: &mut std::fmt::Formatter) -> std::fmt::Result {
        Ok(())
    }
}

impl std::error::Error for Truncated {}

/// One document of data in shell syntax, with which `text` begins, and the number of bytes it takes.
pub fn document<'a>(_text: &'a [u8], _arena: &'a Arena) -> Result<(Document<'a>, usize)> {
    bail!("shell syntax is not supported")
}

/// The one value that `text` spells, such as a collection's metadata.
pub fn value(text: &'static [u8]) -> Result<Spec> {
    convert(Box::leak(Box::new(serde_json::from_slice(text)?)), Box::leak(Box::default()))
}

fn convert(json: &'static serde_json::Value, arena: &'static Arena) -> Result<Spec> {
    use serde_json::Value as Json;
    Ok(match json {
        Json::Null => Value::Null,
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(n) => n.as_i64().map_or_else(|| Value::Double(n.as_f64().unwrap_or(f64::NAN)), Value::integer),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => {
            Value::array(items.iter().map(|item| convert(item, arena)).collect::<Result<Vec<_>>>()?, arena)
        }
        Json::Object(fields) => {
            let fields = fields.iter().map(|(name, json)| Ok(Field { name: name.as_bytes(), value: convert(json, arena)? }));
            interpret(fields.collect::<Result<Vec<_>>>()?.leak(), Setting::Pipeline, arena)?
        }
    })
}
