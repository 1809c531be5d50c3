//! `$sample`: the top documents by a random key.

use anyhow::Result;

use super::top;
use crate::exec::{Env, Stream};
use crate::lang::plan::Compiler;
use crate::lang::stage::{Stage, Stages, one};
use crate::value::{Document, Needs, Packing, Spec, named};

struct Sample(u64, Packing);

pub fn build(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    let [size] = named(spec, ["size"])?;
    let count = size.as_f64().filter(|size| *size >= 1.0).ok_or_else(|| size.expected("a size of 1 or more"))?;
    c.note_volatile();
    c.has_sampled = true;

    one(Sample(count as u64, Packing::default()))
}

impl Stage for Sample {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        let key = |_: Document, key: &mut Vec<u8>| {
            key.extend_from_slice(&fastrand::u64(..).to_le_bytes());
            Ok(())
        };
        Ok(top::sort(input, key, &self.1, self.0, env)?.unpack(&self.1, env).slice(0, Some(self.0), env))
    }

    fn needs(&mut self, after: Needs) -> Needs {
        self.1 = Packing::new(&after);
        after
    }
}
