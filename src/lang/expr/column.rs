//! Evaluating an expression for a whole batch.
//!
//! Any expression can be evaluated row by row. A few common operators also have a kernel, which is the same function
//! in a loop over columns. Kernels report no errors: a batch with one is done again by rows.

use anyhow::Result;

use super::{Call, Expr};
use crate::value::{Batch, Row, Value};

/// A value for each document of a batch, where it lies.
pub type Column<'a> = &'a mut [&'a Value<'a>];

pub(super) type Kernel = dyn for<'a> Fn(&Call, &Batch<'a>) -> Option<Column<'a>> + Send + Sync;

impl Expr {
    /// Gives an operator of `N` arguments a kernel. `shortcut` writes the result, or leaves it missing for the
    /// operator itself to be asked.
    pub fn with_kernel<const N: usize>(
        mut self,
        shortcut: impl for<'a> Fn([&Value<'a>; N], &mut Value<'a>) + Send + Sync + 'static,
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
                let results = batch.shared.arena.alloc_slice_fill_copy(count, Value::Missing);
                for (at, result) in results.iter_mut().enumerate() {
                    shortcut(std::array::from_fn(|arg| columns[arg][at]), result);
                    if result.is_missing() {
                        (call.run)(call, &batch.shared.with_document(batch.documents[at]), result).ok()?;
                    }
                }
                Some(batch.shared.arena.alloc_slice_fill_iter(&*results))
            }));
        }
        self
    }

    fn by_kernels<'a>(&self, batch: &Batch<'a>) -> Option<Column<'a>> {
        let arena = batch.shared.arena;
        match self {
            Self::Constant(value) => Some(arena.alloc_slice_fill_copy(batch.len(), &*arena.alloc(*value))),
            Self::Field(path) => Some(path.column(batch.documents, arena)),
            Self::Call(call) if batch.len() > 1 => call.kernel.as_ref()?(call, batch),
            _ => None,
        }
    }

    /// Its value for each document that is left in `batch` afterwards.
    pub fn column<'a>(&self, batch: &mut Batch<'a>) -> Column<'a> {
        self.by_kernels(batch).unwrap_or_else(|| by_rows(batch, |_, row, out| self.put(row, out)))
    }
}

/// What `put` writes for each row and its place.
#[inline(always)]
pub fn by_rows<'a>(batch: &mut Batch<'a>, put: impl Fn(usize, &Row<'a>, &mut Value<'a>) -> Result<()>) -> Column<'a> {
    let values = batch.shared.arena.alloc_slice_fill_copy(batch.len(), Value::Missing);
    batch.each(|at, row| put(at, row, &mut values[at]));
    batch.shared.arena.alloc_slice_fill_iter(&*values)
}
