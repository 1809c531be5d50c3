//! Variables in a query, where they are mere text.

use crate::plan::Step;
use crate::value::{Spec, Value};

/// The variable that `constant` would be in an expression.
pub fn name(constant: Spec) -> Option<&'static str> {
    let name = constant.as_str()?.strip_prefix("$$")?.split('.').next()?;
    name.starts_with(char::is_alphabetic).then_some(name)
}

pub fn explain(constant: Spec) -> String {
    format!("{constant} is plain text outside $expr; write {{$expr: {{$eq: [\"$FIELD\", {constant}]}}}}")
}

/// A `$lookup` whose `$match` is lost on its own variable joins nothing, which the result does not give away.
pub fn in_join(step: &Step) -> Option<String> {
    let join = step.written.iter().find(|stage| stage.name == b"$lookup")?.value.as_document()?;
    let variables = join.get("let").as_document()?;
    let mut queries =
        join.get("pipeline").as_array()?.iter().filter_map(|stage| Some(stage.as_document()?.get("$match")));
    let stray = queries.find_map(|query| find(query, &|name| !variables.get(name).is_missing()))?;
    Some(format!("{}: {}", step.label, explain(stray)))
}

fn find(query: Spec, is_declared: &impl Fn(&str) -> bool) -> Option<Spec> {
    match query {
        Value::Array(items) => items.iter().find_map(|item| find(item, is_declared)),
        Value::Document(fields) => {
            fields.iter().filter(|field| field.name != b"$expr").find_map(|field| find(field.value, is_declared))
        }
        _ => name(query).is_some_and(is_declared).then_some(query),
    }
}
