//! Refusing documents that grow by sharing from stage to stage, as under a repeated `{$set: {a: "$$ROOT"}}`.
//!
//! A shared part takes no memory until it is written out, so long pipelines measure their documents now and then.

use anyhow::Result;

use super::Step;
use crate::exec::{Env, Stream};
use crate::lang::stage::{Flow, Stage};
use crate::value::{Meter, Needs, Path, Spec};

/// How many times over a document may have been repeated before it is measured.
const UNMEASURED: usize = 1 << 14;

pub fn measure(steps: &mut Vec<Step>) {
    let mut most = 1usize;
    for step in std::mem::take(steps) {
        // Each reference to a field or variable may add a copy of the whole document.
        let copies = 1 + step.written.iter().map(|stage| references(stage.value)).sum::<usize>();
        most = most.saturating_mul(copies);
        let label = step.label;
        let is_due = most > UNMEASURED && step.stage.flow() == Flow::OneToOne;
        steps.push(step);
        if is_due {
            steps.push(Step::implied(label, Box::new(Measure)));
            most = 1;
        }
    }
}

fn references(spec: Spec) -> usize {
    let inner = spec.as_array().into_iter().flatten().chain(spec.as_document().into_iter().flatten().map(Spec::from));
    usize::from(spec.as_bytes().is_some_and(|text| text.starts_with(b"$"))) + inner.map(references).sum::<usize>()
}

struct Measure;

impl Stage for Measure {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        Ok(input.transform(env, |row, emit| Meter::default().add(row.document.into()).and_then(|()| emit(row))))
    }

    fn flow(&self) -> Flow {
        Flow::OneToOne
    }

    fn needs(&mut self, after: Needs) -> Needs {
        after
    }

    fn preserves(&self, _: &Path) -> bool {
        true
    }
}
