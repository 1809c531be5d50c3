//! `$unionWith`.

use anyhow::Result;

use super::other_side;
use crate::exec::{Env, Stream};
use crate::lang::plan::{Compiler, Plan};
use crate::lang::stage::{Flow, Stage, Stages, one};
use crate::value::{Needs, Spec, Value, named};

struct UnionWith(Plan);

pub fn build(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    let [name, stages] = match spec {
        Value::String(_) => [spec, Value::Missing],
        _ => named(spec, ["coll?", "pipeline?"])?,
    };
    let collection = other_side(c, name, stages)?;
    one(UnionWith(c.plan(collection, if stages.is_nullish() { Value::array([], c.arena) } else { stages })?))
}

impl Stage for UnionWith {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        Ok(input.chain(self.0.run(env)?))
    }

    fn flow(&self) -> Flow {
        Flow::Ordered
    }

    fn needs(&mut self, after: Needs) -> Needs {
        self.0.optimize(after.clone());
        after
    }

    fn keeps_source(&self) -> bool {
        self.0.has_source()
    }

    fn bind_source(&mut self) {
        self.0.bind_source();
    }

    fn prepare(&mut self, env: Env<'static>) -> Result<()> {
        self.0.prepare(env)
    }

    fn explain(&self) -> Vec<String> {
        self.0.explain()
    }
}
