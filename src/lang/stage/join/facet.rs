//! `$facet`. The input is read once, and what the pipelines need of it is kept in a spool.

use anyhow::{Result, ensure};
use bstr::ByteSlice;

use super::MOST_JOINED;
use crate::exec::{Env, Spool, Stream};
use crate::lang::plan::{Compiler, Pipeline};
use crate::lang::stage::{Stage, Stages, one};
use crate::value::{Arena, ArenaVec, Document, Field, Meter, Needs, Path, Row, Spec, Value, bson};

struct Facet(Vec<(&'static [u8], Pipeline)>);

pub fn build(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    ensure!(!c.site.is_in_facet, "it cannot stand inside another $facet");
    let facets = spec.as_document().filter(|facets| !facets.is_empty());
    let collection = c.site.collection.clone();
    let compile = |Field { name, value }| {
        ensure!(Path::parse(name)?.0.len() == 1, "the name {:?} cannot hold a dot", name.as_bstr());
        c.site.is_in_facet = true;
        let pipeline = c.pipeline(value, collection.as_ref());
        c.site.is_in_facet = false;
        Ok((name, pipeline?))
    };
    let facets = facets.ok_or_else(|| spec.expected("a document of pipelines"))?;
    one(Facet(facets.iter().map(compile).collect::<Result<_>>()?))
}

impl Stage for Facet {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        let (input, bindings) = Spool::with_bindings(input, env)?;
        let run =
            |(_, pipeline): &(_, Pipeline)| Spool::of_documents(pipeline.run(input.replay(&bindings, env), env)?, env);
        let results = self.0.iter().map(run).collect::<Result<Vec<_>>>()?;
        Ok(Stream::once(env, move |emit| {
            let (arena, mut gathered, mut document) = (Arena::new(), Meter::up_to(MOST_JOINED), Document::EMPTY);
            for ((name, _), result) in self.0.iter().zip(results) {
                let mut items = ArenaVec::new_in(&arena);
                for at in 0..result.block_count() {
                    for item in bson::documents(arena.alloc_slice_copy(&result.block(at)?)) {
                        items.push(gathered.count(item)?);
                    }
                }
                document = document.with(name, Value::from(items), &arena);
            }
            emit(&Row::new(document, &arena, env.bindings))
        }))
    }

    fn needs(&mut self, after: Needs) -> Needs {
        let mut needs = Needs::default();
        for (name, pipeline) in &mut self.0 {
            needs.merge(pipeline.needs(after.under(&[name]).cloned().unwrap_or_default()));
        }
        needs
    }

    fn bind_source(&mut self) {
        self.0.iter_mut().for_each(|(_, pipeline)| pipeline.bind_source());
    }

    fn prepare(&mut self, env: Env<'static>) -> Result<()> {
        self.0.iter_mut().try_for_each(|(_, pipeline)| pipeline.prepare(env))
    }

    fn explain(&self) -> Vec<String> {
        let lines = self.0.iter().flat_map(|(name, pipeline)| {
            let stages = pipeline.explain().into_iter().map(|line| format!("    {line}"));
            [format!("{}:", name.as_bstr())].into_iter().chain(stages)
        });
        lines.collect()
    }
}
