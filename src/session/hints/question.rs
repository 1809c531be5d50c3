//! What a filter takes for granted about one field, and what to say if no document bears that out.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::lang::expr::{Expr, Relation, variable};
use crate::lang::query::{Filter, reach};
use crate::value::{Arena, Document, Path, Row, Spec, Value};

/// Is the field there, with a type that the filter could match?
pub struct Question {
    pub path: Path,
    /// One constant of each type that it is compared with. With none, any type will do.
    constants: Vec<Spec>,
    /// A constant that reads like a variable.
    variable: Option<Spec>,
    is_there: AtomicBool,
    is_settled: AtomicBool,
    /// By rank, the other types that it holds.
    others: [OnceLock<&'static str>; 18],
}

impl Question {
    /// A part of the filter that an empty document passes, such as `$ne`, takes nothing for granted.
    pub fn all(filter: &Filter) -> Vec<Self> {
        let (arena, mut questions) = (Arena::new(), Vec::new());
        let empty = Row::new(Document::EMPTY, &arena, Default::default());
        for part in filter.parts() {
            let paths = part.paths();
            if paths.is_some() && !part.uses(&Expr::can_fail) && part.matches(&empty).unwrap_or(false) {
                continue;
            }
            let equality = match part.relation() {
                Some((Relation::Equals, Expr::Field(path), other) | (Relation::Equals, other, Expr::Field(path))) => {
                    other.constant().map(|it| (path, it))
                }
                _ => None,
            };
            for (path, constant) in part.comparisons() {
                let question = Self::about(path, &mut questions);
                question.compare_with(constant);
                question.variable = question.variable.or(variable::name_in(constant).map(|_| constant));
            }
            if let Some((path, constant)) = equality {
                Self::about(path.clone(), &mut questions).compare_with(constant);
            }
            for path in paths.into_iter().flatten().filter(|path| !path.0.is_empty()) {
                if !questions.iter().any(|question| question.path.0.starts_with(&path.0)) {
                    Self::about(path, &mut questions);
                }
            }
        }

        questions
    }

    fn about(path: Path, questions: &mut Vec<Self>) -> &mut Self {
        let at = questions.iter().position(|question| question.path == path).unwrap_or(questions.len());
        if at == questions.len() {
            let (constants, variable, is_there, is_settled, others) = Default::default();
            questions.push(Self { path, constants, variable, is_there, is_settled, others });
        }
        &mut questions[at]
    }

    fn compare_with(&mut self, constant: Spec) {
        let has_type = !constant.is_nullish() && !matches!(constant, Value::MinKey | Value::MaxKey);
        if has_type && !self.fits_type_of(constant) {
            self.constants.push(constant);
        }
    }

    fn fits_type_of(&self, value: Value) -> bool {
        self.constants.iter().any(|constant| constant.rank() == value.rank())
    }

    pub fn is_open(&self) -> bool {
        !self.is_settled.load(Relaxed)
    }

    pub fn is_missing(&self) -> bool {
        !self.is_there.load(Relaxed)
    }

    pub fn see(&self, document: Document) {
        reach::each(&self.path, document, |value| {
            if value.is_missing() {
                return;
            }
            if self.is_missing() {
                self.is_there.store(true, Relaxed);
            }
            if self.constants.is_empty() || self.fits_type_of(value) {
                self.is_settled.store(true, Relaxed);
            } else if !value.is_nullish() && value.as_array().is_none() {
                self.others[usize::from(value.rank())].get_or_init(|| plural(value));
            }
        });
    }

    pub fn stray_variable(&self) -> Option<String> {
        self.variable.map(variable::explain_as_text)
    }

    /// `among` names the documents that were seen.
    pub fn wrong_type(&self, among: &str) -> Option<String> {
        let held: Vec<_> = self.others.iter().filter_map(|other| other.get().copied()).collect();
        let constant = *self.constants.first().filter(|_| self.is_open() && !held.is_empty())?;
        let advice = held.iter().find_map(|held| respelled(constant, held)).map(|right| format!("; write {right}"));
        let (path, held, advice) = (&self.path, held.join(" and "), advice.unwrap_or_default());
        Some(format!("in {among}, {path} holds {held}, but the filter has {}{advice}", constant.describe()))
    }
}

fn plural(value: Value) -> &'static str {
    match value {
        _ if value.is_number() => "numbers",
        Value::String(_) | Value::Symbol(_) => "strings",
        Value::ObjectId(_) => "ObjectIds",
        Value::Date(_) => "dates",
        Value::Timestamp(_) => "timestamps",
        Value::Bool(_) => "booleans",
        Value::Document(_) => "documents",
        Value::Binary(binary) if binary.subtype() == 4 => "UUIDs",
        Value::Binary(_) => "binary data",
        _ => format!("values of type {}", value.type_name()).leak(),
    }
}

/// How to type `constant` as one of `held`, where it can be one.
fn respelled(constant: Spec, held: &str) -> Option<String> {
    let text = match (constant, held) {
        (Value::ObjectId(id), "strings") => format!("\"{}\"", hex::encode(id)),
        (Value::Int(_) | Value::Long(_) | Value::Bool(_), "strings") => format!("\"{constant}\""),
        (Value::String(_), "ObjectIds") => format!("ObjectId({constant})"),
        (Value::String(_), "dates") => format!("ISODate({constant})"),
        (Value::String(_), "UUIDs") => format!("UUID({constant})"),
        (Value::String(_), "numbers" | "booleans") => constant.as_str()?.to_owned(),
        _ => return None,
    };
    let parsed = crate::syntax::value(text.clone().into_bytes().leak()).ok()?;
    (plural(parsed) == held).then_some(text)
}
