//! `$function`, `$accumulator` and `$where`.

use anyhow::{Result, ensure};
use rquickjs::Coerced;

use super::engine::Function;
use super::reducer::{RUN_WEIGHT, tagged, weight};
use super::source;
use crate::lang::accumulate::{self, Accumulation, Accumulator};
use crate::lang::expr::{self, Expr};
use crate::lang::plan::Compiler;
use crate::lang::query::{self, Node};
use crate::lang::table::Entry;
use crate::value::{Arena, Array, Needs, OwnedValue, Spec, Value, bson, named};

pub const EXPRESSIONS: &[expr::Operator] = &[Entry::new(
    "$function",
    "The result of a JavaScript function.",
    (
        r#"{$function: {body: function (title) { return title.split(" ")[1] }, args: ["$title"], lang: "js"}}"#,
        r#""Great""#,
    ),
    function,
)];

pub const ACCUMULATORS: &[Entry<accumulate::Build>] = &[Entry::new(
    "$accumulator",
    "Folds the documents into a state with JavaScript functions.",
    (
        r#"{$accumulator: {init: () => 0, accumulate: (sum, n) => sum + n, accumulateArgs: ["$pages"], merge: (a, b) => a + b}}"#,
        "2746.0",
    ),
    accumulator,
)];

pub const QUERIES: &[query::Operator] = &[Entry::new(
    "$where",
    "Matches if JavaScript is true of the document, which it sees as `this`.",
    (r#"{$where: "this.title.length > 13"}"#, "[1, 3]"),
    query::Build::Root(predicate),
)];

/// Code may be any expression that is constant.
fn code(c: &mut Compiler, name: &'static str, spec: Spec) -> Result<Function> {
    let code = c.expr(spec)?.constant();
    Function::new(c, name, code.ok_or_else(|| spec.expected(&format!("constant JavaScript as {name}")))?)
}

fn check_language(lang: Spec) -> Result<()> {
    if lang.is_missing() || lang.as_str() == Some("js") { Ok(()) } else { Err(lang.expected(r#""js" as lang"#)) }
}

fn arguments(list: Value<'_>) -> Result<Array<'_>> {
    list.as_array().ok_or_else(|| list.expected("an array of arguments"))
}

fn function(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let [body, args, lang] = named(spec, ["body", "args", "lang"])?;
    check_language(lang)?;
    let body = code(c, "body", body)?;
    Ok(Expr::strict([c.expr(args)?], move |[args], arena| body.call(arguments(args)?, arena)).volatile())
}

fn predicate(c: &mut Compiler, spec: Spec) -> Result<Node> {
    ensure!(c.site.is_match && c.site.within.is_empty(), "it only filters the input; here, use $expr with $function");
    let test = Function::new(c, "the condition", spec)?;
    // The document goes by a second name.
    let has_alias = source::mentions("obj", test.text);
    let needs = if has_alias { Needs::whole() } else { source::needs_of_this(test.text) };
    let reads: Vec<_> = needs.paths().into_iter().map(Expr::Field).collect();
    let holds = Expr::lazy(reads, move |_, row| {
        test.with(|engine, test| {
            let document = engine.import(row.document.into())?;
            if has_alias {
                engine.ctx.globals().set("obj", &document)?;
            }
            Ok(Value::Bool(test.call_on(document)?.get::<Coerced<bool>>()?.0))
        })
    });
    Ok(Node::Expr(holds.volatile()))
}

fn accumulator(c: &mut Compiler, spec: Spec) -> Result<Accumulation> {
    let [init, init_args, accumulate, args, merge, finalize, lang] =
        named(spec, ["init", "initArgs?", "accumulate", "accumulateArgs", "merge", "finalize?", "lang?"])?;
    check_language(lang)?;
    code(c, "merge", merge)?;
    let fold = Fold {
        init: code(c, "init", init)?,
        accumulate: code(c, "accumulate", accumulate)?,
        finalize: (!finalize.is_missing()).then(|| code(c, "finalize", finalize)).transpose()?,
    };
    let mut accumulation = Accumulation::new(c.expr(args)?, fold);
    accumulation.parameter = c.expr(if init_args.is_missing() { Array::EMPTY.into() } else { init_args })?;
    Ok(accumulation)
}

/// Each group is folded in input order, as on one server, so `merge` is never needed and cannot change a result.
struct Fold {
    init: Function,
    accumulate: Function,
    finalize: Option<Function>,
}

struct State {
    value: OwnedValue,
    /// Tagged arrays of arguments. As in mongod they wait for one run of calls, since BSON cannot hold every state.
    waiting: Vec<u8>,
    weight: usize,
}

impl Fold {
    fn catch_up(&self, state: &mut State, arena: &Arena) -> Result<()> {
        state.value = OwnedValue::new(self.accumulate.with(|engine, accumulate| {
            let mut lists = tagged(&state.waiting).filter_map(Value::as_array);
            let folded = lists.try_fold(engine.import(state.value.get())?, |value, args| {
                accumulate.call([Ok(value)].into_iter().chain(args.iter().map(|arg| engine.import(arg))))
            });
            engine.export_result(&folded?, arena)
        })?);
        state.waiting.clear();
        state.weight = 0;
        Ok(())
    }
}

impl Accumulator for Fold {
    type State = State;

    fn merges_exactly(&self) -> bool {
        false
    }

    fn start(&self, args: Value) -> Result<State> {
        let value = OwnedValue::new(self.init.call(arguments(args)?, &Arena::new())?);
        Ok(State { value, waiting: Vec::new(), weight: 0 })
    }

    fn add(&self, state: &mut State, args: Value) -> Result<()> {
        bson::write_tagged(arguments(args)?.into(), &mut state.waiting);
        state.weight += weight(args);
        if state.weight > RUN_WEIGHT { self.catch_up(state, &Arena::new()) } else { Ok(()) }
    }

    fn save<'a>(&self, state: &'a mut State, arena: &'a Arena) -> Result<Value<'a>> {
        Ok(Value::array([state.value.get(), Value::String(&state.waiting)], arena))
    }

    fn merge(&self, state: &mut State, saved: Value) -> Result<()> {
        let saved = arguments(saved)?;
        let waiting = saved.get(1).as_bytes().unwrap_or_default().to_vec();
        *state = State { value: OwnedValue::new(saved.get(0)), weight: tagged(&waiting).map(weight).sum(), waiting };
        Ok(())
    }

    fn finish<'a>(&self, state: &'a mut State, arena: &'a Arena) -> Result<Value<'a>> {
        self.catch_up(state, arena)?;
        self.finalize.map_or(Ok(state.value.get()), |finalize| finalize.call([state.value.get()], arena))
    }

    fn heap_size(&self, state: &State) -> usize {
        state.value.heap_size() + state.waiting.capacity()
    }
}
