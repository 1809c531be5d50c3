//! A plan in words.

use super::{Pipeline, Plan, Step};
use crate::exec::Env;
use crate::index::Selection;
use crate::input::{Collection, Lot};
use crate::lang::stage::Flow;
use crate::scan;

/// How much of a stage's text is shown.
const WIDTH: usize = 100;

impl Plan {
    /// A line each.
    pub fn explain(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(collection) = &self.collection {
            let paths: Vec<_> = self.reading.needs.paths().iter().map(ToString::to_string).collect();
            let what = match &paths[..] {
                _ if self.reading.needs.is_whole() => "whole documents".to_owned(),
                [] => "no fields".to_owned(),
                _ => format!("only {}", paths.join(", ")),
            };
            let name = Some(collection.name()).filter(|name| !name.is_empty()).unwrap_or("the input");
            lines.push(format!("read {name} in parallel, decoding {what}"));
        }
        if let Some((filter, _)) = &self.early_filter {
            lines.push(format!("$match {}", shorten(filter.explain())));
            lines.push("    is decided while reading".to_owned());
        }
        if self.reading.top.is_some() {
            lines.push("decode no more of a document once its sort key rules it out".to_owned());
        }
        lines.extend(self.pipeline.explain());
        lines
    }

    /// A line for each index that the input would be read by.
    pub fn explain_indexes(&self, env: Env) -> Vec<String> {
        let (homes, sieve) =
            (self.collection.iter().flat_map(Collection::lots).filter_map(Lot::home), self.reading.sieve());
        let line = |selection: Selection| {
            let (path, total) = (selection.index.display(), selection.total);
            format!(
                "    by the index {path}, skipping {} of {total} blocks",
                total - self.reading.blocks_read(&selection)
            )
        };
        homes.filter_map(|home| scan::select(&home, &sieve, &self.reading, env)).map(line).collect()
    }
}

impl Pipeline {
    pub fn explain(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let mut previous = "";
        for step in &self.steps {
            // The steps of one written stage share its title.
            let shares_title =
                std::mem::replace(&mut previous, step.label) == step.label && step.stage.filter().is_none();
            lines.extend(step.explain().into_iter().skip(shares_title.into()));
        }
        lines
    }
}

impl Step {
    fn explain(&self) -> Vec<String> {
        let written = self
            .written
            .iter()
            .map(|stage| format!("{} {}", String::from_utf8_lossy(stage.name), shorten(stage.value.to_string())));
        let title = match self.stage.filter() {
            Some(filter) => format!("$match {}", shorten(filter.explain())),
            None if self.written.is_empty() => self.label.to_owned(),
            None => written.collect::<Vec<_>>().join(" with "),
        };
        let flow = match self.stage.flow() {
            Flow::Blocking => Some("waits for all its input"),
            Flow::Condensing => Some("works on each part of the input in parallel, then merges the parts"),
            _ => None,
        };
        let notes = flow.map(str::to_owned).into_iter().chain(self.stage.explain());
        std::iter::once(title).chain(notes.map(|note| format!("    {note}"))).collect()
    }
}

fn shorten(mut text: String) -> String {
    if let Some((end, _)) = text.char_indices().nth(WIDTH) {
        text.replace_range(end.., "…");
    }
    text
}
