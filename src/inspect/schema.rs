//! `dumpq schema`: a row for every field path of a collection.

use std::sync::Mutex;

use anyhow::Result;
use bstr::ByteSlice;

use super::profile::{Kind, LONGEST_TEXT, Node, Profile};
use crate::base::lock;
use crate::exec::{Env, Sink, Stream};
use crate::lang::plan::Step;
use crate::lang::stage::Stage;
use crate::session::{Local, Session};
use crate::syntax::Statement;
use crate::value::{Arena, Array, Collation, Document, Row, Value, bson, compare};

pub fn run(session: &mut Session) -> Result<()> {
    // Only the stages of a view have a use for a collation.
    let is_view = session.catalog.main()?.is_view();
    let collation = if is_view { Value::Missing } else { crate::syntax::value(b"{locale: 'simple'}")? };
    let now = jiff::Timestamp::now().as_millisecond();
    let plan = session.plan(&Statement { stages: Array::EMPTY.into(), collation, now, ..Statement::default() })?;
    plan.pipeline.steps.push(Step::implied("", Box::<Profiler>::default()));
    session.run(plan, &mut Local::default(), false)
}

#[derive(Default)]
struct Profiler(Mutex<Profile>);

impl Stage for Profiler {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        input.drain(self, env)?;
        Ok(Stream::once(env, move |emit| {
            let (profile, arena, mut rows) = (lock(&self.0), Arena::new(), Vec::new());
            add_rows_below(&profile.root, b"", &arena, &mut rows);
            rows.into_iter().try_for_each(|row| emit(&Row::new(row, &arena, env.bindings)))
        }))
    }
}

impl Sink for Profiler {
    type Part = Profile;

    fn start(&self) -> Profile {
        Profile::default()
    }

    fn push(&self, part: &mut Profile, row: &Row, position: u64) -> Result<bool> {
        part.add(row.document, position).map(|()| false)
    }

    fn commit(&self, part: Profile) -> Result<()> {
        lock(&self.0).merge(part)
    }
}

fn add_rows_below<'a>(parent: &'a Node, path: &[u8], arena: &'a Arena, rows: &mut Vec<Document<'a>>) {
    let dot: &[u8] = if path.is_empty() { b"" } else { b"." };
    let mut add = |node: &'a Node, path: &[u8], among: Option<u64>| {
        rows.push(row(node, path, among, arena));
        add_rows_below(node, path, arena, rows);
    };
    let documents = parent.kinds.iter().find(|kind| kind.code == bson::DOCUMENT).map(|kind| kind.count);
    let mut fields: Vec<_> = parent.fields.iter().collect();
    fields.sort_by_key(|(_, node)| node.kinds.iter().map(|kind| kind.first).min());
    for (name, node) in fields {
        add(node, &[path, dot, name].concat(), documents);
    }
    if let Some(any) = &parent.any {
        add(any, &[path, dot, b"*"].concat(), None);
    }
    if let Some(items) = &parent.items {
        add(items, &[path, b"[]"].concat(), None);
    }
}

/// `among` is the number of documents that could have had this field.
fn row<'a>(node: &'a Node, path: &[u8], among: Option<u64>, arena: &'a Arena) -> Document<'a> {
    let mut kinds: Vec<_> = node.kinds.iter().collect();
    kinds.sort_by_key(|kind| (std::cmp::Reverse(kind.count), kind.code));
    let count: u64 = kinds.iter().map(|kind| kind.count).sum();
    let name = |kind: &Kind| bson::TYPES.iter().find(|known| known.0 == kind.code).map_or("", |known| known.1);
    let types = kinds.iter().map(|kind| match kinds.len() {
        1 => name(kind).to_owned(),
        _ => format!("{} {}", name(kind), kind.count),
    });
    // Rounded down, so that only a field that is always there has 100.
    let percent = among.map(|among| Value::Double((count as f64 * 1000.0 / among as f64).floor() / 10.0));
    // The range is that of the commonest type that has one. Numbers count as one type.
    let ranges = || kinds.iter().filter_map(|kind| kind.range.as_ref()).map(|(min, max)| (min.get(), max.get()));
    let alike = || ranges().filter(|(min, _)| ranges().next().is_some_and(|(first, _)| first.rank() == min.rank()));
    let order = |a: &Value, b: &Value| compare(*a, *b, Collation::BINARY);
    let example = kinds.iter().map(|kind| kind.example.get()).find(|example| !example.is_nullish());
    let shown = |value: Option<Value<'a>>| match value.unwrap_or_default() {
        Value::String(text) if text.len() > LONGEST_TEXT => {
            let whole = text.char_indices().take_while(|(_, end, _)| *end <= LONGEST_TEXT).map(|(_, _, c)| c);
            Value::string(whole.chain(['…']).collect::<String>(), arena)
        }
        value => value,
    };
    let fields = [
        ("path", Value::string(path, arena)),
        ("types", Value::string(types.collect::<Vec<_>>().join(", "), arena)),
        ("count", Value::integer(count as i64)),
        ("percent", percent.unwrap_or_default()),
        ("min", shown(alike().map(|range| range.0).min_by(order))),
        ("max", shown(alike().map(|range| range.1).max_by(order))),
        ("example", shown(example)),
    ];
    Document::of(fields, arena)
}
