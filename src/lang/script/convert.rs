//! BSON values into JavaScript and back, by MongoDB's rules.
//!
//! Every JavaScript number comes back as a double, except in a field of an input document that held an Int32. The
//! types that JavaScript lacks travel as objects that hold the exact value.

use std::rc::Rc;

use bstr::ByteSlice;
use rquickjs::{Array, Atom, Coerced, Exception, Object, qjs};

use super::class::adopt;
use super::document::{Lazy, Slot};
use super::engine::Engine;
use super::{Js, Thrown};
use crate::value::{Arena, ArenaVec, Document, Field, MAX_DEPTH, OwnedValue, Regex, Value, View, bson, check_size};

impl Engine {
    #[inline]
    pub fn import(&self, value: Value) -> Thrown<Js> {
        self.import_from(value, None)
    }

    /// The documents in `value` that are part of `owner` share it.
    pub fn import_from(&self, value: Value, owner: Option<&Rc<[u8]>>) -> Thrown<Js> {
        let ctx = self.ctx.clone();
        Ok(match value {
            Value::Missing | Value::Undefined => Js::new_undefined(ctx),
            Value::Null => Js::new_null(ctx),
            Value::Bool(truth) => Js::new_bool(ctx, truth),
            Value::Int(n) => Js::new_int(ctx, n),
            Value::Double(x) => Js::new_float(ctx, x),
            Value::String(text) | Value::Symbol(text) => {
                rquickjs::String::from_str(ctx, &text.to_str_lossy())?.into_value()
            }
            // SAFETY: the context is alive, and the new date is ours.
            Value::Date(time) => unsafe { adopt(&ctx, qjs::JS_NewDate(ctx.as_raw().as_ptr(), time as f64))? },
            Value::Document(document) => self.documents.wrap(self.lazy(document, owner), &self.shell.document)?,
            Value::Array(items) => self.import_all(items, owner)?,
            Value::MinKey => self.shell.min_key.clone(),
            Value::MaxKey => self.shell.max_key.clone(),
            Value::Code(code) => self.or_wrapped(self.compile(&code.to_str_lossy(), "code"), value)?,
            Value::CodeWithScope(code) => self.import(Value::Code(code.code()))?,
            Value::Regex(regex) => {
                let [pattern, flags] = [regex.pattern(), regex.flags()].map(|text| self.import(Value::String(text)));
                self.or_wrapped(self.shell.regex.call((pattern?, flags?)), value)?
            }
            _ => self.wrap(value)?,
        })
    }

    pub fn import_all<'a>(&self, items: impl IntoIterator<Item = Value<'a>>, owner: Option<&Rc<[u8]>>) -> Thrown<Js> {
        let array = Array::new(self.ctx.clone())?;
        items.into_iter().enumerate().try_for_each(|(at, item)| array.set(at, self.import_from(item, owner)?))?;
        Ok(array.into_value())
    }

    fn lazy(&self, document: Document, owner: Option<&Rc<[u8]>>) -> Lazy {
        if let View::Raw(bytes) = document.view() {
            return Lazy::new(bytes, owner);
        }
        let mut bytes = self.encoded.borrow_mut();
        bytes.clear();
        bson::write_document(document, &mut bytes);
        Lazy::new(&bytes, None)
    }

    /// An object that holds `value` exactly, with the methods of its type.
    pub fn wrap(&self, value: Value) -> Thrown<Js> {
        let prototype = self.shell.prototypes.get(bson::type_code(value).into())?;
        self.scalars.wrap(OwnedValue::new(value), &prototype)
    }

    /// Stored code or a pattern that the engine cannot read can still be passed on.
    fn or_wrapped(&self, made: Thrown<Js>, value: Value) -> Thrown<Js> {
        made.or_else(|_| {
            self.ctx.catch();
            self.wrap(value)
        })
    }

    #[inline]
    pub fn export<'a>(&self, value: &Js, arena: &'a Arena) -> Thrown<Value<'a>> {
        Export { engine: self, arena, spent: 0 }.value(value, 0)
    }

    /// What a function returned: undefined is null, an untouched document stays exact, and any other has `_id` first.
    pub fn export_result<'a>(&self, result: &Js, arena: &'a Arena) -> Thrown<Value<'a>> {
        if let Some(bytes) = self.documents.content(result).and_then(Lazy::untouched) {
            return Ok(Document::raw(arena.alloc_slice_copy(bytes)).into());
        }
        Ok(match self.export(result, arena)? {
            Value::Undefined => Value::Null,
            Value::Document(document) if !document.get("_id").is_missing() => {
                let others = document.iter().filter(|it| it.name != b"_id").map(|it| (it.name, it.value));
                Value::document(std::iter::once((&b"_id"[..], document.get("_id"))).chain(others), arena)
            }
            other => other,
        })
    }
}

struct Export<'e, 'a> {
    engine: &'e Engine,
    arena: &'a Arena,
    /// The bytes so far. A small object that holds another twice, and so on down, spells a huge value.
    spent: usize,
}

impl<'a> Export<'_, 'a> {
    fn refuse<T>(&self, message: &str) -> Thrown<T> {
        Err(Exception::throw_type(&self.engine.ctx, message))
    }

    fn spend(&mut self, bytes: usize) -> Thrown<()> {
        self.spent += bytes;
        check_size(self.spent).or_else(|error| self.refuse(&error.to_string()))
    }

    fn copy(&mut self, bytes: &[u8]) -> Thrown<&'a mut [u8]> {
        self.spend(bytes.len())?;
        Ok(self.arena.alloc_slice_copy(bytes))
    }

    fn text(&mut self, text: rquickjs::String<'static>) -> Thrown<&'a [u8]> {
        let (bytes, mut at) = (self.copy(text.to_cstring()?.as_bytes())?, 0);
        // Half a surrogate pair comes as three bytes that are not UTF-8.
        while let Err(error) = str::from_utf8(&bytes[at..]) {
            at += error.valid_up_to();
            let Some(half) = bytes.get_mut(at..at + 3) else { break };
            char::REPLACEMENT_CHARACTER.encode_utf8(half);
        }
        Ok(bytes)
    }

    fn check_depth(&self, depth: usize) -> Thrown<()> {
        match depth {
            ..=MAX_DEPTH => Ok(()),
            _ => self.refuse(&format!("the value holds itself, or nests deeper than the limit of {MAX_DEPTH} levels")),
        }
    }

    fn value(&mut self, value: &Js, depth: usize) -> Thrown<Value<'a>> {
        if let Some(x) = value.as_number() {
            Ok(Value::Double(x))
        } else if let Some(text) = value.as_string() {
            self.text(text.clone()).map(Value::String)
        } else if let Some(object) = value.as_object() {
            self.object(object, depth + 1)
        } else if let Some(truth) = value.as_bool() {
            Ok(Value::Bool(truth))
        } else if value.is_null() {
            Ok(Value::Null)
        } else if value.is_undefined() {
            Ok(Value::Undefined)
        } else {
            self.refuse("BSON has no type for a BigInt or a Symbol; NumberLong and NumberDecimal take long numbers")
        }
    }

    fn object(&mut self, object: &Object<'static>, depth: usize) -> Thrown<Value<'a>> {
        let (engine, value) = (self.engine, object.as_value());
        // SAFETY: these only look at the class of a live value.
        let (is_date, is_regex) = unsafe { (qjs::JS_IsDate(value.as_raw()), qjs::JS_IsRegExp(value.as_raw())) };
        self.check_depth(depth)?;
        if let Some(document) = engine.documents.content(value) {
            self.document(document, depth)
        } else if let Some(scalar) = engine.scalars.content(value) {
            let mut bytes = engine.encoded.take();
            bytes.clear();
            bson::write_tagged(scalar.get(), &mut bytes);
            let copy = self.copy(&bytes);
            engine.encoded.replace(bytes);
            Ok(bson::take_tagged(&mut &*copy?))
        } else if value.is_array() {
            self.array(object, depth)
        } else if is_date {
            Ok(Value::Date(value.get::<Coerced<f64>>()?.0 as i64))
        } else if is_regex {
            let pattern = self.text(object.get("source")?)?;
            let mut flags = self.text(object.get("flags")?)?.to_vec();
            flags.retain(|flag| b"imsu".contains(flag));
            Regex::new(pattern, &flags, self.arena).map(Value::Regex).or_else(|error| self.refuse(&error.to_string()))
        } else if value.strict_eq(&engine.shell.min_key) {
            Ok(Value::MinKey)
        } else if value.strict_eq(&engine.shell.max_key) {
            Ok(Value::MaxKey)
        } else if value.is_function() {
            self.text(value.get::<Coerced<rquickjs::String>>()?.0).map(Value::Code)
        } else {
            let mut fields = ArenaVec::new_in(self.arena);
            for key in object.keys::<Atom>() {
                let key = key?;
                let name = self.text(key.to_js_string()?)?;
                let value = self.value(&object.get(key)?, depth)?;
                fields.push(self.field(name, value)?);
            }
            Ok(fields.into())
        }
    }

    fn field(&mut self, name: &'a [u8], value: Value<'a>) -> Thrown<Field<'a>> {
        self.spend(size_of::<Field>())?;
        if name.contains(&0) { self.refuse("a field name cannot hold a zero byte") } else { Ok(Field { name, value }) }
    }

    /// Holes are left out.
    fn array(&mut self, array: &Object<'static>, depth: usize) -> Thrown<Value<'a>> {
        let length = array.get::<_, f64>("length")? as u32;
        self.spend(length as usize * size_of::<Value>())?;
        let mut items = ArenaVec::with_capacity_in(length as usize, self.arena);
        for at in 0..length {
            let item: Js = array.get(at)?;
            if !item.is_undefined() || array.contains_key(at)? {
                items.push(self.value(&item, depth)?);
            }
        }
        Ok(items.into())
    }

    fn document(&mut self, document: &Lazy, depth: usize) -> Thrown<Value<'a>> {
        if let Some(bytes) = document.untouched() {
            let copy = Document::raw(self.copy(bytes)?);
            return self.as_if_read(copy.into(), depth - 1);
        }
        let mut fields = ArenaVec::new_in(self.arena);
        for Slot { name, stored, current } in document.slots() {
            let value = match (current, stored) {
                (Some(current), _) => match (self.value(&current, depth)?, stored.map(|it| it.field().value)) {
                    (number @ Value::Double(_), Some(Value::Int(_))) => number.as_i32().map_or(number, Value::Int),
                    (value, _) => value,
                },
                (None, Some(stored)) => {
                    let copy = bson::read_value(stored.code, self.copy(stored.bytes)?);
                    self.as_if_read(copy, depth)?
                }
                (None, None) => continue,
            };
            let name = self.copy(&name)?;
            fields.push(self.field(name, value)?);
        }
        Ok(fields.into())
    }

    /// What a stored value would be after a trip through JavaScript: the Int32 items of its arrays are doubles.
    fn as_if_read(&self, value: Value<'a>, depth: usize) -> Thrown<Value<'a>> {
        match value {
            Value::Document(document) => {
                self.check_depth(depth + 1)?;
                let mut fields = ArenaVec::new_in(self.arena);
                for Field { name, value } in document {
                    fields.push(Field { name, value: self.as_if_read(value, depth + 1)? });
                }
                Ok(fields.into())
            }
            Value::Array(array) => {
                self.check_depth(depth + 1)?;
                let mut items = ArenaVec::new_in(self.arena);
                for item in array {
                    items.push(if let Value::Int(n) = item {
                        Value::Double(n.into())
                    } else {
                        self.as_if_read(item, depth + 1)?
                    });
                }
                Ok(items.into())
            }
            other => Ok(other),
        }
    }
}
