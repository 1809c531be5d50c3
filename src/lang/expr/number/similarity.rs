//! How alike two vectors are.

use anyhow::{Result, ensure};

use crate::lang::expr::Expr;
use crate::lang::expr::convert::unpack_vector;
use crate::lang::plan::Compiler;
use crate::value::{Arena, ArenaVec, Spec, Value, named};

#[derive(Clone, Copy)]
pub enum Measure {
    Cosine,
    DotProduct,
    Euclidean,
}

impl Measure {
    /// From `[a, b]` or `{vectors: [a, b], score}`.
    pub fn compile(self, compiler: &mut Compiler, spec: Spec) -> Result<Expr> {
        let [vectors, score] = match spec {
            Value::Array(_) => [spec, Value::Missing],
            _ => named(spec, ["vectors", "score?"])?,
        };
        vectors.as_array().ok_or_else(|| vectors.expected("an array of two vectors"))?;
        if !matches!(score, Value::Bool(_) | Value::Missing) {
            return Err(score.expected("true or false for score"));
        }
        Ok(Expr::strict(compiler.exactly(vectors)?, move |[a, b], arena| {
            if a.is_nullish() || b.is_nullish() {
                return Ok(Value::Null);
            }
            let (a, b) = (components(a, arena)?, components(b, arena)?);
            ensure!(a.len() == b.len(), "the vectors differ in length: {} and {}", a.len(), b.len());
            let measured = self.between(a, b);
            Ok(Value::Double(if score.is_true() { self.score(measured) } else { measured }))
        }))
    }

    fn between(self, a: &[f64], b: &[f64]) -> f64 {
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).fold(0.0, |sum, (a, b)| sum + a * b);
        match self {
            Self::DotProduct => dot(a, b),
            Self::Euclidean => a.iter().zip(b).fold(0.0, |sum, (a, b)| sum + (a - b) * (a - b)).sqrt(),
            Self::Cosine => match (dot(a, a).sqrt(), dot(b, b).sqrt()) {
                (0.0, _) | (_, 0.0) => 0.0,
                (length_a, length_b) => dot(a, b) / (length_a * length_b),
            },
        }
    }

    /// From 0 to 1 for unit vectors, and higher for more alike.
    fn score(self, measured: f64) -> f64 {
        if matches!(self, Self::Euclidean) { 1.0 / (1.0 + measured) } else { (1.0 + measured) / 2.0 }
    }
}

fn components<'a>(vector: Value<'a>, arena: &'a Arena) -> Result<&'a [f64]> {
    let items = match vector {
        Value::Array(items) => Some(items),
        Value::Binary(binary) => unpack_vector(binary, false, arena)?,
        _ => None,
    };
    let items = items.ok_or_else(|| vector.expected("an array or a binary vector"))?.iter();
    let mut components = ArenaVec::with_capacity_in(items.size_hint().0, arena);
    for item in items {
        components.push(match item {
            Value::Bool(bit) => bit.into(),
            _ => item.as_f64().ok_or_else(|| item.expected("a number in the vector"))?,
        });
    }
    Ok(components.into_bump_slice())
}
