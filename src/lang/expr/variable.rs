//! `$$variables`: their scopes at compile time, and the operators that bind or avoid them.

use anyhow::{Result, anyhow, ensure};
use bstr::ByteSlice;

use super::{Expr, Operator};
use crate::base::error::{Mark, suggestion};
use crate::lang::plan::Compiler;
use crate::value::{Document, Field, Meter, Path, Spec, Value, Variable, named};

pub const OPERATORS: &[Operator] = &[
    Operator::new(
        "$let",
        "Binds variables for use in an expression.",
        (r#"{$let: {vars: {n: "$pages"}, in: {$add: ["$$n", "$$n"]}}}"#, "436"),
        build_let,
    ),
    Operator::new("$literal", "Gives its argument without evaluating it.", (r#"{$literal: "$5"}"#, r#""$5""#), literal),
    Operator::new("$const", "Another name for $literal.", (r#"{$const: "$5"}"#, r#""$5""#), literal),
    Operator::new("$expr", "Gives the value of its argument.", (r#"{$expr: "$pages"}"#, "218"), Compiler::expr),
    Operator::new(
        "$meta",
        "Reads what a server notes about a document, of which a dump holds little.",
        (r#"{$ifNull: [{$meta: "indexKey"}, "no index"]}"#, r#""no index""#),
        meta,
    ),
];

pub const SOURCE_IS_GONE: &str =
    "is gone once documents are sorted, grouped or made by $documents: keep it with an earlier $set";

/// What a `$$name` stands for.
#[derive(Clone, Copy)]
pub enum Meaning {
    Constant(Spec),
    Bound(Variable),
    /// It exists, but not here, for this reason.
    Unavailable(&'static str),
}

/// The names in scope, innermost last.
#[derive(Default)]
pub struct Variables {
    names: Vec<(&'static [u8], Meaning)>,
    declared: u32,
    /// Every reference compiled so far.
    used: Vec<Variable>,
}

impl Variables {
    /// Gives `name` a meaning until the end of the enclosing [`Compiler::scoped`].
    pub fn define(&mut self, name: &'static [u8], meaning: Meaning) {
        self.names.push((name, meaning));
    }

    /// Declares a variable with a name that the user chose. Its value comes from [`super::Row::bind`].
    pub fn declare(&mut self, name: &'static [u8]) -> Result<Variable> {
        check_name(name).at(name)?;
        Ok(self.declare_builtin(name))
    }

    /// As [`Self::declare`], for a name that users cannot give, such as `IDX`.
    pub fn declare_builtin(&mut self, name: &'static [u8]) -> Variable {
        let variable = self.unnamed();
        self.define(name, Meaning::Bound(variable));
        variable
    }

    /// Declares a variable that only the compiler refers to.
    pub fn unnamed(&mut self) -> Variable {
        self.declared += 1;
        Variable(self.declared)
    }

    /// The latest declaration. Those that follow have higher numbers.
    pub fn latest(&self) -> Variable {
        Variable(self.declared)
    }

    /// A moment in compilation, for [`Self::used_since`].
    pub fn mark(&self) -> (usize, u32) {
        (self.used.len(), self.declared)
    }

    /// The variables that were declared before `mark` and have been referred to since.
    pub fn used_since(&self, (used, declared): (usize, u32)) -> impl Iterator<Item = Variable> {
        self.used[used..].iter().copied().filter(move |variable| variable.0 <= declared)
    }

    /// Whether `$$SOURCE` has been referred to since `mark`.
    pub fn used_source_since(&self, mark: (usize, u32)) -> bool {
        self.used_since(mark).any(|variable| variable == Variable::SOURCE)
    }

    /// The same, and forgets those uses, since they are no business of an enclosing pipeline.
    pub fn take_source_uses(&mut self, mark: (usize, u32)) -> bool {
        self.used.extract_if(mark.0.., |variable| *variable == Variable::SOURCE).count() > 0
    }

    /// Says whether the documents at this point know where they are from.
    pub fn offer_source(&mut self, is_known: bool) {
        self.define(
            b"SOURCE",
            if is_known { Meaning::Bound(Variable::SOURCE) } else { Meaning::Unavailable(SOURCE_IS_GONE) },
        );
    }

    pub fn meaning(&self, name: &[u8]) -> Option<Meaning> {
        self.names.iter().rev().find(|(other, _)| *other == name).map(|(_, meaning)| *meaning)
    }
}

/// The variable that `constant` would be in an expression.
pub fn name_in(constant: Spec) -> Option<&'static str> {
    let name = constant.as_str()?.strip_prefix("$$")?.split('.').next()?;
    name.starts_with(char::is_alphabetic).then_some(name)
}

pub fn explain_as_text(constant: Spec) -> String {
    format!("{constant} is plain text outside $expr; write {{$expr: {{$eq: [\"$FIELD\", {constant}]}}}}")
}

pub fn check_name(name: &[u8]) -> Result<()> {
    let starts_well = name.first().is_some_and(|first| first.is_ascii_lowercase() || !first.is_ascii());
    let goes_on_well = name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii());
    ensure!(
        name == b"CURRENT" || starts_well && goes_on_well,
        "{:?} cannot name a variable: start with a lower-case letter, and go on with letters, digits and _",
        name.as_bstr()
    );
    Ok(())
}

impl Compiler {
    /// Runs `compile`, then forgets the names that it declared.
    pub fn scoped<T>(&mut self, compile: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.variables.names.len();
        let compiled = compile(self);
        self.variables.names.truncate(outer);
        compiled
    }

    /// `"$path"`, which is short for `"$$CURRENT.path"`.
    pub fn current_field(&mut self, path: Path) -> Expr {
        match self.variables.meaning(b"CURRENT") {
            Some(Meaning::Bound(variable)) => self.bound(variable, path),
            Some(Meaning::Constant(value)) => Expr::Constant(path.read(value, self.arena)),
            _ => Expr::Field(path),
        }
    }

    fn bound(&mut self, variable: Variable, path: Path) -> Expr {
        self.variables.used.push(variable);
        Expr::Variable(variable, path)
    }

    /// `reference` is what follows the `$$`.
    pub(super) fn variable_reference(&mut self, reference: &'static [u8]) -> Result<Expr> {
        let (name, path) = match reference.split_once_str(".") {
            Some((name, path)) => (name, Path::parse(path)?),
            None => (reference, Path::default()),
        };
        match (name, self.variables.meaning(name)) {
            (b"ROOT", _) => Ok(Expr::Field(path)),
            (b"CURRENT", _) => Ok(self.current_field(path)),
            (_, Some(Meaning::Constant(value))) => Ok(Expr::Constant(path.read(value, self.arena))),
            (_, Some(Meaning::Bound(variable))) => Ok(self.bound(variable, path)),
            (_, Some(Meaning::Unavailable(reason))) => Err(anyhow!("$${} {reason}", name.as_bstr())),
            (_, None) => {
                let known = self.variables.names.iter().filter_map(|(name, _)| name.to_str().ok());
                let hint = suggestion(name, known.chain(["ROOT", "CURRENT"]));
                Err(anyhow!("the variable $${} is not defined{hint}", name.as_bstr()))
            }
        }
    }
}

fn literal(_: &mut Compiler, spec: Spec) -> Result<Expr> {
    Ok(Expr::Constant(spec))
}

/// Constants are written into the body, and a variable that it never reads is not evaluated, as in MongoDB.
fn build_let(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let [vars, body] = named(spec, ["vars", "in"])?;
    let vars = match vars {
        Value::Document(vars) => vars,
        Value::Array(vars) if vars.is_empty() => Document::EMPTY,
        _ => return Err(vars.expected("a document of variables")),
    };
    let values = vars.iter().map(|field| c.expr(field.value)).collect::<Result<Vec<_>>>()?;
    let mut bound = Vec::new();
    let body = c.scoped(|c| {
        for (Field { name, .. }, value) in vars.iter().zip(values) {
            let variable = c.variables.declare(name)?;
            match value.constant() {
                Some(constant) => {
                    Meter::default().add(constant).map(|()| c.variables.define(name, Meaning::Constant(constant)))?
                }
                None => bound.push((variable, value)),
            }
        }
        c.expr(body)
    })?;
    // Each level of nesting can multiply a value by sharing it.
    let is_deep = c.variables.names.len() > 16;
    let read = bound.into_iter().filter_map(|(variable, value)| {
        let paths = body.paths_in(variable);
        (!paths.is_empty()).then(|| (variable, value.read_only_at(paths)))
    });
    let (variables, mut args): (Vec<_>, Vec<_>) = read.unzip();
    if variables.is_empty() {
        return Ok(body);
    }
    args.push(body);
    Ok(Expr::lazy(args, move |args, row| {
        let mut inner = *row;
        for (variable, arg) in variables.iter().zip(args) {
            let value = arg.eval(row)?;
            if is_deep {
                Meter::default().add(value)?;
            }
            inner = inner.bind(*variable, value);
        }
        args[variables.len()].eval(&inner)
    }))
}

fn meta(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let name = spec.as_bytes().ok_or_else(|| spec.expected("the name of a piece of metadata"))?;
    let reason = match name {
        // MongoDB too has nothing for these when it reads a collection from end to end.
        b"indexKey"
        | b"searchHighlights"
        | b"searchScoreDetails"
        | b"searchSequenceToken"
        | b"timeseriesBucketMinTime"
        | b"timeseriesBucketMaxTime" => return Ok(Expr::Constant(Value::Missing)),
        b"geoNearDistance" => return c.site.near.distance().at(name),
        b"geoNearPoint" => return c.site.near.shape().at(name),
        b"textScore" | b"searchScore" | b"vectorSearchScore" | b"score" | b"scoreDetails" => {
            "comes from a search, which needs a server's index"
        }
        b"recordId" => "belongs to a server's storage, and a dump does not hold it; $$SOURCE says where a document is",
        b"randVal" if !c.has_sampled => return Ok(Expr::Constant(Value::Missing)),
        b"randVal" => "is not kept by $sample; use $rand",
        b"sortKey" => "is internal to a server: project the fields that you sort by",
        _ => "is unknown",
    };
    Err(anyhow!("the metadata {:?} {reason}", name.as_bstr())).at(name)
}
