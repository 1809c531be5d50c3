//! Computing once what is the same at every step of a long loop.
//!
//! Such a part of the body is wrapped in a stand-in, which gives a variable if the loop has bound it, and evaluates
//! the part where it stands if not. So a short loop prepares nothing, and a part that fails does so in its own turn.

use crate::lang::expr::{Call, Expr, Traits};
use crate::lang::plan::Compiler;
use crate::value::{Array, Collation, Row, Value, Variable};

use super::Members;

/// From this many steps on, preparing pays.
const LONG: usize = 16;

/// Replaces `part` by a stand-in for `variable`. `table` is the variable for a hash table of its items, or absent.
pub fn stand_in(part: &mut Expr, variable: Variable, table: Expr) {
    *part = Expr::lazy([reading(variable), std::mem::take(part), table], |args, row| match &args[0] {
        Expr::Variable(variable, _)
            if let value = row.bindings.get(*variable)
                && !value.is_missing() =>
        {
            Ok(value)
        }
        _ => args[1].eval(row),
    })
    .marked(|traits| traits.is_stand_in = true);
}

/// The arguments that [`stand_in`] was given.
pub fn as_stand_in(expr: &Expr) -> Option<(Variable, &Expr, &Expr)> {
    let Expr::Call(Call { traits: Traits { is_stand_in: true, .. }, args, .. }) = expr else { return None };
    if let [Expr::Variable(variable, _), part, table] = &args[..] { Some((*variable, part, table)) } else { None }
}

fn reading(variable: Variable) -> Expr {
    Expr::Variable(variable, Default::default())
}

/// The stand-ins that one loop binds.
pub struct Invariants {
    variables: Vec<Variable>,
    /// The last variable that is declared outside the loop.
    outer: Variable,
    collation: Collation,
}

impl Invariants {
    pub fn find(c: &mut Compiler, body: &mut Expr, outer: Variable) -> Self {
        let mut found = Self { variables: Vec::new(), outer, collation: c.collation };
        found.wrap(c, body, false, false);
        found
    }

    fn is_fixed(&self, expr: &Expr) -> bool {
        !expr.any(&|expr| matches!(expr, Expr::Variable(it, _) if it.0 > self.outer.0)) && !expr.is_volatile()
    }

    /// Gives the variable of the hash table, if `expr` is searched and can have one.
    fn wrap(&mut self, c: &mut Compiler, expr: &mut Expr, is_reached: bool, is_searched: bool) -> Option<Variable> {
        // One of an inner loop is bound by the outermost that can.
        if let Some((variable, ..)) = as_stand_in(expr).filter(|(_, part, _)| self.is_fixed(part)) {
            self.variables.push(variable);
            return None;
        }
        let is_costly = is_reached || matches!(expr, Expr::Call(_));
        if is_costly && expr.constant().is_none() && self.is_fixed(expr) {
            let (variable, table) = (c.variables.unnamed(), is_searched.then(|| c.variables.unnamed()));
            stand_in(expr, variable, table.map(reading).unwrap_or_default());
            self.variables.push(variable);
            return table;
        }
        match expr {
            Expr::Call(Call { traits, args, .. }) => {
                for at in 0..args.len() {
                    let reached = traits.reaches_into == Some(at);
                    let table = self.wrap(c, &mut args[at], reached, reached && traits.takes_table);
                    args.last_mut().into_iter().zip(table).for_each(|(last, table)| *last = reading(table));
                }
            }
            Expr::Array(items) => items.iter_mut().for_each(|item| _ = self.wrap(c, item, false, false)),
            Expr::Document(fields) => fields.iter_mut().for_each(|(_, it)| _ = self.wrap(c, it, false, false)),
            _ => {}
        }
        None
    }

    /// The row for a loop over `items`.
    #[inline]
    pub fn bind<'a>(&self, body: &Expr, items: Array, row: &Row<'a>) -> Row<'a> {
        let mut row = *row;
        if !self.variables.is_empty() && items.iter().nth(LONG).is_some() {
            self.bind_within(body, &mut row);
        }
        row
    }

    fn bind_within(&self, expr: &Expr, row: &mut Row) {
        let Some((variable, part, table)) = as_stand_in(expr).filter(|it| self.variables.contains(&it.0)) else {
            return expr.children().into_iter().for_each(|child| self.bind_within(child, row));
        };
        if !row.bindings.get(variable).is_missing() {
            return;
        }
        match part.eval(row) {
            Ok(Value::Array(items)) => {
                let items = items.to_slice(row.arena);
                *row = row.bind(variable, Array::new(items).into());
                if let Expr::Variable(table, _) = table {
                    *row = row.bind(*table, Members::new(items, self.collation, row.arena).table());
                }
            }
            Ok(value) => *row = row.bind(variable, value),
            Err(_) => {}
        }
    }
}
