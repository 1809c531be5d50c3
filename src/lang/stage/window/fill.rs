//! `$fill`, which is a `$setWindowFields` for the methods and then an `$addFields` for the values.

use anyhow::{Result, bail, ensure};

use super::set_fields::SetWindowFields;
use crate::base::error::Mark;
use crate::lang::expr::Expr;
use crate::lang::plan::Compiler;
use crate::lang::stage::{STAGES, Stages};
use crate::value::{Field, Path, Spec, Value, join, named};

pub fn build(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    let [by, by_fields, sort_by, output] = named(spec, ["partitionBy?", "partitionByFields?", "sortBy?", "output"])?;
    let partition_by = match (by, by_fields) {
        (Value::Missing | Value::String(_) | Value::Document(_), Value::Missing) => c.optional(by)?,
        (_, Value::Missing) => return Err(by.expected("partitionBy to be a field path or an expression")),
        (Value::Missing, _) => {
            let named = |path: Path| (path.0[0], Expr::Field(path));
            Expr::Document(paths(by_fields)?.into_iter().map(named).collect())
        }
        _ => bail!("it takes partitionBy or partitionByFields, not both"),
    };
    let mut window = SetWindowFields::new(c, partition_by, sort_by)?;

    let outputs = output.as_document().filter(|outputs| !outputs.is_empty());
    let (arena, mut values) = (c.arena, Vec::new());
    for Field { name, value: how } in outputs.ok_or_else(|| output.expected("a document of fields to fill"))? {
        let (path, field) = (Path::parse(name)?, Value::String(join(&[b"$", name], arena)));
        let [value, method] = named(how, ["value?", "method?"]).at(name)?;
        ensure!(value.is_missing() || method.is_missing(), "{path} is filled with a value or by a method, not both");
        let operator = match method {
            Value::String(b"locf") => "$locf",
            Value::String(b"linear") => "$linearFill",
            Value::Missing if value.is_missing() => continue,
            Value::Missing => {
                values.push((name, Value::document([("$ifNull", Value::array([field, value], arena))], arena)));
                continue;
            }
            _ => return Err(method.expected(r#"the method "locf" or "linear""#)).at(name),
        };
        window.add_output(c, path, Field { name: operator.as_bytes(), value: field }, Value::Missing)?;
    }

    let mut stages = Stages::new();
    if window.has_outputs() {
        stages.push(Box::new(window));
    }
    stages.extend((STAGES.find(b"$addFields")?.build)(c, Value::document(values, arena))?);
    Ok(stages)
}

/// The paths of `partitionByFields`, which may be missing.
pub fn paths(spec: Spec) -> Result<Vec<Path>> {
    ensure!(spec.is_missing() || spec.as_array().is_some(), spec.expected("an array of field names"));
    spec.as_array().into_iter().flatten().map(path).collect()
}

pub fn path(name: Spec) -> Result<Path> {
    Path::parse(name.as_bytes().ok_or_else(|| name.expected("a field name"))?)
}
