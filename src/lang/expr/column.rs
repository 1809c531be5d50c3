//! Evaluating an expression for a whole batch.
//!
//! Any expression can be evaluated row by row. A few common operators also have a kernel, which is the same function
//! in a loop over columns. Kernels report no errors: a batch with one is done again by rows.

use super::{Call, Expr};
use crate::value::{Batch, Builder, Value};

pub type Kernel = dyn for<'a> Fn(&Call, &Batch<'a>) -> Option<&'a mut [Value<'a>]> + Send + Sync;

impl Expr {
    /// Gives an operator of `N` arguments a kernel. Where `shortcut` gives nothing, the operator itself is asked.
    pub fn with_kernel<const N: usize>(
        mut self,
        shortcut: impl for<'a> Fn([&Value<'a>; N]) -> Option<Value<'a>> + Send + Sync + 'static,
    ) -> Self {
        // Arguments are evaluated whether or not they are needed, so they must be quick.
        let is_quick =
            |arg: &Self| matches!(arg, Self::Constant(_) | Self::Field(_) | Self::Call(Call { kernel: Some(_), .. }));
        if let Self::Call(call) = &mut self
            && call.args.len() == N
            && call.args.iter().all(is_quick)
        {
            call.kernel = Some(Box::new(move |call, batch| {
                let (count, mut columns) = (batch.len(), [&[][..]; N]);
                for (column, arg) in columns.iter_mut().zip(&call.args) {
                    *column = &arg.by_kernels(batch)?[..count];
                }
                let mut results = Builder::new(count, batch.shared.arena);
                for (at, document) in batch.documents.iter().enumerate() {
                    match shortcut(std::array::from_fn(|arg| &columns[arg][at])) {
                        Some(result) => results.push(result),
                        None => results.push((call.run)(call, &batch.shared.with_document(*document)).ok()?),
                    };
                }
                Some(results.finish())
            }));
        }
        self
    }

    /// Its value for each document, if kernels alone can give that.
    pub fn by_kernels<'a>(&self, batch: &Batch<'a>) -> Option<&'a mut [Value<'a>]> {
        match self {
            Self::Constant(value) => Some(batch.shared.arena.alloc_slice_fill_copy(batch.len(), *value)),
            Self::Field(path) => Some(path.column(batch.documents, batch.shared.arena)),
            Self::Call(call) if batch.len() > 1 => call.kernel.as_ref()?(call, batch),
            _ => None,
        }
    }

    /// Its value for each document that is left in `batch` afterwards.
    pub fn column<'a>(&self, batch: &mut Batch<'a>) -> &'a mut [Value<'a>] {
        self.by_kernels(batch).unwrap_or_else(|| {
            let mut values = Builder::new(batch.len(), batch.shared.arena);
            batch.each(|_, row| self.eval(row).map(|value| _ = values.push(value)));
            values.finish()
        })
    }
}
