//! What shows of the way in which MongoDB fetches documents.
//!
//! When a stage keeps only the fields that it names, MongoDB fetches only the paths that the stages up to it read.
//! A field that is overwritten unread then has no old place to take, and comes last. A sort by a path into an array
//! does not see the scalars there.

use anyhow::Result;

use super::tree::{Action, Tree};
use super::{Reshape, Unwind};
use crate::exec::{Env, Stream};
use crate::plan::{Needs, Step};
use crate::stage::select::Match;
use crate::stage::sort::Sort;
use crate::stage::{Flow, Stage};
use crate::value::{Arena, ArenaVec, Document, Field, Path, Value};

/// The stages that give documents made only of what their expressions read.
const REPLACING: &[&str] = &["$group", "$replaceRoot", "$replaceWith"];

/// Takes what is not fetched along some paths out of each document.
struct Unfetched {
    paths: Vec<Path>,
    fetched: Needs,
}

/// Makes `steps` behave so, if they run on a collection. `reads` is what the expressions of each one read.
pub fn drop_unfetched(steps: &mut Vec<Step>, reads: Vec<Needs>) {
    let Some(end) = steps.iter().position(|step| inclusion(step).is_some() || step.is(REPLACING)) else { return };
    let (mut fetched, mut written) = (Needs::default(), Vec::<(usize, Path)>::new());
    for (at, mut reads) in reads.into_iter().enumerate().take(end + 1).filter(|(at, _)| !is_in_fetch(steps, *at)) {
        let Some(writes) = footprint(&steps[at], &mut reads) else { return };
        let is_stored = |path: &Path| !written.iter().any(|(_, earlier)| path.0.starts_with(&earlier.0));
        reads.paths().into_iter().filter(is_stored).for_each(|path| fetched.add(&path.0));
        written.extend(writes.into_iter().filter(|_| at < end).map(|path| (at, path)));
    }
    let has_all = |path: &Path| fetched.under(&path.0).is_some_and(Needs::is_whole);

    for at in 0..end {
        // A sort in the fetch comes after the cutting only if that keeps its keys, and no limit joins the sort.
        let mut next = steps[at + 1..]
            .iter()
            .take_while(|step| step.stage.flow() == Flow::OneToOne || step.is(&["$skip", "$limit"]));
        let (is_limited, is_later) = (next.any(|step| step.is(&["$limit"])), !is_in_fetch(steps, at));
        if let Some(Sort { key, .. }) = steps[at].stage.downcast_mut()
            && (is_later || !is_limited && key.parts.iter().all(|(path, _)| has_all(path)))
        {
            key.fetched = fetched.clone();
            written.iter().filter(|(writer, _)| *writer < at).for_each(|(_, path)| key.fetched.add(&path.0));
        }
    }

    let Some(tree) = inclusion(&steps[end]) else { return };
    // A scalar that is not fetched leaves no gap either, unless the projection is itself part of the fetch.
    let follows_fetch = !steps[..end].iter().all(|step| step.is(&["$match", "$skip", "$limit"]));
    let entered = tree.entered().filter(|_| follows_fetch && steps[end..].iter().any(Step::fills_gaps));
    let paths = written.iter().map(|(_, path)| path.clone()).chain(entered);
    let paths: Vec<_> = paths.filter(|path| tree.passes_on(path.0[0]) && !has_all(path)).collect();
    if !paths.is_empty() {
        let at = written.first().map_or(end, |(at, _)| *at);
        steps.insert(
            at,
            Step::implied("dropping stored fields that nothing reads", Box::new(Unfetched { paths, fetched })),
        );
    }
}

fn inclusion(step: &Step) -> Option<&Tree> {
    step.stage.downcast().map(|Reshape(tree)| tree).filter(|tree| tree.is_inclusion())
}

/// Whether MongoDB filters or sorts as part of the fetch, so that what the step reads need not be fetched.
fn is_in_fetch(steps: &[Step], at: usize) -> bool {
    let keys = steps[at].stage.downcast().map(|Sort { key, .. }| &key.parts);
    let is_overtaken = |step: &Step| {
        step.is(&["$lookup", "$unwind"])
            && keys.is_some_and(|keys| keys.iter().all(|(path, _)| step.stage.preserves(path)))
    };
    steps[..=at].iter().all(|step| step.is(&["$match", "$sort"]) || is_overtaken(step))
}

/// Adds the paths that `step` reads besides those of its expressions, and gives those that it writes. A stage of
/// another kind counts as reading everything.
fn footprint(step: &Step, reads: &mut Needs) -> Option<Vec<Path>> {
    let mut writes = Vec::new();
    if let Some(Reshape(tree)) = step.stage.downcast() {
        tree.walk(&[], &mut |path, action| match action {
            Action::Compute(_) => writes.push(Path(path.to_vec())),
            // What is computed inside a field depends on the arrays there.
            _ if matches!(action, Action::Keep) || action.computes() => reads.add(path),
            _ => {}
        });
    } else if let Some(Unwind { path, index, .. }) = step.stage.downcast() {
        reads.add(&path.0);
        writes.extend(index.clone());
    } else if step.is(&["$lookup", "$graphLookup"]) {
        let spec = step.written.first()?.value.as_document()?;
        let path = |name| spec.get(name).as_bytes().map(Path::split);
        path("localField").iter().for_each(|local| reads.add_indexed(&local.0));
        writes.extend(path("as"));
    } else if let Some(Match(filter)) = step.stage.downcast() {
        filter.paths()?.iter().for_each(|path| reads.add(&path.0));
    } else if let Some(Sort { key, .. }) = step.stage.downcast() {
        key.add_needs(reads);
    } else if !step.is(&["$skip", "$limit"]) && !step.is(REPLACING) {
        return None;
    }
    Some(writes)
}

/// `document` without what is not `fetched` on the way along `names`, if there is any such thing.
fn without<'a>(document: Document<'a>, names: &[&'a [u8]], fetched: &Needs, arena: &'a Arena) -> Option<Document<'a>> {
    let (name, rest) = names.split_first()?;
    match (fetched.under(&[name]), document.get(name)) {
        (Some(inner), _) if inner.is_whole() => None,
        (Some(inner), Value::Document(within)) => {
            Some(document.with(name, without(within, rest, inner, arena)?.into(), arena))
        }
        (_, Value::Missing) if document.iter_with_gaps().all(|field| field.name != *name) => None,
        (Some(_), Value::Array(_) | Value::Missing) => None,
        // Fetching paths within a field leaves out a scalar there.
        _ => {
            let others = document.iter_with_gaps().filter(|field: &Field| field.name != *name);
            Some(Document::new(ArenaVec::from_iter_in(others, arena).into_bump_slice()))
        }
    }
}

impl Stage for Unfetched {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        Ok(input.transform(env, |row, emit| {
            let drop = |document, path: &Path| without(document, &path.0, &self.fetched, row.arena).unwrap_or(document);
            emit(&row.with_document(self.paths.iter().fold(row.document, drop)))
        }))
    }

    fn flow(&self) -> Flow {
        Flow::OneToOne
    }

    /// The scanner steps over most of them, which leaves this stage nothing to copy.
    fn needs(&mut self, mut after: Needs) -> Needs {
        let names = self.paths.iter().map(|path| &path.0[..1]);
        names.filter(|name| self.fetched.under(name).is_none()).for_each(|name| after.remove(name));
        after
    }

    fn preserves(&self, path: &Path) -> bool {
        path.0.first().is_some_and(|first| self.paths.iter().all(|path| path.0[0] != *first))
    }
}
