//! From a parsed expression to an [`Expr`].

use anyhow::{Context, Result, anyhow};
use bstr::ByteSlice;

use super::{Call, Expr, OPERATORS};
use crate::base::bytes::intern;
use crate::base::error::{Mark, blame_operator, print_nothing};
use crate::lang::plan::Compiler;
use crate::lang::table::Entry;
use crate::value::{Document, Field, Path, Spec, Value};

/// Marks an error from computing a constant, as opposed to one in how the expression is written.
#[derive(Debug)]
struct InConstant;
print_nothing!(InConstant);

impl Compiler {
    /// Checks how `spec` is written, for an expression that will never be evaluated.
    pub(super) fn check_unreachable(&mut self, spec: Spec) -> Result<()> {
        self.expr(spec).map(drop).or_else(|error| if error.is::<InConstant>() { Ok(()) } else { Err(error) })
    }

    pub fn expr(&mut self, spec: Spec) -> Result<Expr> {
        match spec {
            Value::String(text @ [b'$', b'$', reference @ ..]) => self.variable_reference(reference).at(text),
            Value::String([b'$', path @ ..]) => Ok(self.current_field(Path::parse(path)?)),
            Value::Array(_) => Expr::Array(self.list(spec)?).fold(self.arena),
            Value::Document(document) => match document.iter().next() {
                Some(first) if first.name.starts_with(b"$") => self.operator(document, first),
                _ => self.document_expr(document)?.fold(self.arena),
            },
            _ => Ok(Expr::Constant(spec)),
        }
    }

    fn operator(&mut self, document: Document<'static>, first: Field<'static>) -> Result<Expr> {
        let Entry { about, build } = OPERATORS.find(first.name)?;
        if let Some(extra) = document.iter().nth(1) {
            return Err(anyhow!("{} must be the only field of its document", about.name)).at(extra.name);
        }
        let built = build(self, first.value).and_then(|mut expr| {
            if let Expr::Call(call @ Call { name: "", .. }) = &mut expr {
                call.name = about.name;
                if call.traits.is_volatile {
                    self.note_volatile();
                }
                if call.traits.is_deferred {
                    return Ok(expr);
                }
            }
            expr.fold(self.arena).context(InConstant)
        });
        built.map_err(|error| blame_operator(error, about.name)).at(first.name)
    }

    fn document_expr(&mut self, document: Document<'static>) -> Result<Expr> {
        let mut seen = hashbrown::HashSet::new();
        let compile = |Field { name, value }| {
            if Path::parse(name)?.0.len() > 1 {
                return Err(anyhow!("the field name {:?} cannot hold a dot here", name.as_bstr())).at(name);
            }
            if !seen.insert(name) {
                return Err(anyhow!("the field {:?} is given twice", name.as_bstr())).at(name);
            }
            Ok((intern(name), self.expr(value)?))
        };
        document.iter().map(compile).collect::<Result<_>>().map(Expr::Document)
    }
}
