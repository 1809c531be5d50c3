//! One engine per thread, the functions compiled in it, and its exceptions as errors.

use std::cell::{Cell, OnceCell, RefCell};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, anyhow, ensure};
use bstr::ByteSlice;
use rquickjs::context::EvalOptions;
use rquickjs::function::Args;
use rquickjs::{Coerced, Context, Ctx, Error, Runtime};

use super::class::Class;
use super::document::Lazy;
use super::environment::{Emitted, Shell};
use super::{Js, Thrown, source};
use crate::base::error::Mark;
use crate::lang::plan::Compiler;
use crate::value::{Arena, Document, OwnedValue, Spec, Value};

/// What the scripts of one thread may hold.
const HEAP_SIZE: usize = 512 << 20;
/// Well within [`crate::exec::STACK_SIZE`].
const STACK_SIZE: usize = 8 << 20;

pub struct Engine {
    pub ctx: Ctx<'static>,
    pub documents: Class<Lazy>,
    pub scalars: Class<OwnedValue>,
    pub shell: Shell,
    pub emitted: Emitted,
    /// Room for writing a value as BSON.
    pub encoded: RefCell<Vec<u8>>,
    /// By [`Function::number`].
    compiled: RefCell<Vec<Option<Js>>>,
    /// The name and text of each script, at the place that stack traces give as its file.
    scripts: RefCell<Vec<(String, &'static str)>>,
    has_scope: Cell<bool>,
}

/// QuickJS's own library for files and processes is not linked in, and no module loader is set.
pub fn runtime() -> Thrown<Runtime> {
    let runtime = Runtime::new()?;
    runtime.set_memory_limit(HEAP_SIZE);
    runtime.set_max_stack_size(STACK_SIZE);
    Ok(runtime)
}

impl Engine {
    #[inline]
    pub fn here() -> Thrown<&'static Self> {
        thread_local!(static ENGINE: OnceCell<&'static Engine> = const { OnceCell::new() });
        ENGINE.with(|engine| match engine.get() {
            Some(engine) => Ok(*engine),
            None => Self::new().map(|made| *engine.get_or_init(|| Box::leak(Box::new(made)))),
        })
    }

    #[cold]
    fn new() -> Thrown<Self> {
        let runtime = runtime()?;
        let context = Box::leak(Box::new(Context::full(&runtime)?));
        // SAFETY: the context is never freed, and only this thread can reach it.
        let ctx = unsafe { Ctx::from_raw(context.as_raw()) };
        Ok(Self {
            documents: Lazy::class(&ctx)?,
            scalars: Class::new(&ctx, c"Object", None, None)?,
            shell: Shell::install(&ctx)?,
            ctx,
            emitted: Emitted::default(),
            encoded: RefCell::default(),
            compiled: RefCell::default(),
            scripts: RefCell::default(),
            has_scope: Cell::new(false),
        })
    }

    /// `text` is a function, an expression, or statements, of which the last gives the result if none returns.
    pub fn compile(&self, text: &str, file: &str) -> Thrown<Js> {
        let evaluate = |code: String| {
            let mut options = EvalOptions::default();
            (options.strict, options.filename) = (false, Some(file.to_owned()));
            self.ctx.eval_with_options::<Js, _>(code, options)
        };
        // What goes in front stays on the first line, which keeps the numbers of all lines.
        let expression = text.trim_end().trim_end_matches(';');
        if source::is_function(text) {
            return evaluate(format!("({expression}\n)"));
        }
        evaluate(format!("(function () {{ return ({expression}\n) }})")).or_else(|_| {
            self.ctx.catch();
            let body = evaluate(format!("(function () {{ {text}\n}})"))?;
            let quoted = serde_json::Value::from(text);
            if source::mentions("return", text) {
                Ok(body)
            } else {
                evaluate(format!("(function () {{ return eval({quoted}) }})"))
            }
        })
    }

    /// Compiles a script whose lines errors can show.
    fn load(&self, name: &str, text: &'static str) -> Thrown<Js> {
        if text.contains("RegExp.") {
            self.shell.remember_matches.call::<_, ()>(())?;
        }
        let number = self.scripts.borrow().len();
        self.scripts.borrow_mut().push((name.to_owned(), text));
        self.compile(text, &format!("script#{number}"))
    }

    /// Each engine gets its own copy.
    fn define_scope(&self, scope: Document<'static>) -> Thrown<()> {
        if scope.is_empty() || self.has_scope.replace(true) {
            return Ok(());
        }
        for field in scope {
            let name = field.name.to_str_lossy();
            let value = match field.value {
                Value::Code(code) if let Ok(text) = str::from_utf8(code) => self.load(&name, text),
                other => self.import(other),
            };
            self.ctx.globals().set(&*name, value?)?;
        }
        Ok(())
    }

    /// The pending exception, with the innermost line of a script that it passed through.
    #[cold]
    fn explain(&self, error: Error, function: &str) -> anyhow::Error {
        if !error.is_exception() {
            return anyhow!("{function}: {error}");
        }
        let thrown = self.ctx.catch();
        let text = |value: &Js| value.get::<Coerced<String>>().map(|text| text.0).unwrap_or_default();
        let message = match thrown.is_error() {
            true => text(&thrown),
            false => format!("it threw {}", self.shell.describe.call::<_, String>((&thrown,)).unwrap_or(text(&thrown))),
        };
        let out_of_memory = format!("the script ran out of memory: it may hold {} MiB on each thread", HEAP_SIZE >> 20);
        let message = match &*message {
            // With no room left for an error, the engine throws null.
            "it threw null" => format!("it threw null, or {out_of_memory}"),
            "InternalError: out of memory" => out_of_memory,
            "RangeError: Maximum call stack size exceeded" => "the script's recursion is too deep".to_owned(),
            _ => message,
        };
        let stack = thrown.as_object().and_then(|error| error.get::<_, String>("stack").ok()).unwrap_or_default();
        let scripts = self.scripts.borrow();
        let place = stack.split("script#").skip(1).find_map(|frame| {
            let mut numbers = frame.split(|c: char| !c.is_ascii_digit()).map(|digits| digits.parse::<usize>().ok());
            let (name, text) = scripts.get(numbers.next()??)?;
            // A script that ends too soon is found out on the line added after it.
            let (at, line) = text.lines().enumerate().take(numbers.next()??).last()?;
            Some((name, at + 1, line.trim()))
        });
        match place {
            Some((name, number, line)) => {
                let shown = &line[..line.floor_char_boundary(200)];
                anyhow!("{name}, line {number}: {message}\n  {number} | {shown}")
            }
            None => anyhow!("{function}: {message}"),
        }
    }
}

/// A script in the plan, which any thread can call.
#[derive(Clone, Copy)]
pub struct Function {
    /// The argument that it was given as.
    name: &'static str,
    pub text: &'static str,
    number: usize,
    scope: Document<'static>,
}

impl Function {
    /// A syntax error is reported now, before any data is read.
    pub fn new(c: &mut Compiler, name: &'static str, code: Spec) -> Result<Self> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let (Value::String(bytes) | Value::Code(bytes)) = code else {
            return Err(code.expected(&format!("JavaScript as {name}")));
        };
        let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or_else(|| anyhow!("{name} is not text in UTF-8"))?;
        ensure!(!text.trim().is_empty(), "{name} is empty");
        c.is_sequential |= source::may_keep_state(text, c.scope);
        let function = Self { name, text, number: COUNT.fetch_add(1, Relaxed), scope: c.scope };
        function.with(|_, _| Ok(function)).at(bytes)
    }

    /// Runs `work` with this thread's engine, and this function as compiled there.
    #[inline]
    pub fn with<T>(&self, work: impl FnOnce(&'static Engine, &Compiled) -> Thrown<T>) -> Result<T> {
        let engine = Engine::here().map_err(|error| anyhow!("cannot start JavaScript: {error}"))?;
        let known = engine.compiled.borrow().get(self.number).cloned().flatten();
        let function = known.map_or_else(|| self.compile(engine), Ok).and_then(rquickjs::Function::from_value);
        let outcome = function.and_then(|function| work(engine, &Compiled { engine, function }));
        outcome.map_err(|error| engine.explain(error, self.name))
    }

    #[cold]
    fn compile(&self, engine: &Engine) -> Thrown<Js> {
        engine.define_scope(self.scope)?;
        let function = engine.load(self.name, self.text)?;
        let mut compiled = engine.compiled.borrow_mut();
        let length = compiled.len().max(self.number + 1);
        compiled.resize(length, None);
        Ok(compiled[self.number].insert(function).clone())
    }

    /// What it returns for `args`.
    pub fn call<'a, 'v>(&self, args: impl IntoIterator<Item = Value<'v>>, arena: &'a Arena) -> Result<Value<'a>> {
        self.with(|engine, function| {
            engine.export_result(&function.call(args.into_iter().map(|arg| engine.import(arg)))?, arena)
        })
    }
}

/// A function in this thread's engine.
pub struct Compiled {
    engine: &'static Engine,
    function: rquickjs::Function<'static>,
}

impl Compiled {
    #[inline]
    pub fn call(&self, args: impl IntoIterator<Item = Thrown<Js>>) -> Thrown<Js> {
        let mut list = Args::new_unsized(self.engine.ctx.clone());
        list.this(&self.engine.shell.nobody)?;
        args.into_iter().try_for_each(|arg| list.push_arg(arg?))?;
        list.apply(&self.function)
    }

    #[inline]
    pub fn call_on(&self, this: Js) -> Thrown<Js> {
        self.function.call((rquickjs::function::This(this),))
    }
}
