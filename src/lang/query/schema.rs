//! `$jsonSchema`: draft 4 of JSON Schema, with MongoDB's additions and omissions.
//!
//! A keyword about one type of value lets every other type pass. Strings compare without the collation.

use std::cmp::Ordering;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bstr::ByteSlice;
use hashbrown::HashSet;

use super::element::Types;
use super::reach::{self, Leaf, try_all, try_any};
use super::{Build, Condition, Operator};
use crate::base::error::{Mark, suggestion};
use crate::lang::expr::array::Members;
use crate::lang::expr::string::Pattern;
use crate::value::{
    Arena, ArenaVec, Array, Collation, Decimal, Document, Field, Path, Spec, Value, compare, compare_numbers, equal,
    named,
};

pub const OPERATORS: &[Operator] = &[Operator::new(
    "$jsonSchema",
    "Matches documents that satisfy a JSON Schema.",
    (r#"{$jsonSchema: {required: ["sequelTo"], properties: {pages: {bsonType: "int", maximum: 1200}}}}"#, "[3]"),
    Build::Clause(|c, it| {
        let check = schema(it.value, c.arena)?;
        Ok(Condition::new(it.path, move |value, row| check(value, row.arena)).into())
    }),
)];

type Check = Box<dyn for<'a> Fn(Value<'a>, &'a Arena) -> Result<bool> + Send + Sync>;

/// One use of a keyword.
struct Keyword {
    value: Spec,
    /// The schema that holds it.
    siblings: Document<'static>,
    arena: &'static Arena,
}

type BuildKeyword = fn(&Keyword) -> Result<Check>;

const KEYWORDS: &[(&str, BuildKeyword)] = &[
    ("type", |it| it.of_type(json_type)),
    ("bsonType", |it| it.of_type(Types::named)),
    ("enum", Keyword::one_of_values),
    ("allOf", |it| it.schemas_passing(|passed, all| passed == all)),
    ("anyOf", |it| it.schemas_passing(|passed, _| passed > 0)),
    ("oneOf", |it| it.schemas_passing(|passed, _| passed == 1)),
    ("not", |it| schema(it.value, it.arena).map(|inner| check(move |value, arena| Ok(!inner(value, arena)?)))),
    ("minimum", |it| it.bound("exclusiveMinimum", Ordering::Greater)),
    ("maximum", |it| it.bound("exclusiveMaximum", Ordering::Less)),
    ("exclusiveMinimum", |it| it.exclusive("minimum")),
    ("exclusiveMaximum", |it| it.exclusive("maximum")),
    ("multipleOf", Keyword::multiple_of),
    ("minLength", |it| it.size(characters, Ordering::is_ge)),
    ("maxLength", |it| it.size(characters, Ordering::is_le)),
    ("pattern", Keyword::pattern),
    ("minItems", |it| it.size(|value| value.as_array().map(Array::len), Ordering::is_ge)),
    ("maxItems", |it| it.size(|value| value.as_array().map(Array::len), Ordering::is_le)),
    ("uniqueItems", Keyword::unique_items),
    ("items", Keyword::items),
    ("additionalItems", Keyword::additional_items),
    ("minProperties", |it| it.size(|value| value.as_document().map(Document::len), Ordering::is_ge)),
    ("maxProperties", |it| it.size(|value| value.as_document().map(Document::len), Ordering::is_le)),
    ("required", |it| required(it.value)),
    ("properties", Keyword::properties),
    ("patternProperties", Keyword::pattern_properties),
    ("additionalProperties", Keyword::additional_properties),
    ("dependencies", Keyword::dependencies),
    ("encrypt", Keyword::encrypted),
    ("encryptMetadata", |it| named(it.value, ["algorithm?", "keyId?"]).map(|_| always(true))),
    ("title", Keyword::remark),
    ("description", Keyword::remark),
];

fn schema(spec: Spec, arena: &'static Arena) -> Result<Check> {
    let siblings = spec.as_document().ok_or_else(|| spec.expected("a schema, which is a document"))?;
    distinct(siblings.iter().map(|field| field.name))?;
    let compile = |Field { name, value }| {
        let known = KEYWORDS.iter().find(|(known, _)| known.as_bytes() == name);
        let (keyword, build) = known.ok_or_else(|| unknown_keyword(name)).at(name)?;
        build(&Keyword { value, siblings, arena }).context(*keyword).at(name)
    };
    let checks = siblings.iter().map(compile).collect::<Result<Vec<_>>>()?;
    Ok(check(move |value, arena| try_all(&checks, |check| check(value, arena))))
}

fn unknown_keyword(name: &[u8]) -> anyhow::Error {
    match name {
        b"$ref" | b"$schema" | b"default" | b"definitions" | b"format" | b"id" => {
            anyhow!("MongoDB's JSON Schema leaves out the keyword {}", name.as_bstr())
        }
        _ => anyhow!("unknown keyword {:?}{}", name.as_bstr(), suggestion(name, KEYWORDS.iter().map(|row| row.0))),
    }
}

impl Keyword {
    fn of_type(&self, named: fn(&[u8]) -> Result<Types>) -> Result<Check> {
        let has_both = ["type", "bsonType"].iter().all(|name| !self.siblings.get(name).is_missing());
        ensure!(!has_both, "a schema takes type or bsonType, not both");
        let types = parse_types(self.value, named)?;
        Ok(check(move |value, _| Ok(types.includes(value))))
    }

    fn one_of_values(&self) -> Result<Check> {
        let values = list(self.value, "values")?;
        ensure!(are_unique(values, self.arena), "a value is listed twice");
        let values = Vec::from_iter(values.iter().map(|value| with_sorted_fields(value, self.arena)));
        let allowed = Members::new(self.arena.alloc_slice_copy(&values), Collation::BINARY, self.arena);
        Ok(check(move |value, arena| Ok(allowed.contains(with_sorted_fields(value, arena)))))
    }

    fn schemas(&self, specs: Array<'static>) -> Result<Vec<Check>> {
        specs.iter().map(|spec| schema(spec, self.arena)).collect()
    }

    /// `accepts` is given how many of the schemas passed, and how many there are.
    fn schemas_passing(&self, accepts: fn(usize, usize) -> bool) -> Result<Check> {
        let schemas = self.schemas(list(self.value, "schemas")?)?;
        Ok(check(move |value, arena| {
            let passed = schemas.iter().map(|schema| schema(value, arena).map(usize::from)).sum::<Result<_>>()?;
            Ok(accepts(passed, schemas.len()))
        }))
    }

    fn bound(&self, exclusive: &str, side: Ordering) -> Result<Check> {
        let (bound, is_exclusive) = (self.value, self.siblings.get(exclusive).is_true());
        ensure!(bound.is_number(), bound.expected("a number"));
        Ok(check(move |value, _| {
            let order = compare_numbers(value, bound);
            let is_within = order == side || order.is_eq() && !is_exclusive;
            Ok(!value.is_number() || is_within && value.is_nan() == bound.is_nan())
        }))
    }

    fn exclusive(&self, bound: &str) -> Result<Check> {
        ensure!(!self.siblings.get(bound).is_missing(), "it needs a {bound} beside it");
        self.flag().map(|_| always(true))
    }

    fn multiple_of(&self) -> Result<Check> {
        let divisor =
            Decimal::from_number(self.value).filter(|it| it.is_finite() && !it.is_zero() && !it.is_negative());
        let divisor = divisor.ok_or_else(|| self.value.expected("a finite number above 0"))?;
        Ok(check(move |value, _| Ok(Decimal::from_number(value).is_none_or(|x| is_multiple(x, divisor)))))
    }

    fn size(&self, measure: fn(Value) -> Option<usize>, accepts: fn(Ordering) -> bool) -> Result<Check> {
        let limit = self.value.as_i64().and_then(|limit| usize::try_from(limit).ok());
        let limit = limit.ok_or_else(|| self.value.expected("a whole number, 0 or more"))?;
        Ok(check(move |value, _| Ok(measure(value).is_none_or(|size| accepts(size.cmp(&limit))))))
    }

    fn pattern(&self) -> Result<Check> {
        let pattern = Pattern::new(self.value.as_bytes().ok_or_else(|| self.value.expected("a string"))?, b"")?;
        Ok(check(move |value, _| value.as_bytes().map_or(Ok(true), |text| pattern.is_match(text))))
    }

    fn unique_items(&self) -> Result<Check> {
        let must_be = self.flag()?;
        Ok(on_arrays(move |items, arena| Ok(!must_be || are_unique(items, arena))))
    }

    fn items(&self) -> Result<Check> {
        let Value::Array(specs) = self.value else { return Ok(items_from(0, schema(self.value, self.arena)?)) };
        let schemas = self.schemas(specs)?;
        Ok(on_arrays(move |items, arena| try_all(schemas.iter().zip(items), |(schema, item)| schema(item, arena))))
    }

    fn additional_items(&self) -> Result<Check> {
        let schema = self.schema_or_flag()?;
        Ok(self.siblings.get("items").as_array().map_or(always(true), |listed| items_from(listed.len(), schema)))
    }

    fn properties(&self) -> Result<Check> {
        let schemas = self.entries(|name, spec| Ok((Path::split(name), schema(spec, self.arena)?)))?;
        Ok(on_documents(move |document, arena| {
            try_all(&schemas, |(path, schema)| {
                let mut verdict = None;
                let mut disagrees = |value: Value<'_>| {
                    let passes = (!value.is_missing()).then(|| schema(value, arena)).transpose()?;
                    Ok(passes.is_some_and(|passes| *verdict.get_or_insert(passes) != passes))
                };
                // MongoDB would try each keyword on whichever of the values suits it.
                ensure!(
                    !reach::any(&path.0, document.into(), Leaf::Whole, &mut disagrees)?,
                    "only some values of {path} in an array fit its schema; nest items and properties to say what is meant"
                );
                Ok(verdict.unwrap_or(true))
            })
        }))
    }

    fn pattern_properties(&self) -> Result<Check> {
        let schemas = self.entries(|name, spec| Ok((Pattern::new(name, b"")?, schema(spec, self.arena)?)))?;
        Ok(on_documents(move |document, arena| {
            try_all(document, |Field { name, value }| {
                try_all(&schemas, |(pattern, schema)| Ok(!pattern.is_match(name)? || schema(value, arena)?))
            })
        }))
    }

    fn additional_properties(&self) -> Result<Check> {
        let names_in = |keyword| self.siblings.get(keyword).as_document().into_iter().flatten().map(|field| field.name);
        let listed: HashSet<_> = names_in("properties").collect();
        let patterns = names_in("patternProperties").map(|name| Pattern::new(name, b"")).collect::<Result<Vec<_>>>()?;
        let schema = self.schema_or_flag()?;
        Ok(on_documents(move |document, arena| {
            try_all(document, |Field { name, value }| {
                Ok(listed.contains(name) || try_any(&patterns, |it| it.is_match(name))? || schema(value, arena)?)
            })
        }))
    }

    fn dependencies(&self) -> Result<Check> {
        let rules = self.entries(|name, spec| {
            Ok((Path::split(name), if spec.as_array().is_some() { required(spec) } else { schema(spec, self.arena) }?))
        })?;
        Ok(on_documents(move |document, arena| {
            try_all(&rules, |(path, rule)| Ok(!has(document, path)? || rule(document.into(), arena)?))
        }))
    }

    /// An encrypted value is binary data that keeps the code of its type after a format byte and a key's UUID.
    fn encrypted(&self) -> Result<Check> {
        let [types, ..] = named(self.value, ["bsonType?", "algorithm?", "keyId?"])?;
        let types = if types.is_missing() { None } else { Some(parse_types(types, Types::named)?) };
        Ok(check(move |value, _| {
            let Value::Binary(binary) = value else { return Ok(false) };
            let has_type = |types: Types| binary.data().get(17).is_some_and(|code| types.includes_code(*code));
            Ok(binary.subtype() == 6 && types.is_none_or(has_type))
        }))
    }

    fn remark(&self) -> Result<Check> {
        self.value.as_bytes().map(|_| always(true)).ok_or_else(|| self.value.expected("a string"))
    }

    fn flag(&self) -> Result<bool> {
        if let Value::Bool(flag) = self.value { Ok(flag) } else { Err(self.value.expected("true or false")) }
    }

    fn schema_or_flag(&self) -> Result<Check> {
        if let Value::Bool(flag) = self.value { Ok(always(flag)) } else { schema(self.value, self.arena) }
    }

    fn entries<T>(&self, compile: impl Fn(&'static [u8], Spec) -> Result<T>) -> Result<Vec<T>> {
        let entries = self.value.as_document().ok_or_else(|| self.value.expected("a document"))?;
        entries.iter().map(|Field { name, value }| compile(name, value).at(name)).collect()
    }
}

fn check(test: impl for<'a> Fn(Value<'a>, &'a Arena) -> Result<bool> + Send + Sync + 'static) -> Check {
    Box::new(test)
}

fn always(truth: bool) -> Check {
    check(move |_, _| Ok(truth))
}

fn on_arrays(test: impl for<'a> Fn(Array<'a>, &'a Arena) -> Result<bool> + Send + Sync + 'static) -> Check {
    check(move |value, arena| value.as_array().map_or(Ok(true), |items| test(items, arena)))
}

fn on_documents(test: impl for<'a> Fn(Document<'a>, &'a Arena) -> Result<bool> + Send + Sync + 'static) -> Check {
    check(move |value, arena| value.as_document().map_or(Ok(true), |document| test(document, arena)))
}

fn items_from(first: usize, schema: Check) -> Check {
    on_arrays(move |items, arena| try_all(items.iter().skip(first), |item| schema(item, arena)))
}

fn required(spec: Spec) -> Result<Check> {
    let paths = Vec::from_iter(names(spec)?.into_iter().map(Path::split));
    Ok(on_documents(move |document, _| try_all(&paths, |path| has(document, path))))
}

fn has(document: Document, path: &Path) -> Result<bool> {
    reach::any(&path.0, document.into(), Leaf::Whole, &mut |value| Ok(!value.is_missing()))
}

fn parse_types(spec: Spec, named: fn(&[u8]) -> Result<Types>) -> Result<Types> {
    let names = spec.as_bytes().map_or_else(|| names(spec), |name| Ok(vec![name]))?;
    names.into_iter().try_fold(Types::default(), |all, name| named(name).map(|it| all.union(it)))
}

fn json_type(name: &[u8]) -> Result<Types> {
    match name {
        b"object" | b"array" | b"string" | b"number" | b"null" => Types::named(name),
        b"boolean" => Types::named(b"bool"),
        b"integer" => bail!("MongoDB's JSON Schema has no integer type; use bsonType: [\"int\", \"long\"]"),
        _ => bail!("{:?} is not a JSON type; BSON's types go in bsonType", name.as_bstr()),
    }
}

fn list(spec: Spec, what: &str) -> Result<Array<'static>> {
    spec.as_array().filter(|items| !items.is_empty()).ok_or_else(|| spec.expected(&format!("an array of {what}")))
}

fn names(spec: Spec) -> Result<Vec<&'static [u8]>> {
    let names = list(spec, "names")?.iter().map(|name| name.as_bytes().ok_or_else(|| name.expected("a string")));
    let names = names.collect::<Result<Vec<_>>>()?;
    distinct(names.iter().copied()).map(|()| names)
}

fn distinct(mut names: impl Iterator<Item = &'static [u8]>) -> Result<()> {
    let mut seen = HashSet::new();
    names.find(|name| !seen.insert(*name)).map_or(Ok(()), |name| bail!("{:?} is given twice", name.as_bstr()))
}

fn characters(value: Value) -> Option<usize> {
    Some(value.as_bytes()?.iter().filter(|byte| **byte & 0xc0 != 0x80).count())
}

/// Exact, since a remainder of doubles would deny that 0.3 is a multiple of 0.1.
fn is_multiple(x: Decimal, divisor: Decimal) -> bool {
    let Some(((_, x, x_exponent), (_, divisor, exponent))) = x.parts().zip(divisor.parts()) else {
        return false;
    };
    match u32::try_from(x_exponent - exponent) {
        // A coefficient has fewer than 128 factors of 2 or 5, so more zeros change nothing.
        Ok(zeros) => (0..zeros.min(128)).fold(x % divisor, |rest, _| rest * 10 % divisor) == 0,
        Err(_) => {
            let scaled = 10u128.checked_pow(exponent.abs_diff(x_exponent)).and_then(|scale| scale.checked_mul(divisor));
            scaled.map_or(x, |scaled| x % scaled) == 0
        }
    }
}

/// The form in which documents that differ only in the order of their fields are equal.
fn with_sorted_fields<'a>(value: Value<'a>, arena: &'a Arena) -> Value<'a> {
    match value {
        Value::Array(items) => Value::array(items.iter().map(|item| with_sorted_fields(item, arena)), arena),
        Value::Document(document) => {
            let sorted = document.iter().map(|field| Field { value: with_sorted_fields(field.value, arena), ..field });
            let mut fields = ArenaVec::from_iter_in(sorted, arena);
            fields.sort_by_key(|field| field.name);
            fields.into()
        }
        _ => value,
    }
}

fn are_unique<'a>(items: Array<'a>, arena: &'a Arena) -> bool {
    let mut items = ArenaVec::from_iter_in(items.iter().map(|item| with_sorted_fields(item, arena)), arena);
    items.sort_unstable_by(|a, b| compare(*a, *b, Collation::BINARY));
    !items.windows(2).any(|pair| equal(pair[0], pair[1], Collation::BINARY))
}
