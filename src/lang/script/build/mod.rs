//! Running a script for the one query that it builds, in an engine of its own.
//!
//! A script sees plain strings and numbers, which cannot show that they came from `--arg`, or were written as `5.0`.
//! So it is run again with each of these in a disguise that can be traced. If it builds the same query, that run tells
//! where they ended up.

mod convert;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow, bail, ensure};
use bstr::ByteSlice;
use rquickjs::context::EvalOptions;
use rquickjs::function::This;
use rquickjs::promise::PromiseState;
use rquickjs::{Array, Coerced, Context, Ctx, Exception, Function, Object, Promise, Value as Js};

use super::Thrown;
use crate::base::error::Mark;
use crate::syntax::Use;
use crate::syntax::evaluation::{
    Api, Argument, Call, Collection, Evaluation, Malformed, Program, Script, Term, collection_of, fault,
    function_names, is_cursor_method, is_query_method, resolve, stray,
};
use crate::value::{Collation, Document, Spec, Value, equal};

const TIME_LIMIT: Duration = Duration::from_secs(3);
const HEAP_SIZE: usize = 256 << 20;
/// What stack traces call the script.
const FILE: &str = "<pipeline>";

/// What a run traces.
#[derive(Clone, Copy)]
enum Disguise {
    WholeDoubles,
    Argument(Argument),
}

pub fn build(program: &'static Program) -> Result<Script> {
    let mut best = Run::evaluate(program, &[])?;
    let plain = unmarked(&best, program)?;
    let arguments = program.arguments.iter().map(|&(name, value)| Disguise::Argument(Argument { name, value }));
    let mut disguises = Vec::new();
    for disguise in arguments.chain(program.has_whole_doubles.then_some(Disguise::WholeDoubles)) {
        disguises.push(disguise);
        match (Run::evaluate(program, &disguises), disguise) {
            (Ok(script), _) if equal(unmarked(&script, program)?, plain, Collation::BINARY) => best = script,
            (Err(error), _) if error.is::<convert::Smuggled>() => return Err(error),
            (_, Disguise::Argument(argument)) if convert::has_dollar(argument.value) => {
                bail!(argument.refuse("and the script does too much with it to keep its $ from becoming an operator"));
            }
            _ => drop(disguises.pop()),
        }
    }
    Ok(best)
}

/// All that a script asks for, as one value.
fn unmarked(script: &Script, program: &Program) -> Result<Spec> {
    let arena = program.evaluation.arena;
    let all = match script {
        Script::Query(query) => {
            let db = query.db.map_or(Value::Null, Value::String);
            Value::array([db, query.command.into(), Value::Bool(query.is_counted)], arena)
        }
        Script::Values(values) | Script::Variables(values) => Value::array(values.iter().copied(), arena),
    };
    resolve(all, Use::Data, arena)
}

/// One evaluation. It holds no value of the engine, which is freed after it.
struct Run {
    program: &'static Program,
    disguises: Vec<Disguise>,
    evaluation: RefCell<Evaluation>,
    /// What the script's objects stand for, by their numbers.
    terms: RefCell<Vec<Term>>,
    /// How many bytes of values have left the engine.
    expansion: Cell<usize>,
    /// The first failure, which stands even if the script catches it.
    failure: RefCell<Option<Error>>,
    deadline: Instant,
}

impl Run {
    fn evaluate(program: &'static Program, disguises: &[Disguise]) -> Result<Script> {
        let run = Rc::new(Self {
            program,
            disguises: disguises.to_vec(),
            evaluation: RefCell::new(program.evaluation),
            terms: RefCell::default(),
            expansion: Cell::new(0),
            failure: RefCell::default(),
            deadline: Instant::now() + TIME_LIMIT,
        });
        let runtime = super::engine::runtime()?;
        runtime.set_memory_limit(HEAP_SIZE);
        let (watched, tracked) = (run.clone(), run.clone());
        runtime.set_interrupt_handler(Some(Box::new(move || watched.is_over())));
        runtime.set_host_promise_rejection_tracker(Some(Box::new(move |_, _, reason, _| {
            tracked.fail(tracked.explain(&reason));
        })));
        Context::full(&runtime)?.with(|ctx| {
            let outcome = run.execute(&ctx).map_err(|error| run.with_exception(&ctx, error));
            run.failure.take().map_or(outcome, Err)
        })
    }

    fn is_over(&self) -> bool {
        self.failure.borrow().is_some() || Instant::now() > self.deadline
    }

    fn fail(&self, error: Error) {
        self.failure.borrow_mut().get_or_insert(error);
    }

    fn execute(self: &Rc<Self>, ctx: &Ctx) -> Result<Script> {
        let native = self.install(ctx)?;
        let mut options = EvalOptions::default();
        (options.strict, options.promise, options.filename) = (false, true, Some(FILE.to_owned()));
        let started = ctx.eval_with_options::<Promise, _>(&*self.program.code, options);
        ensure!(!self.is_over(), endless());
        let end = started.map_err(|error| self.with_exception(ctx, error.into()).context(Malformed))?;
        ensure!(ctx.drain_jobs().is_ok() && !self.is_over() && end.state() == PromiseState::Resolved, endless());
        let (alone, stray_at): (Array, Option<usize>) = {
            let ending: Array = native.get::<_, Function>("finish")?.call(())?;
            (ending.get(0)?, ending.get(1)?)
        };
        let query = self.evaluation.borrow().query;
        match (query, stray_at) {
            (Some(_), Some(at)) => Err(stray(self.program.text.get(at..).unwrap_or_default())),
            (Some(query), None) => Ok(Script::Query(query)),
            _ if !alone.is_empty() => self.export_all(&native, &alone).map(Script::Values),
            _ => {
                let names = self.program.variables.iter().chain(&["module.exports"]);
                let values = names.map(|name| format!("typeof {name} == 'object' && {name},")).collect::<String>();
                let arrays =
                    native.get::<_, Function>("pipelines")?.call((ctx.eval::<Js, _>(format!("[{values}]"))?,))?;
                self.export_all(&native, &arrays).map(Script::Variables)
            }
        }
    }

    /// Defines the globals, and gives the object through which `shell.js` and this module call each other.
    fn install<'js>(self: &Rc<Self>, ctx: &Ctx<'js>) -> Result<Object<'js>> {
        let (native, run) = (Object::new(ctx.clone())?, self.clone());
        let perform = move |This(native): This<Object<'js>>, action: String, term: usize, name: String, args| {
            run.perform(&native, &action, term, &name, &args).map_err(|error| {
                run.fail(run.with_exception(native.ctx(), error));
                Exception::throw_internal(native.ctx(), "refused")
            })
        };
        native.set("perform", Function::new(ctx.clone(), perform)?)?;
        native.set("isCursorMethod", Function::new(ctx.clone(), |name: String| is_cursor_method(name.as_bytes()))?)?;
        native.set("isQueryMethod", Function::new(ctx.clone(), |name: String| is_query_method(name.as_bytes()))?)?;
        native.set("collectionOf", Function::new(ctx.clone(), |model: String| collection_of(&model))?)?;
        native.set("now", self.program.evaluation.now as f64)?;
        native.set("functions", Vec::from_iter(function_names()))?;
        native.set("receivers", self.program.receivers.clone())?;
        native.set("unprintable", convert::UNPRINTABLE.to_string())?;
        native.set("keepsDoubles", self.disguises.iter().any(|it| matches!(it, Disguise::WholeDoubles)))?;
        ctx.eval::<Function, _>(include_str!("shell.js"))?.call::<_, ()>((native.clone(),))?;
        for &(name, value) in &self.program.arguments {
            let argument = self.traced().find(|argument| argument.name == name);
            ctx.globals().set(&*name.to_str_lossy(), self.import(&native, value, argument)?)?;
        }
        Ok(native)
    }

    fn traced(&self) -> impl Iterator<Item = Argument> {
        self.disguises
            .iter()
            .filter_map(|it| if let Disguise::Argument(argument) = it { Some(*argument) } else { None })
    }

    fn keep(&self, term: Term) -> usize {
        self.terms.borrow_mut().push(term);
        self.terms.borrow().len() - 1
    }

    fn term(&self, number: usize) -> Result<Term> {
        self.terms.borrow().get(number).copied().ok_or_else(|| anyhow!("expected a value"))
    }

    /// Does one step for `shell.js`, with the term of that `number` if the step needs one.
    fn perform<'js>(
        &self,
        native: &Object<'js>,
        action: &str,
        number: usize,
        name: &str,
        args: &Array<'js>,
    ) -> Result<Js<'js>> {
        if action == "fail" {
            return Err(self.explain(&args.get(0)?));
        }
        let (name, arena) = (self.program.locate(convert::undisguised(name).as_bytes()), self.program.evaluation.arena);
        let args = arena.alloc_slice_copy(&self.export_all(native, args).at(name)?);
        let (call, mut evaluation) = (Call { name, args, keywords: Document::EMPTY, arena }, *self.evaluation.borrow());
        let collection = |api| Term::Collection(Collection { db: None, name, api });
        let term = match action {
            "construct" => {
                let value = evaluation.construct(name, &call)?.ok_or_else(|| fault(name, "unknown function"))?;
                return self.import_exactly(native, value);
            }
            "client" => Term::Client,
            "model" => collection(Api::Mongoose),
            "collection" => collection(Api::Unknown),
            "member" => evaluation.member(self.term(number)?, name).at(name)?,
            _ => evaluation.method(self.term(number)?, &call).at(name)?,
        };
        self.evaluation.replace(evaluation);
        let wrap: Function = native.get(if matches!(term, Term::Results) { "results" } else { "handle" })?;
        Ok(wrap.call((self.keep(term),))?)
    }

    /// `error`, or the pending exception that it stands for.
    fn with_exception(&self, ctx: &Ctx, error: Error) -> Error {
        if ctx.has_exception() { self.explain(&ctx.catch()) } else { error }
    }

    /// What was thrown, at the innermost place of the script that it passed through.
    #[cold]
    fn explain(&self, thrown: &Js) -> Error {
        let text = |value: Thrown<Coerced<String>>| value.map(|text| text.0).unwrap_or_default();
        let stack = thrown.as_object().map(|error| text(error.get("stack"))).unwrap_or_default();
        let place = stack.split(FILE).skip(1).find_map(|frame| {
            let mut numbers = frame.split(|c: char| !c.is_ascii_digit()).skip(1).map(str::parse);
            Some(self.program.place(numbers.next()?.ok()?, numbers.next()?.ok()?))
        });
        let message = text(thrown.get());
        let unknown = message.strip_prefix("ReferenceError: ").and_then(|rest| rest.strip_suffix(" is not defined"));
        let message = match &*message {
            _ if Instant::now() > self.deadline => endless(),
            _ if let Some(name) = unknown => return self.program.unknown(name, place.unwrap_or(self.program.text)),
            // With no room left for an error, the engine throws null.
            "null"
            | "InternalError: out of memory"
            | "InternalError: string too long"
            | "RangeError: invalid string length" => {
                format!("the script's variables expand to more than {} MiB", HEAP_SIZE >> 20)
            }
            "RangeError: Maximum call stack size exceeded" => {
                "the script's nesting or recursion is too deep".to_owned()
            }
            _ if message.starts_with("TypeError") && message.to_lowercase().contains("bigint") => {
                format!("{message}; an integer beyond 2^53 stays exact as a BigInt, so write 1n for 1 beside it")
            }
            _ if thrown.is_error() => message.strip_prefix("Error: ").unwrap_or(&message).to_owned(),
            _ => format!("the script threw {message}"),
        };
        place.map_or_else(|| anyhow!("{message}"), |place| fault(place, &message))
    }
}

fn endless() -> String {
    format!("the script does not end: it has {} seconds to build its query", TIME_LIMIT.as_secs())
}
