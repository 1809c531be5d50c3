//! Keeping the values of `--arg` and `--argjson` data, wherever they are used.
//!
//! The parser cannot tell where a value will end up, so it wraps each one in a mark. [`resolve`] then walks the
//! finished command and spells each as its place requires: `$literal` in an expression, `$eq` in a query. Where no
//! spelling is safe, a value that could be taken for code is refused.

use anyhow::Result;
use bstr::ByteSlice;

use super::lexer::fault;
use crate::value::{Arena, Field, Spec, Value};

/// No field name that is typed can hold a zero byte.
const MARK: &[u8] = b"\0";

/// A value from outside the text.
#[derive(Clone, Copy)]
pub struct Argument {
    /// The name in the text that stood for it.
    pub name: &'static [u8],
    pub value: Spec,
}

impl Argument {
    pub fn of(marked: Spec) -> Option<Self> {
        let mut fields = marked.as_document()?.iter();
        fields.next().filter(|first| first.name == MARK)?;
        fields.next().map(|Field { name, value }| Self { name, value })
    }

    /// The first one anywhere in `spec`.
    pub fn within(spec: Spec) -> Option<Self> {
        Self::of(spec).or_else(|| children(spec).find_map(Self::within))
    }

    /// `spec` without its own mark.
    pub fn unmarked(spec: Spec) -> Spec {
        Self::of(spec).map_or(spec, |argument| argument.value)
    }

    /// Marks a value that was made of this one.
    pub fn mark(self, value: Spec, arena: &'static Arena) -> Spec {
        Value::document([(MARK, Value::Null), (self.name, value)], arena)
    }

    pub fn refuse(self, reason: &str) -> anyhow::Error {
        fault(self.name, format!("{} is data, {reason}", self.name.as_bstr()))
    }

    /// The value, if nothing in it could be taken for an operator or a field path.
    fn inert(self) -> Result<Spec> {
        fn has_dollar(spec: Spec) -> bool {
            spec.as_bytes().is_some_and(|text| text.starts_with(b"$"))
                || has_operator(spec)
                || children(spec).any(has_dollar)
        }
        let reason = "and here its $ would make it an operator or a field path; to name a field, write \"$\" + NAME";
        if has_dollar(self.value) { Err(self.refuse(reason)) } else { Ok(self.value) }
    }
}

fn has_operator(spec: Spec) -> bool {
    spec.as_document().into_iter().flatten().any(|field| field.name.starts_with(b"$"))
}

fn children(spec: Spec) -> impl Iterator<Item = Spec> {
    let fields = spec.as_document().into_iter().flatten().map(|field| field.value);
    fields.chain(spec.as_array().into_iter().flatten())
}

/// A copy of a document or an array with each value changed. Items have no name.
pub fn map(spec: Spec, arena: &'static Arena, change: impl Fn(&'static [u8], Spec) -> Result<Spec>) -> Result<Spec> {
    Ok(match spec {
        Value::Document(fields) => {
            let fields = fields.iter().map(|field| Ok((field.name, change(field.name, field.value)?)));
            Value::document(fields.collect::<Result<Vec<_>>>()?, arena)
        }
        Value::Array(items) => {
            Value::array(items.iter().map(|item| change(b"", item)).collect::<Result<Vec<_>>>()?, arena)
        }
        _ => spec,
    })
}

/// Moves the mark from a document or an array to its values, so that it can be taken apart.
pub fn open(spec: Spec, arena: &'static Arena) -> Result<Spec> {
    let Some(argument) = Argument::of(spec) else { return Ok(spec) };
    map(argument.value, arena, |name, value| {
        Argument { value: Value::String(name), ..argument }.inert()?;
        Ok(argument.mark(value, arena))
    })
}

/// What MongoDB takes a value for, by where it stands.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Command,
    Stage,
    /// The document of this stage's options.
    StageOptions(&'static [u8]),
    /// A filter, or the operators on one field.
    Query,
    /// What a filter asks of one field.
    Condition,
    /// The list of `$in`, `$nin` or `$all`, or an item of it.
    Choice,
    Expression,
    /// What follows this operator's name.
    Operands(&'static [u8]),
    /// A document of named expressions.
    Expressions,
    Projection,
    /// A field of a projection, where even a number has a meaning.
    Projected,
    Code,
    /// Always a plain value.
    Data,
    /// Anywhere else: a name, a count, a sort order.
    Setting,
}

impl Use {
    /// The place of the field `name` in a document that stands here.
    fn field(self, name: &'static [u8]) -> Self {
        use Use::*;
        let is_operator = name.starts_with(b"$");
        match (self, name) {
            (Command, b"filter" | b"query") | (Stage, b"$match") => Query,
            (Command, b"projection") | (Stage, b"$project") => Projection,
            (Command, b"scope") => Data,
            (Command, b"map" | b"reduce" | b"finalize") => Code,
            (Stage, b"$set" | b"$addFields") | (Command | StageOptions(_), b"let") => Expressions,
            (Stage, b"$group" | b"$replaceWith" | b"$redact" | b"$sortByCount" | b"$documents") => Expression,
            (Stage, _) => StageOptions(name),
            (StageOptions(b"$facet"), _) | (Command | StageOptions(_), b"pipeline" | b"whenMatched") => Stage,
            (StageOptions(_), b"query" | b"restrictSearchWithMatch") => Query,
            (StageOptions(_), b"newRoot" | b"startWith" | b"groupBy" | b"partitionBy" | b"default") => Expression,
            (StageOptions(_), b"output") => Expression,
            (Command | StageOptions(_), _) => Setting,

            (Condition | Choice, _) if !is_operator => Data,
            (Query, _) if !is_operator => Condition,
            (Query | Condition | Choice, _) => match name {
                b"$and" | b"$or" | b"$nor" | b"$elemMatch" => Query,
                b"$not" => Condition,
                b"$in" | b"$nin" | b"$all" => Choice,
                b"$expr" => Expression,
                b"$where" => Code,
                b"$eq" | b"$ne" | b"$gt" | b"$gte" | b"$lt" | b"$lte" | b"$regex" | b"$comment" | b"$id" => Data,
                _ => Setting,
            },

            (Data | Setting | Code, _) => self,
            (Projection | Projected, _) if !is_operator => Projected,
            (Projected, b"$elemMatch") => Query,
            (_, b"$literal" | b"$const") => Data,
            _ if is_operator => Operands(name),
            (Operands(b"$sortArray" | b"$top" | b"$topN" | b"$bottom" | b"$bottomN"), b"sortBy") => Setting,
            (Operands(b"$function"), b"body") => Code,
            (Operands(b"$accumulator"), b"init" | b"accumulate" | b"merge" | b"finalize") => Code,
            (Operands(b"$let"), b"vars") => Expressions,
            _ => Expression,
        }
    }

    fn item(self) -> Self {
        match self {
            Self::Condition => Self::Data,
            Self::Operands(_) | Self::Projected => Self::Expression,
            _ => self,
        }
    }
}

/// `spec`, which stands in `place`, without its marks.
pub fn resolve(spec: Spec, place: Use, arena: &'static Arena) -> Result<Spec> {
    let Some(argument) = Argument::of(spec) else {
        // Only a window operator has a neighbour.
        let is_window = place == Use::Expression && has_operator(spec);
        return map(spec, arena, |name, value| {
            let inner = match spec {
                Value::Array(_) => place.item(),
                _ if is_window && name == b"window" => Use::Setting,
                _ => place.field(name),
            };
            resolve(value, inner, arena)
        });
    };
    let under = |operator: &'static str| Ok(Value::document([(operator, argument.value)], arena));
    match (place, argument.value) {
        (Use::Stage, Value::Document(_) | Value::Array(_)) => Err(argument.refuse("and cannot be run as a stage")),
        (Use::Code, _) => Err(argument.refuse("and cannot be run as JavaScript")),
        (Use::Query | Use::Expressions, Value::Document(_)) | (Use::Query, Value::Array(_)) => {
            resolve(open(spec, arena)?, place, arena)
        }
        (Use::Condition, Value::Document(_) | Value::Regex(_)) | (Use::Query, Value::Regex(_)) => under("$eq"),
        (Use::Choice, value) => {
            let is_active = |item: Spec| match item {
                Value::Document(fields) => {
                    has_operator(item) && fields.iter().next().is_some_and(|it| it.name != b"$ref")
                }
                _ => matches!(item, Value::Regex(_)),
            };
            match is_active(value) || value.as_array().into_iter().flatten().any(is_active) {
                true => Err(argument.refuse("and in this list an operator or a pattern in it would be obeyed")),
                false => Ok(value),
            }
        }
        (Use::Expression | Use::Operands(_), Value::Document(_) | Value::Array(_)) => under("$literal"),
        (Use::Expression | Use::Operands(_), Value::String([b'$', ..])) | (Use::Projected, _) => under("$literal"),
        (Use::Data | Use::Condition, value) => Ok(value),
        _ => argument.inert(),
    }
}
