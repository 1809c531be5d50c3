//! What a view or a time series adds to a plan.

use anyhow::{Result, ensure};

use crate::exec::{Env, Stream};
use crate::input::Collection;
use crate::input::series::Unpacker;
use crate::lang::stage::{Flow, Stage};
use crate::value::{Arena, Collation, Needs, Spec, Value};

/// The stages that make `view` of the stored documents.
pub fn stages(view: &Collection, collation: Collation, arena: &'static Arena) -> Result<Spec> {
    if view.is_view() {
        // A whole command has one collation, and a view's stages were written for its own.
        let own = Some(view.collation()).filter(|own| !own.is_missing());
        let own = own.map_or(Ok(Collation::BINARY), Collation::parse)?;
        ensure!(own == collation, "{} is a view, which can only be read with its own collation", view.name());
    }
    Ok(Value::array(view.view_stages(), arena))
}

impl Stage for Unpacker {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        Ok(input.transform(env, |row, emit| self.unpack(row, emit)))
    }

    fn flow(&self) -> Flow {
        Flow::Streaming
    }

    fn needs(&mut self, after: Needs) -> Needs {
        self.narrow(after)
    }
}
