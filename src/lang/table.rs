//! Every stage and operator is one row of a table, which feeds the compiler, `dumpq ops`, the reference,
//! "did you mean" and a test that runs the example.

use anyhow::{Result, anyhow};
use bstr::ByteSlice;

use crate::base::error::{Mark, suggestion};

/// What users read about a stage or operator.
#[derive(Clone, Copy)]
pub struct About {
    pub name: &'static str,
    /// One sentence.
    pub summary: &'static str,
    /// In shell syntax. [`Kind`] says what it is an example of.
    pub example: &'static str,
    /// What the example gives, in shell syntax.
    pub result: &'static str,
}

/// One row: the text, and the function `B` that compiles a use.
pub struct Entry<B> {
    pub about: About,
    pub build: B,
}

impl<B> Entry<B> {
    pub const fn new(name: &'static str, summary: &'static str, (example, result): Example, build: B) -> Self {
        Self { about: About { name, summary, example, result }, build }
    }
}

type Example = (&'static str, &'static str);

/// The rows of one kind, under the titles of their families.
pub struct Table<B: 'static> {
    pub kind: Kind,
    pub families: &'static [(&'static str, &'static [Entry<B>])],
}

/// Where a name may stand, and so how its example is run. "The sample" is [`SAMPLE`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The example is one or more stages run on the sample, and the result is the array of documents.
    Stage,
    /// The example is a filter, and the result is the array of the `_id`s that pass in the sample.
    Query,
    /// The example is an expression on the sample's first document, and the result is its value.
    Expression,
    /// The example is an accumulator, and the result is its value over the whole sample.
    Accumulator,
    /// The example is an output of `$setWindowFields` sorted by `_id`, and the result is the array of its values.
    Window,
}

/// The collection `books`, on which the examples run.
pub const SAMPLE: &str = r#"{"_id":1,"title":"The Great Gatsby","language":"English","pages":218,"subjects":["Jazz Age","Wealth"],"shelf":[0,0]}
{"_id":2,"title":"War and Peace","language":"Russian","pages":1440,"subjects":["War","Wealth"],"shelf":[3,4],"sequelTo":1}
{"_id":3,"title":"Atlas Shrugged","language":"English","pages":1088,"subjects":[],"shelf":[6,8],"sequelTo":2}
"#;

impl Kind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Stage => "stage",
            Self::Query => "query operator",
            Self::Expression => "expression operator",
            Self::Accumulator => "accumulator",
            Self::Window => "window operator",
        }
    }
}

impl<B> Table<B> {
    pub fn entries(&self) -> impl Iterator<Item = &'static Entry<B>> + use<B> {
        self.families.iter().flat_map(|(_, entries)| entries.iter())
    }

    pub fn get(&self, name: &[u8]) -> Option<&'static Entry<B>> {
        self.entries().find(|entry| entry.about.name.as_bytes() == name)
    }

    /// The row for `name`, or an error that says why there is none.
    pub fn find(&self, name: &[u8]) -> Result<&'static Entry<B>> {
        self.get(name).ok_or_else(|| self.unknown(name)).at(name)
    }

    fn unknown(&self, name: &[u8]) -> anyhow::Error {
        if let Some(reason) = crate::lang::plan::server_only::reason(name) {
            return anyhow!("{} {reason}", name.as_bstr());
        }
        let hint = match all().find(|(_, _, about)| about.name.as_bytes() == name) {
            Some((kind, ..)) => format!("; that name belongs among the {}s", kind.noun()),
            None => suggestion(name, self.entries().map(|entry| entry.about.name)),
        };
        anyhow!("unknown {} {}{hint}", self.kind.noun(), name.as_bstr())
    }

    fn listing(&self) -> impl Iterator<Item = (Kind, &'static str, About)> + use<B> {
        let kind = self.kind;
        self.families.iter().flat_map(move |(family, rows)| rows.iter().map(move |row| (kind, *family, row.about)))
    }
}

/// Every row that users can name, with its kind and family. A name without `$` is one that statements lower to.
pub fn all() -> impl Iterator<Item = (Kind, &'static str, About)> {
    (crate::lang::stage::STAGES.listing())
        .chain(crate::lang::query::OPERATORS.listing())
        .chain(crate::lang::expr::OPERATORS.listing())
        .chain(crate::lang::accumulate::ACCUMULATORS.listing())
        .chain(crate::lang::stage::window::OPERATORS.listing())
        .filter(|(_, _, about)| about.name.starts_with('$'))
}
