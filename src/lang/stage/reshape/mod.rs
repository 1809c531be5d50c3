//! Stages that change the shape of each document.

mod find;
mod parse;
mod redact;
mod tree;
mod unwind;

use anyhow::Result;

pub use tree::set_path;
pub use unwind::Unwind;

use super::{Changes, Flow, Stage, StageEntry, Stages, one};
use crate::exec::{Env, Stream};
use crate::lang::expr::Expr;
use crate::lang::plan::Compiler;
use crate::value::{Needs, Path, Spec, Value, named};
use tree::Tree;

pub const STAGES: &[StageEntry] = &[
    StageEntry::new(
        "$project",
        "Keeps or computes the given fields, or drops them.",
        (
            r#"{$limit: 1}, {$project: {title: 1, length: "$pages"}}"#,
            r#"[{_id: 1, title: "The Great Gatsby", length: 218}]"#,
        ),
        |c, spec| one(Reshape(parse::project(c, spec)?.with_gaps(&c.site))),
    ),
    StageEntry::new(
        "$addFields",
        "Computes the given fields and keeps the others.",
        (
            r#"{$limit: 1}, {$project: {pages: 1}}, {$addFields: {long: {$gt: ["$pages", 1000]}}}"#,
            "[{_id: 1, pages: 218, long: false}]",
        ),
        |c, spec| one(Reshape(parse::add_fields(c, spec)?.with_gaps(&c.site))),
    ),
    StageEntry::new(
        "$set",
        "Another name for $addFields.",
        (r#"{$limit: 1}, {$project: {_id: 1}}, {$set: {"loan.days": 14}}"#, "[{_id: 1, loan: {days: 14}}]"),
        |c, spec| one(Reshape(parse::add_fields(c, spec)?.with_gaps(&c.site))),
    ),
    StageEntry::new(
        "$unset",
        "Drops the given fields.",
        (r#"{$limit: 1}, {$unset: ["title", "language", "subjects", "shelf"]}"#, "[{_id: 1, pages: 218}]"),
        |c, spec| one(Reshape(parse::unset(spec)?.with_gaps(&c.site))),
    ),
    StageEntry::new(
        "$replaceRoot",
        "Replaces each document with the value of newRoot.",
        (r#"{$limit: 1}, {$replaceRoot: {newRoot: {n: "$pages"}}}"#, "[{n: 218}]"),
        |c, spec| replace(c, named(spec, ["newRoot"])?[0]),
    ),
    StageEntry::new(
        "$replaceWith",
        "Replaces each document with the value of an expression.",
        (r#"{$limit: 1}, {$replaceWith: {n: "$pages"}}"#, "[{n: 218}]"),
        replace,
    ),
    StageEntry::new(
        "$unwind",
        "Gives a copy of the document for each item of an array.",
        (
            r#"{$limit: 1}, {$unwind: "$subjects"}, {$project: {subjects: 1}}"#,
            r#"[{_id: 1, subjects: "Jazz Age"}, {_id: 1, subjects: "Wealth"}]"#,
        ),
        unwind::build,
    ),
    StageEntry::new(
        "$redact",
        "Decides at each level of a document whether to keep it, prune it or look inside.",
        (r#"{$redact: {$cond: ["$sequelTo", "$$PRUNE", "$$KEEP"]}}, {$project: {_id: 1}}"#, "[{_id: 1}]"),
        redact::build,
    ),
    StageEntry::new("find projection", "Shapes the results of a find statement.", ("", ""), find::build),
];

/// `$project`, `$addFields` and `$unset`.
struct Reshape(Tree);

impl Stage for Reshape {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        Ok(input.filter_map(env, |row| self.0.apply(row.document, row).map(Some)))
    }

    fn flow(&self) -> Flow {
        Flow::OneToOne
    }

    fn needs(&mut self, after: Needs) -> Needs {
        let mut read = Needs::default();
        let mut passed = self.0.narrow(&after, &mut read);
        passed.merge(read);
        passed
    }

    fn changes(&self) -> Changes {
        if self.0.only_drops() { Changes::DropsFields } else { Changes::Anything }
    }

    fn preserves(&self, path: &Path) -> bool {
        self.0.preserves(&path.0)
    }
}

pub struct Replace(pub Expr);

fn replace(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    one(Replace(c.expr(spec)?))
}

impl Stage for Replace {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        Ok(input.filter_map(env, |row| match self.0.eval(row)? {
            Value::Document(document) => Ok(Some(document)),
            other => Err(other.expected("a document as the new root")),
        }))
    }

    fn flow(&self) -> Flow {
        Flow::OneToOne
    }

    fn needs(&mut self, after: Needs) -> Needs {
        let mut needs = Needs::default();
        self.0.add_needs_for(&after, &mut needs);
        needs
    }
}
