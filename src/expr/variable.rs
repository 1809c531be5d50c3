//! `$$variables`: their scopes at compile time, and the operators that bind or avoid them.

use anyhow::{Result, anyhow, ensure};
use bstr::ByteSlice;

use super::{Expr, Operator, Variable, named};
use crate::error::{Mark, suggestion};
use crate::plan::Compiler;
use crate::value::{Path, Spec, Value};

pub const OPERATORS: &[Operator] = &[
    Operator::new(
        "$let",
        "Binds variables for use in an expression.",
        (r#"{$let: {vars: {n: "$pages"}, in: {$add: ["$$n", "$$n"]}}}"#, "436"),
        build_let,
    ),
    Operator::new("$literal", "Gives its argument without evaluating it.", (r#"{$literal: "$5"}"#, r#""$5""#), literal),
    Operator::new("$const", "Another name for $literal.", (r#"{$const: "$5"}"#, r#""$5""#), literal),
];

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
        self.declared += 1;
        self.define(name, Meaning::Bound(Variable(self.declared)));
        Ok(Variable(self.declared))
    }

    /// A moment in compilation, for [`Self::used_since`].
    pub fn mark(&self) -> (usize, u32) {
        (self.used.len(), self.declared)
    }

    /// The variables that were declared before `mark` and have been referred to since.
    pub fn used_since(&self, (used, declared): (usize, u32)) -> impl Iterator<Item = Variable> {
        self.used[used..].iter().copied().filter(move |variable| variable.0 <= declared)
    }

    fn meaning(&self, name: &[u8]) -> Option<Meaning> {
        self.names.iter().rev().find(|(other, _)| *other == name).map(|(_, meaning)| *meaning)
    }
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
            Some(Meaning::Bound(variable)) => Expr::Variable(variable, path),
            _ => Expr::Field(path),
        }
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
            (_, Some(Meaning::Bound(variable))) => {
                self.variables.used.push(variable);
                Ok(Expr::Variable(variable, path))
            }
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

fn build_let(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let [vars, body] = named(spec, ["vars", "in"])?;
    let Value::Document(vars) = vars else { return Err(vars.expected("a document of variables")) };
    let mut args = vars.iter().map(|field| c.expr(field.value)).collect::<Result<Vec<_>>>()?;
    let variables = c.scoped(|c| {
        let variables = vars.iter().map(|field| c.variables.declare(field.name)).collect::<Result<Vec<_>>>()?;
        args.push(c.expr(body)?);
        anyhow::Ok(variables)
    })?;
    Ok(Expr::lazy(args, move |args, row| {
        let mut inner = *row;
        for (variable, arg) in variables.iter().zip(args) {
            inner = inner.bind(*variable, arg.eval(row)?);
        }
        args[variables.len()].eval(&inner)
    }))
}
