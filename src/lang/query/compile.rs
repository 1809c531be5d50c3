//! From a parsed query to [`Node`]s.

use anyhow::{Result, anyhow, ensure};
use bstr::ByteSlice;

use super::geo::near;
use super::{Conjunct, Filter, Node, OPERATORS, compare, element};
use crate::base::error::{Mark, blame_operator};
use crate::lang::plan::Compiler;
use crate::lang::table::Entry;
use crate::value::{Document, Field, MAX_DEPTH, Path, Spec, Value};

pub type Operator = Entry<Build>;

/// Where an operator stands, and the function that compiles it there.
pub enum Build {
    /// Under a field, as in `{pages: {$gt: 1}}`.
    Field(fn(&mut Compiler, &Operand) -> Result<Node>),
    /// In the place of a field, as `$or` does.
    Clause(fn(&mut Compiler, &Operand) -> Result<Node>),
    /// As a clause, but never inside `$elemMatch`, since it is about the whole document.
    Root(fn(&mut Compiler, Spec) -> Result<Node>),
}

/// One use of an operator.
pub struct Operand<'p> {
    pub value: Spec,
    /// The field that it tests. It is empty for a clause, and for an item under `$elemMatch`.
    pub path: &'p Path,
    /// The document that holds the operator.
    pub siblings: Document<'static>,
    /// Whether it is inside `$elemMatch`.
    pub nested: bool,
}

/// The fields of a DBRef, which are data although they start with `$`.
const REFERENCE: [&[u8]; 3] = [b"$ref", b"$id", b"$db"];

impl Compiler {
    pub fn filter(&mut self, spec: Spec) -> Result<Filter> {
        let mut conjuncts = Vec::new();
        self.add_conjuncts(spec, &mut conjuncts)?;
        conjuncts.retain(|conjunct| !conjunct.node.is_constant(true));
        conjuncts.sort_by_key(|conjunct| (!conjunct.node.is_constant(false), conjunct.node.is_costly()));
        Ok(Filter(conjuncts.leak().iter().collect()))
    }

    fn add_conjuncts(&mut self, spec: Spec, conjuncts: &mut Vec<Conjunct>) -> Result<()> {
        let query = as_query(spec)?;
        for field in query {
            match self.parts(field) {
                Some(parts) => parts.into_iter().try_for_each(|part| self.add_conjuncts(part, conjuncts))?,
                None => {
                    let source = Value::document([(field.name, field.value)], self.arena);
                    let node = self.clause(field, query, false)?;
                    conjuncts.push(Conjunct { node, source });
                }
            }
        }
        Ok(())
    }

    /// The queries that a well-formed `$and` joins, also under `$expr`.
    fn parts(&self, Field { name, value }: Field<'static>) -> Option<Vec<Spec>> {
        let parts: Vec<_> = match (name, value) {
            (b"$and", Value::Array(parts)) if parts.iter().all(|part| part.as_document().is_some()) => {
                parts.iter().collect()
            }
            (b"$expr", Value::Document(call)) if call.len() == 1 => {
                call.get("$and").as_array()?.iter().map(|part| Value::document([(name, part)], self.arena)).collect()
            }
            _ => return None,
        };
        (!parts.is_empty()).then_some(parts)
    }

    /// A whole query as one node.
    pub(super) fn query(&mut self, spec: Spec, nested: bool) -> Result<Node> {
        let query = as_query(spec)?;
        query.iter().map(|field| self.clause(field, query, nested)).collect::<Result<_>>().map(Node::all)
    }

    fn clause(&mut self, field: Field<'static>, siblings: Document<'static>, nested: bool) -> Result<Node> {
        let Field { name, value } = field;
        if REFERENCE.contains(&name) {
            return compare::equal_to(&Path::split(name), value, self.collation).at(name);
        }
        if !name.starts_with(b"$") {
            return self.field_clause(&Path::split(name), value, nested).at(name);
        }
        let Entry { about, build } = OPERATORS.find(name)?;
        let built = match build {
            Build::Clause(build) => build(self, &Operand { value, path: &Path::default(), siblings, nested }),
            Build::Root(build) if !nested => build(self, value),
            Build::Root(_) => Err(anyhow!("it is about the whole document, so it cannot stand inside $elemMatch")),
            Build::Field(_) if name == b"$not" => Err(anyhow!("it stands under a field; $nor negates a whole query")),
            Build::Field(_) => Err(anyhow!("it stands under a field, as in {}", about.example)),
        };
        if matches!(&built, Ok(Node::Expr(expr)) if expr.is_volatile()) {
            self.note_volatile();
        }
        built.map_err(|error| blame_operator(error, about.name)).at(name)
    }

    fn field_clause(&mut self, path: &Path, value: Spec, nested: bool) -> Result<Node> {
        ensure!(path.0.len() <= MAX_DEPTH / 2, "a field path is limited to {} names", MAX_DEPTH / 2);
        match as_operators(value) {
            Some(operators) => self.operators(path, operators, nested),
            None => self.literal(path, value),
        }
    }

    /// A value written without an operator: a pattern to match, or anything else to equal.
    pub(super) fn literal(&self, path: &Path, value: Spec) -> Result<Node> {
        match value {
            Value::Regex(regex) => element::pattern(path, regex),
            _ => compare::equal_to(path, value, self.collation),
        }
    }

    /// The operators under one field, which must all hold.
    pub(super) fn operators(&mut self, path: &Path, siblings: Document<'static>, nested: bool) -> Result<Node> {
        let compile = |Field { name, value }| {
            if near::OPERATORS.contains(&name) {
                let error = anyhow!("{} sorts, so it works only at the top of a find; use $geoNear", name.as_bstr());
                return Err(error).at(name);
            }
            let Entry { about, build } = OPERATORS.find(name)?;
            let built = match build {
                Build::Field(build) => build(self, &Operand { value, path, siblings, nested }),
                _ => Err(anyhow!("it stands in the place of a field, as in {}", about.example)),
            };
            built.map_err(|error| blame_operator(error, about.name)).at(name)
        };
        siblings.iter().map(compile).collect::<Result<_>>().map(Node::all)
    }
}

fn as_query(spec: Spec) -> Result<Document<'static>> {
    spec.as_document().ok_or_else(|| spec.expected("a query document"))
}

/// A document that starts with an operator and is no DBRef.
pub(super) fn as_operators(value: Spec) -> Option<Document<'static>> {
    let document = value.as_document()?;
    let is_reference = !document.get("$ref").is_missing() && !document.get("$id").is_missing();
    (document.iter().next()?.name.starts_with(b"$") && !is_reference).then_some(document)
}

/// A document of operators that test one value, as opposed to a query on its fields.
pub(super) fn as_value_tests(value: Spec) -> Option<Document<'static>> {
    let operators = as_operators(value).filter(|it| it.iter().all(|field| !REFERENCE.contains(&field.name)))?;
    match OPERATORS.get(operators.iter().next()?.name) {
        Some(Entry { build: Build::Clause(_) | Build::Root(_), .. }) => None,
        _ => Some(operators),
    }
}
