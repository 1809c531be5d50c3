//! The globals that MongoDB gives scripts: the parts that need Rust, and the loading of `environment.js`.

use std::cell::{Cell, RefCell};
use std::io::Write;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use md5::{Digest, Md5};
use rquickjs::function::Rest;
use rquickjs::{Array, Ctx, Exception, Function, Object};

use super::engine::Engine;
use super::{Js, Thrown};
use crate::base::error::message;
use crate::value::{Arena, Collation, Decimal, Value, bson, check_size, compare};

/// What `environment.js` hands back.
pub struct Shell {
    /// The prototype of documents.
    pub document: Js,
    /// Those of the types that JavaScript lacks, by type code.
    pub prototypes: Array<'static>,
    pub min_key: Js,
    pub max_key: Js,
    pub regex: Function<'static>,
    pub describe: Function<'static>,
    pub remember_matches: Function<'static>,
    /// The `this` of a function that is not called on a document.
    pub nobody: Js,
}

impl Shell {
    pub fn install(ctx: &Ctx<'static>) -> Thrown<Self> {
        let native = Object::new(ctx.clone())?;
        native.set("construct", Function::new(ctx.clone(), construct)?)?;
        native.set("decimal", Function::new(ctx.clone(), decimal)?)?;
        native.set("text", Function::new(ctx.clone(), text)?)?;
        native.set("number", Function::new(ctx.clone(), number)?)?;
        native.set("compare", Function::new(ctx.clone(), order)?)?;
        native.set("size", Function::new(ctx.clone(), size)?)?;
        native.set("hex", Function::new(ctx.clone(), |text: String| BASE64.decode(text).ok().map(hex::encode))?)?;
        native.set("md5", Function::new(ctx.clone(), |text: String| hex::encode(Md5::digest(text)))?)?;
        native.set("print", Function::new(ctx.clone(), print)?)?;
        ctx.globals().set("emit", Function::new(ctx.clone(), emit)?)?;
        let made: Object = ctx.eval::<Function, _>(include_str!("environment.js"))?.call((native,))?;
        Ok(Self {
            document: made.get("document")?,
            prototypes: made.get("prototypes")?,
            min_key: made.get("MinKey")?,
            max_key: made.get("MaxKey")?,
            regex: made.get("regex")?,
            describe: made.get("describe")?,
            remember_matches: made.get("rememberMatches")?,
            nobody: Object::new(ctx.clone())?.into_value(),
        })
    }
}

/// What the running map function has emitted.
#[derive(Default)]
pub struct Emitted {
    is_open: Cell<bool>,
    /// Tagged keys and values in turn.
    pairs: RefCell<Vec<u8>>,
    scratch: Cell<Arena>,
}

impl Engine {
    /// The keys and values that `map` emits, tagged and in turn.
    #[inline]
    pub fn emitting<'a>(&self, map: impl FnOnce() -> Thrown<Js>, arena: &'a Arena) -> Thrown<&'a [u8]> {
        let Emitted { is_open, pairs, .. } = &self.emitted;
        pairs.borrow_mut().clear();
        is_open.set(true);
        let outcome = map();
        is_open.set(false);
        outcome?;
        Ok(arena.alloc_slice_copy(&pairs.borrow()))
    }
}

/// The pair is converted at once, since the script may go on to change it.
fn emit(args: Rest<Js>) -> Thrown<()> {
    let engine = Engine::here()?;
    let Emitted { is_open, pairs, scratch } = &engine.emitted;
    let refuse = |message: &str| Err(Exception::throw_type(&engine.ctx, message));
    let [key, value] = &args[..] else { return refuse("emit takes a key and a value") };
    if !is_open.get() {
        return refuse("only a map function can call emit");
    }
    if let Err(error) = check_size(pairs.borrow().len()) {
        return refuse(&format!("one document emitted too much: {error}"));
    }
    let mut arena = scratch.take();
    for half in [engine.export(key, &arena)?, engine.export(value, &arena)?] {
        bson::write_tagged(half, &mut pairs.borrow_mut());
    }
    arena.reset();
    scratch.set(arena);
    Ok(())
}

fn print(line: rquickjs::String<'static>) -> Thrown<()> {
    // Nothing from the data may steer a terminal. There is nowhere to report a failure.
    let line = format!("{}\n", anstream::adapter::strip_str(&line.to_string_lossy()?));
    let _ = std::io::stderr().write_all(line.as_bytes());
    Ok(())
}

/// The value of a call such as `ObjectId("…")`, as pipeline text reads it.
fn construct(call: String) -> Thrown<Js> {
    let (engine, arena, text) = (Engine::here()?, Arena::new(), format!("{{value: {call}}}"));
    match crate::syntax::document(text.as_bytes(), &arena).map(|(document, _)| document.get("value")) {
        Ok(value @ (Value::Int(_) | Value::Code(_))) => engine.wrap(value),
        Ok(value) => engine.import(value),
        Err(error) => Err(Exception::throw_type(&engine.ctx, &message(&error))),
    }
}

fn decimal(x: f64) -> Thrown<Js> {
    Engine::here()?.import(Decimal::from_number(Value::Double(x)).map_or(Value::Missing, Value::Decimal))
}

fn held(object: &Js) -> Thrown<Value<'_>> {
    let engine = Engine::here()?;
    let scalar = engine.scalars.content(object).map(|scalar| scalar.get());
    scalar.ok_or_else(|| Exception::throw_type(&engine.ctx, "the method was called on a value of another type"))
}

fn text(object: Js) -> Thrown<String> {
    Ok(match held(&object)? {
        Value::ObjectId(id) => hex::encode(id),
        Value::Long(n) => n.to_string(),
        Value::Decimal(x) => String::from_utf8_lossy(&x.text()).into_owned(),
        Value::Binary(binary) => BASE64.encode(binary.data()),
        other => other.to_string(),
    })
}

fn number(object: Js) -> Thrown<Option<f64>> {
    Ok(match held(&object)? {
        Value::Binary(binary) => Some(binary.subtype().into()),
        other => other.as_f64(),
    })
}

fn order(a: Js, b: Js) -> Thrown<i32> {
    let (engine, arena) = (Engine::here()?, Arena::new());
    Ok(compare(engine.export(&a, &arena)?, engine.export(&b, &arena)?, Collation::BINARY) as i32)
}

fn size(value: Js) -> Thrown<usize> {
    Engine::here()?.export_result(&value, &Arena::new()).map(bson::size)
}
