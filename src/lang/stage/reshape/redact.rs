//! `$redact`.

use anyhow::Result;

use crate::exec::{Env, Stream};
use crate::lang::expr::Expr;
use crate::lang::expr::variable::Meaning;
use crate::lang::plan::Compiler;
use crate::lang::stage::{Flow, Stage, Stages, one};
use crate::value::{ArenaVec, Field, Row, Spec, Value, Variable};

struct Redact {
    verdict: Expr,
    /// `$$CURRENT`, the level that is being judged.
    level: Variable,
}

pub fn build(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    c.scoped(|c| {
        for (name, verdict) in [("KEEP", "keep"), ("PRUNE", "prune"), ("DESCEND", "descend")] {
            c.variables.define(name.as_bytes(), Meaning::Constant(verdict.into()));
        }
        let level = c.variables.declare(b"CURRENT")?;
        one(Redact { verdict: c.expr(spec)?, level })
    })
}

impl Redact {
    /// A pruned document gives a missing value.
    fn redact<'a>(&self, value: Value<'a>, row: &Row<'a>) -> Result<Value<'a>> {
        match value {
            Value::Document(document) => match self.verdict.eval(&row.bind(self.level, value))? {
                Value::String(b"keep") => Ok(value),
                Value::String(b"prune") => Ok(Value::Missing),
                Value::String(b"descend") => {
                    let mut kept = ArenaVec::with_capacity_in(document.len(), row.arena);
                    for Field { name, value } in document {
                        let value = self.redact(value, row)?;
                        kept.extend((!value.is_missing()).then_some(Field { name, value }));
                    }
                    Ok(kept.into())
                }
                other => Err(other.expected("$$KEEP, $$PRUNE or $$DESCEND")),
            },
            Value::Array(array) => {
                let mut kept = ArenaVec::with_capacity_in(array.len(), row.arena);
                for item in array {
                    kept.extend(Some(self.redact(item, row)?).filter(|item| !item.is_missing()));
                }
                Ok(kept.into())
            }
            _ => Ok(value),
        }
    }
}

impl Stage for Redact {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        Ok(input.transform(env, |row, emit| match self.redact(row.document.into(), row)? {
            Value::Document(document) => emit(&row.with_document(document)),
            _ => Ok(()),
        }))
    }

    fn flow(&self) -> Flow {
        Flow::Streaming
    }
}
