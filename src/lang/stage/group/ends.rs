//! A `$sort` and then a `$group` that takes only `$first` and `$last`, without sorting every document.
//!
//! Each group keeps the document with the least sort key and the one with the greatest. Only the groups are sorted,
//! by their least key, which is the order in which sorted input would have shown them.

use std::cell::RefCell;

use super::{Group, Order};
use crate::base::error::blame;
use crate::lang::accumulate::pick::Extreme;
use crate::lang::accumulate::{Accumulation, Role};
use crate::lang::expr::Expr;
use crate::lang::stage::Stages;
use crate::lang::stage::reshape::Replace;
use crate::lang::stage::sort::Sort;
use crate::value::{Collation, Path, SortKey, Value, Variable};

// No field of a user's group can start with `$`.
const FIRST: &[u8] = b"$first";
const LAST: &[u8] = b"$last";
const KEY: &[u8] = b"$key";

impl Group {
    /// Whether all that it takes from the order of its input is the two ends of each group.
    pub(super) fn takes_only_ends(&self) -> bool {
        let is_end = |field: &Accumulation| matches!(field.role, Role::KeepsFirst | Role::KeepsLast);
        !self.replaces_sort && self.fields.iter().all(|(_, field)| is_end(field) || field.input.constant().is_some())
    }

    /// Takes over the work of the sort before it, whose label is `sort`. Gives the stages that must then follow.
    pub(super) fn take_over(&mut self, key: &SortKey, sort: &'static str) -> Stages {
        let read = |path: Vec<_>| Expr::strict([Expr::Field(Path(path))], |[value], _| Ok(value.or_null()));
        let [mut first, mut last] = [(); 2].map(|()| vec![(KEY, key_and_position(key.clone(), sort))]);
        let mut result = Vec::new();
        // Of ids that are equal, such as 1 and 1.0, the one shown is the first in sorted order too.
        if let Some(name) = self.id_name.take() {
            first.push((name, Expr::Variable(Variable::GROUP_ID, Path::default())));
            result.push((name, read(vec![FIRST, name])));
        }
        for (name, field) in std::mem::take(&mut self.fields) {
            let (end, inputs) = match field.role {
                Role::KeepsFirst => (FIRST, &mut first),
                Role::KeepsLast => (LAST, &mut last),
                _ => {
                    self.fields.push((name, field));
                    result.push((name, read(vec![name])));
                    continue;
                }
            };
            inputs.push((name, field.input));
            result.push((name, read(vec![end, name])));
        }
        let least = Accumulation::new(Expr::Document(first), Extreme::least(Collation::BINARY));
        self.fields.push((FIRST, least));
        if last.len() > 1 {
            self.fields.push((LAST, Accumulation::new(Expr::Document(last), Extreme::greatest(Collation::BINARY))));
        }
        (self.replaces_sort, self.order) = (true, Order::Unneeded);
        vec![Box::new(Sort::new(SortKey::of_bytes(Path(vec![FIRST, KEY])))), Box::new(Replace(Expr::Document(result)))]
    }
}

/// Bytes that sort as the row does, with its position to break ties.
fn key_and_position(key: SortKey, sort: &'static str) -> Expr {
    thread_local!(static BYTES: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    Expr::lazy([], move |_, row| {
        BYTES.with_borrow_mut(|bytes| {
            bytes.clear();
            key.write(row.document, bytes).map_err(|error| blame(error, sort))?;
            bytes.extend_from_slice(&row.position.map_or(0, u64::from).to_be_bytes());
            Ok(Value::string(bytes, row.arena))
        })
    })
}
