//! `$group` and the stages made of it.
//!
//! Each task condenses its rows in a small table, and sends the states, and the rows that did not fit, to partitions
//! by the hash of their key. Each partition folds what it gets in input order, independently of the others. Groups
//! come out in the order in which they were first seen.

mod condense;
mod ends;
mod groups;
mod key;
mod partition;
mod table;

use anyhow::{Result, anyhow, ensure};
use bstr::ByteSlice;

pub use condense::Partitions;
pub use groups::Groups;

use super::sort::Sort;
use super::{Distribution, Flow, Order, Stage, StageEntry, Stages, one};
use crate::base::bytes::intern;
use crate::base::error::Mark;
use crate::exec::{Env, Stream};
use crate::lang::accumulate::Accumulation;
use crate::lang::expr::Expr;
use crate::lang::plan::Compiler;
use crate::value::{Collation, Document, Field, Needs, Path, SortKey, Spec, Value};

pub const STAGES: &[StageEntry] = &[
    StageEntry::new(
        "$group",
        "Gives one document per value of _id, with accumulated fields.",
        (
            r#"{$group: {_id: "$language", avgPages: {$avg: "$pages"}}}"#,
            r#"[{_id: "English", avgPages: 653.0}, {_id: "Russian", avgPages: 1440.0}]"#,
        ),
        |c, spec| one(group(c, spec)?),
    ),
    StageEntry::new("$count", "Gives the number of documents.", (r#"{$count: "books"}"#, "[{books: 3}]"), count),
    StageEntry::new(
        "$sortByCount",
        "Counts the documents per value, most frequent first.",
        (r#"{$sortByCount: "$language"}"#, r#"[{_id: "English", count: 2}, {_id: "Russian", count: 1}]"#),
        sort_by_count,
    ),
];

pub struct Group {
    id: Expr,
    fields: Vec<(&'static [u8], Accumulation)>,
    collation: Collation,
    /// None for `$count`.
    id_name: Option<&'static [u8]>,
    /// What later stages need of the order in which the groups were first seen.
    pub order: Order,
    /// Its accumulators see each row's position and `_id`, for [`Self::take_over`].
    replaces_sort: bool,
}

impl Group {
    pub fn new(id: Expr, fields: Vec<(&'static [u8], Accumulation)>, collation: Collation) -> Self {
        Self { id, fields, collation, id_name: Some(intern(b"_id")), order: Order::AsGiven, replaces_sort: false }
    }

    /// Whether its result depends on nothing but the number of documents.
    fn only_counts(&self) -> bool {
        self.id.constant().is_some() && self.fields.iter().all(|(_, field)| field.input.constant().is_some())
    }
}

impl Compiler {
    /// Compiles fields such as `total: {$sum: "$price"}`.
    pub fn accumulated_fields(
        &mut self,
        fields: impl Iterator<Item = Field<'static>>,
    ) -> Result<Vec<(&'static [u8], Accumulation)>> {
        let mut compiled = Vec::new();
        for Field { name, value } in fields {
            check_name(name).at(name)?;
            if compiled.iter().any(|(other, _)| *other == name) {
                return Err(anyhow!("the field {:?} is given twice", name.as_bstr())).at(name);
            }
            compiled.push((intern(name), self.accumulation(value).at(name)?));
        }
        Ok(compiled)
    }
}

fn check_name(name: &[u8]) -> Result<()> {
    let is_plain = !name.starts_with(b"$") && !name.contains(&b'.') && !name.contains(&0);
    ensure!(is_plain, "{:?} cannot name a result: it starts with $, or holds a dot or a zero byte", name.as_bstr());
    Ok(())
}

fn group(c: &mut Compiler, spec: Spec) -> Result<Group> {
    let fields = spec.as_document().ok_or_else(|| spec.expected("a document of _id and accumulated fields"))?;
    let ids = fields.iter().filter(|field| field.name == b"_id").count();
    ensure!(ids == 1, "it needs one _id to group by; with _id: null, all documents are one group");
    let id = fields.get("_id");
    let is_flag = |field: &Field| field.value.is_number() || matches!(field.value, Value::Bool(_));
    let mut parts = id.as_document().into_iter().flatten().take_while(|field| !field.name.starts_with(b"$"));
    if let Some(Field { name, .. }) = parts.find(is_flag) {
        return Err(anyhow!("to group by this field, write \"${}\" as its value", name.as_bstr())).at(name);
    }
    let id = c.expr(id)?;
    Ok(Group::new(id, c.accumulated_fields(fields.iter().filter(|field| field.name != b"_id"))?, c.collation))
}

fn counting(c: &mut Compiler, id: Expr, name: &'static [u8]) -> Result<Group> {
    let sum = c.accumulation(Value::document([("$sum", Value::Int(1))], c.arena))?;
    Ok(Group::new(id, vec![(intern(name), sum)], c.collation))
}

fn count(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    let name = spec.as_bytes().filter(|name| !name.is_empty() && *name != b"_id");
    let name = name.ok_or_else(|| spec.expected("a name for the count, other than _id"))?;
    check_name(name)?;
    one(Group { id_name: None, ..counting(c, Expr::Constant(Value::Null), name)? })
}

fn sort_by_count(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    let start = spec.as_bytes().or_else(|| Some(spec.as_document()?.iter().next()?.name));
    if !start.is_some_and(|start| start.starts_with(b"$")) {
        return Err(spec.expected("a \"$field\" or an operator expression"));
    }
    let id = c.expr(spec)?;
    let key = c.sort_key(Document::of([("count", Value::Int(-1))], c.arena).into())?;
    Ok(vec![Box::new(counting(c, id, b"count")?), Box::new(Sort::new(key))])
}

impl Stage for Group {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        let groups = Groups::new(self, env);
        self.condense(input, env, &groups)?;
        groups.into_stream()
    }

    fn flow(&self) -> Flow {
        Flow::Condensing
    }

    fn distribution(&self) -> Distribution<'_> {
        Distribution::Groups(self)
    }

    fn replace_sort(&mut self, key: &SortKey, sort: &'static str) -> Option<Stages> {
        self.takes_only_ends().then(|| if self.only_counts() { Vec::new() } else { self.take_over(key, sort) })
    }

    fn needs_order(&mut self, after: Order) -> Order {
        self.order = after;
        if self.only_counts() { Order::Unneeded } else { Order::AsGiven }
    }

    fn explain(&self) -> Vec<String> {
        Vec::from_iter(self.replaces_sort.then(|| "keeps the ends of each group, and sorts only the groups".to_owned()))
    }

    fn needs(&mut self, after: Needs) -> Needs {
        self.fields.retain(|(name, field)| after.under(&[name]).is_some() || field.can_fail());
        let mut needs = Needs::default();
        self.id.add_needs(&mut needs);
        for (name, field) in &self.fields {
            match (&field.input, after.under(&[name])) {
                (Expr::Field(Path(path)), Some(inner)) if field.hands_input_on() => {
                    needs.add_under(path, inner.clone())
                }
                (input, _) => input.add_needs(&mut needs),
            }
        }
        needs
    }
}
