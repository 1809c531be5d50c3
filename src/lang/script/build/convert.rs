//! Values into a script that builds a query, and back as a driver would send them.

use anyhow::{Result, bail, ensure};
use bstr::ByteSlice;
use rquickjs::function::IntoArgs;
use rquickjs::{Array, BigInt, Coerced, Function, IntoJs, Object, Value as Js};

use super::Run;
use crate::base::error::{Mark, print_nothing};
use crate::syntax::Use;
use crate::syntax::evaluation::{Argument, Term, check_depth, check_expansion, check_field_name, regex, resolve};
use crate::value::{Collation, Field, Spec, Value, equal};

// Unicode keeps these two characters for a program's own use.
/// Stands for each `$` in a traced argument.
const DOLLAR: char = '\u{fdd0}';
/// Is in the text of whatever may be printed but makes no sense in a query.
pub const UNPRINTABLE: char = '\u{fdd1}';

/// The largest integer below which JavaScript's numbers are exact.
const EXACT: u64 = 1 << 53;

/// Marks the error for an argument that was found among operators.
#[derive(Debug)]
pub struct Smuggled;
print_nothing!(Smuggled);

pub fn has_dollar(value: Spec) -> bool {
    match value {
        Value::String(text) => text.contains(&b'$'),
        Value::Regex(_) => true,
        Value::Array(items) => items.iter().any(has_dollar),
        Value::Document(fields) => fields.iter().any(|field| field.name.contains(&b'$') || has_dollar(field.value)),
        _ => false,
    }
}

pub fn undisguised(text: &str) -> String {
    text.replace(DOLLAR, "$")
}

fn call<'js>(native: &Object<'js>, name: &str, args: impl IntoArgs<'js>) -> Result<Js<'js>> {
    Ok(native.get::<_, Function>(name)?.call(args)?)
}

impl Run {
    /// `value` as JavaScript has it, or in disguise if it is part of the traced `argument`.
    pub fn import<'js>(&self, native: &Object<'js>, value: Spec, argument: Option<Argument>) -> Result<Js<'js>> {
        let (ctx, arena) = (native.ctx(), self.program.evaluation.arena);
        let marked = argument.map_or(value, |argument| argument.mark(value, arena));
        let text = |text: &[u8]| match argument {
            Some(_) => text.to_str_lossy().replace('$', &DOLLAR.to_string()),
            None => text.to_str_lossy().into_owned(),
        };
        let object = match value {
            Value::Null => return Ok(Js::new_null(ctx.clone())),
            Value::String(string) => return Ok(text(string).into_js(ctx)?),
            _ if argument.is_some() && (value.is_number() || matches!(value, Value::Bool(_))) => {
                return self.import_exactly(native, marked);
            }
            Value::Bool(truth) => return Ok(truth.into_js(ctx)?),
            Value::Long(n) if n.unsigned_abs() > EXACT => return Ok(BigInt::from_i64(ctx.clone(), n)?.into_value()),
            Value::Int(_) | Value::Long(_) | Value::Double(_) => return Ok(value.as_f64().into_js(ctx)?),
            Value::Date(time) => return call(native, "date", (time as f64,)),
            Value::Regex(regex) => call(native, "regex", (&*regex.pattern().to_str_lossy(), text(regex.flags())))?,
            Value::Array(items) => items
                .iter()
                .map(|item| self.import(native, item, argument))
                .collect::<Result<Vec<_>>>()?
                .into_js(ctx)?,
            Value::Document(fields) => {
                let entry = |field: Field<'static>| {
                    Ok(vec![text(field.name).into_js(ctx)?, self.import(native, field.value, argument)?])
                };
                call(native, "document", (fields.iter().map(entry).collect::<Result<Vec<_>>>()?,))?
            }
            _ => return self.import_exactly(native, marked),
        };
        if argument.is_some() { call(native, "trace", (object, self.keep(Term::Value(marked)))) } else { Ok(object) }
    }

    /// An object that stands for `marked`, unless JavaScript has its very type.
    pub fn import_exactly<'js>(&self, native: &Object<'js>, marked: Spec) -> Result<Js<'js>> {
        let value = Argument::unmarked(marked);
        let primitive = match value {
            Value::Date(_) | Value::String(_) => return self.import(native, value, Argument::of(marked)),
            Value::Bool(_) | Value::Int(_) | Value::Long(_) | Value::Double(_) => self.import(native, value, None)?,
            Value::ObjectId(id) => hex::encode(id).into_js(native.ctx())?,
            Value::Decimal(x) => x.text().to_str_lossy().into_js(native.ctx())?,
            _ => Js::new_undefined(native.ctx().clone()),
        };
        call(native, "scalar", (self.keep(Term::Value(marked)), value.type_name(), primitive))
    }

    /// The arguments of a call, of which any may be left undefined.
    pub fn export_all<'js>(&self, native: &Object<'js>, values: &Array<'js>) -> Result<Vec<Spec>> {
        let export =
            |value: Js<'js>| if value.is_undefined() { Ok(Value::Null) } else { self.export(native, &value, 0) };
        values.iter().map(|value| export(value?)).collect()
    }

    fn spend(&self, bytes: usize) -> Result<()> {
        self.expansion.set(self.expansion.get() + bytes);
        ensure!(!self.is_over(), super::endless());
        check_expansion(self.expansion.get(), self.program.text)
    }

    fn export<'js>(&self, native: &Object<'js>, value: &Js<'js>, depth: usize) -> Result<Spec> {
        self.spend(size_of::<Field>())?;
        // Unless the script spells them, these two come of a slip.
        let meant = |word: &str, value| match self.program.spells(word) {
            true => Ok(value),
            false => bail!("the script has put {word} into the query"),
        };
        if let Some(x) = value.as_number() {
            let whole = Value::Double(x).as_i64().filter(|n| n.unsigned_abs() <= EXACT);
            if x.is_nan() { meant("NaN", Value::Double(x)) } else { Ok(whole.map_or(Value::Double(x), Value::integer)) }
        } else if value.is_string() {
            self.export_string(&value.get::<String>()?)
        } else if let Some(truth) = value.as_bool() {
            Ok(Value::Bool(truth))
        } else if value.is_null() {
            Ok(Value::Null)
        } else if value.is_undefined() {
            meant("undefined", Value::Null)
        } else if value.is_big_int() {
            let Coerced::<String>(digits) = value.get()?;
            digits.parse().map(Value::Long).or_else(|_| bail!("{digits} does not fit 64 bits"))
        } else {
            check_depth(depth + 1, self.program.text)?;
            self.export_object(native, &call(native, "shape", (value,))?.get()?, depth + 1)
        }
    }

    fn export_text(&self, text: &str) -> Result<&'static [u8]> {
        self.spend(text.len())?;
        let advice = "for a date, use getTime() or toISOString()";
        ensure!(!text.contains(UNPRINTABLE), "+ or ${{…}} has made text of what is no string or number; {advice}");
        Ok(self.program.locate(undisguised(text).as_bytes()))
    }

    /// The argument that `text`, which starts with a disguised `$`, most likely came from.
    fn source_of(&self, text: &str) -> Option<Argument> {
        let candidates = self.traced().filter(|argument| text.starts_with(DOLLAR) && has_dollar(argument.value));
        candidates.max_by_key(|argument| argument.value.to_string().contains(&undisguised(text)))
    }

    fn export_string(&self, text: &str) -> Result<Spec> {
        let string = self.export_text(text)?;
        // Other text is marked only so that it cannot be run as code.
        let holds =
            |argument: &Argument| !text.starts_with('$') && !self.program.spells(text) && is_in(argument.value, string);
        let mut arguments = self.program.arguments.iter().map(|&(name, value)| Argument { name, value });
        let argument = self.source_of(text).or_else(|| arguments.find(holds));
        Ok(argument.map_or(Value::String(string), |it| it.mark(Value::String(string), self.program.evaluation.arena)))
    }

    /// `shape` is what `shell.js` tells of an object.
    fn export_object<'js>(&self, native: &Object<'js>, shape: &Object<'js>, depth: usize) -> Result<Spec> {
        let (arena, text) = (self.program.evaluation.arena, |name| shape.get::<_, String>(name));
        let mut smuggled = None;
        let value = match &*text("kind")? {
            "term" => return self.term(shape.get("number")?)?.value(self.program.text),
            "date" => Value::Date(shape.get::<_, f64>("time")? as i64),
            "code" => Value::Code(self.program.original(&text("code")?)),
            "regex" => regex(self.export_text(&text("source")?)?, text("flags")?.as_bytes(), arena)?,
            "array" => {
                let items = shape.get::<_, Object>("items")?;
                let length = items.get::<_, f64>("length")? as u32;
                let items = (0..length).map(|at| self.export(native, &items.get(at)?, depth));
                Value::array(items.collect::<Result<Vec<_>>>()?, arena)
            }
            _ => {
                let mut fields = Vec::new();
                for entry in shape.get::<_, Vec<Array>>("entries")? {
                    let Coerced::<String>(key) = entry.get(0)?;
                    let name = check_field_name(self.export_text(&key)?)?;
                    smuggled = smuggled.or_else(|| self.source_of(&key));
                    fields.push(Field { name, value: self.export(native, &entry.get(1)?, depth).at(name)? });
                }
                let first = fields.first().map_or(self.program.text, |field| field.name);
                self.program.evaluation.document(fields).at(first)?
            }
        };
        // A part of an argument that the script has left as it was is data as a whole.
        if let Some(number) = shape.get("origin")? {
            let origin = self.term(number)?.value(self.program.text)?;
            let is_same = equal(Argument::unmarked(origin), resolve(value, Use::Data, arena)?, Collation::BINARY);
            if is_same || matches!(value, Value::Regex(_)) {
                return Ok(origin);
            }
        }
        smuggled.map_or(Ok(value), |it| Err(it.refuse("and here its $ would make it an operator").context(Smuggled)))
    }
}

/// Whether `text` holds any string of `value`.
fn is_in(value: Spec, text: &[u8]) -> bool {
    match value {
        Value::String(part) => !part.is_empty() && text.contains_str(part),
        Value::Array(items) => items.iter().any(|item| is_in(item, text)),
        Value::Document(fields) => fields.iter().any(|field| is_in(field.value, text)),
        _ => false,
    }
}
