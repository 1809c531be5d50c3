//! Values as JSON text, in several dialects. Numbers and dates are spelled as mongoexport spells them.

mod escape;
pub mod spell;

use anstyle::AnsiColor;

use crate::base::bytes::append;
use crate::value::bson::{DOCUMENT, Element, Elements, read_value};
use crate::value::{Array, Document, Value, View};
use escape::write_quoted;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Relaxed,
    Canonical,
    /// No wrappers around ids, dates, decimals and binary data.
    Plain,
    /// As plain, with the dates of the other cells of a row.
    Cell,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Style {
    pub dialect: Dialect,
    /// How deep the value stands, if it is spread over indented lines.
    pub indent: Option<usize>,
    pub colour: bool,
}

impl Style {
    pub const RELAXED: Self = Self { dialect: Dialect::Relaxed, indent: None, colour: false };
    pub const CELL: Self = Self { dialect: Dialect::Cell, ..Self::RELAXED };
}

#[inline]
pub fn write(value: Value, style: Style, out: &mut Vec<u8>) {
    match style {
        Style::RELAXED => Writer::<false> { out, style }.value(value),
        _ => Writer::<true> { out, style }.value(value),
    }
}

pub fn write_line_break(depth: usize, out: &mut Vec<u8>) {
    out.push(b'\n');
    out.resize(out.len() + 2 * depth, b' ');
}

const NAME: AnsiColor = AnsiColor::Blue;
const STRING: AnsiColor = AnsiColor::Green;
const LITERAL: AnsiColor = AnsiColor::Yellow;
const TYPED: AnsiColor = AnsiColor::Magenta;

/// Without `STYLED` the style is a constant, so the default format pays for no other.
struct Writer<'o, const STYLED: bool> {
    out: &'o mut Vec<u8>,
    style: Style,
}

impl<const STYLED: bool> Writer<'_, STYLED> {
    #[inline(always)]
    fn style(&self) -> Style {
        if STYLED { self.style } else { Style::RELAXED }
    }

    #[inline(always)]
    fn value(&mut self, value: Value) {
        let dialect = self.style().dialect;
        let (canonical, plain) = (dialect == Dialect::Canonical, matches!(dialect, Dialect::Plain | Dialect::Cell));
        match value {
            Value::Document(document) => self.document(document),
            Value::Array(array) => self.array(array),
            Value::String(text) => self.paint(
                STRING,
                #[inline(always)]
                |out| write_quoted([], text, [], out),
            ),
            Value::Missing | Value::Null => self.paint(LITERAL, |out| out.extend_from_slice(b"null")),
            Value::Bool(true) => self.paint(LITERAL, |out| out.extend_from_slice(b"true")),
            Value::Bool(false) => self.paint(LITERAL, |out| out.extend_from_slice(b"false")),
            Value::Int(n) if !canonical => self.paint(LITERAL, |out| spell::integer(n.into(), out)),
            Value::Long(n) if !canonical => self.paint(LITERAL, |out| spell::integer(n, out)),
            Value::Double(x) if x.is_finite() && plain => self.paint(LITERAL, |out| spell::double(x, out)),
            Value::Double(x) if x.is_finite() && !canonical => self.paint(LITERAL, |out| spell::exported(x, out)),
            Value::ObjectId(id) if !plain => self.wrap(r#"{"$oid":""#, |out| spell::object_id(id, out), r#""}"#),
            Value::Date(millis @ 0..spell::YEAR_10000) if dialect == Dialect::Relaxed => {
                self.wrap(r#"{"$date":""#, |out| spell::short_date(millis, out), r#""}"#);
            }
            _ if plain => self.plain(value),
            _ => self.wrapped(value),
        }
    }

    #[inline(never)]
    fn document(&mut self, document: Document) {
        let mut separator = b'{';
        match document.view() {
            View::Raw(bytes) => {
                for element in Elements::new(bytes) {
                    self.name(&mut separator, element.name);
                    self.element(element);
                }
            }
            View::Built(fields) => {
                for field in fields.iter().filter(|field| !field.value.is_missing()) {
                    self.name(&mut separator, field.name);
                    self.value(field.value);
                }
            }
        }
        self.close(separator, b'}');
    }

    #[inline(always)]
    fn name(&mut self, separator: &mut u8, name: &[u8]) {
        match self.style() {
            Style { indent: None, colour: false, .. } => {
                write_quoted([std::mem::replace(separator, b',')], name, *b":", self.out);
            }
            Style { indent, .. } => {
                self.separate(separator);
                self.paint(NAME, |out| write_quoted([], name, [], out));
                self.out.extend_from_slice(if indent.is_some() { b": " } else { b":" });
            }
        }
    }

    #[inline(always)]
    fn element(&mut self, Element { code, bytes, .. }: Element) {
        // A copy of the code for each common type spares a second choice between them.
        match code {
            1 => self.value(read_value(1, bytes)),
            2 => self.value(read_value(2, bytes)),
            DOCUMENT => self.value(read_value(DOCUMENT, bytes)),
            16 => self.value(read_value(16, bytes)),
            _ => self.other_element(code, bytes),
        }
    }

    #[inline(never)]
    fn other_element(&mut self, code: u8, bytes: &[u8]) {
        self.value(read_value(code, bytes));
    }

    #[inline(never)]
    fn array(&mut self, array: Array) {
        let mut separator = b'[';
        match array.view() {
            View::Raw(bytes) => {
                for element in Elements::new(bytes) {
                    self.separate(&mut separator);
                    self.element(element);
                }
            }
            View::Built(items) => {
                for item in items {
                    self.separate(&mut separator);
                    self.value(*item);
                }
            }
        }
        self.close(separator, b']');
    }

    /// Writes what stands before a member, which for the first is the container's bracket.
    #[inline(always)]
    fn separate(&mut self, separator: &mut u8) {
        self.out.push(*separator);
        if let Some(depth) = self.style().indent {
            let depth = depth + usize::from(*separator != b',');
            self.style.indent = Some(depth);
            write_line_break(depth, self.out);
        }
        *separator = b',';
    }

    #[inline(always)]
    fn close(&mut self, separator: u8, bracket: u8) {
        if separator != b',' {
            self.out.push(separator);
        } else if let Some(depth) = self.style().indent {
            self.style.indent = Some(depth - 1);
            write_line_break(depth - 1, self.out);
        }
        self.out.push(bracket);
    }

    #[inline(never)]
    fn plain(&mut self, value: Value) {
        match value {
            Value::Undefined => self.value(Value::Null),
            Value::Symbol(text) | Value::Code(text) => self.value(Value::String(text)),
            Value::Decimal(x) if x.parts().is_some() => self.paint(LITERAL, |out| spell::shown(x, out)),
            Value::Decimal(x) => self.wrap("\"", |out| spell::shown(x, out), "\""),
            Value::Double(x) => self.wrap("\"", |out| spell::double(x, out), "\""),
            Value::ObjectId(id) => self.wrap("\"", |out| spell::object_id(id, out), "\""),
            Value::Date(millis) if self.style.dialect == Dialect::Cell => {
                self.wrap("\"", |out| spell::date(millis, out), "\"");
            }
            Value::Date(millis) => self.wrap("\"", |out| spell::short_date(millis, out), "\""),
            Value::Binary(binary) => self.wrap("\"", |out| spell::binary(binary, out), "\""),
            _ => self.wrapped(value),
        }
    }

    /// The canonical form of the types that JSON lacks, always on one line.
    #[inline(never)]
    fn wrapped(&mut self, value: Value) {
        let style = Style { indent: None, colour: false, ..self.style() };
        let quoted = |text, out: &mut Vec<u8>| write_quoted([], text, [], out);
        match value {
            Value::Int(n) => self.wrap(r#"{"$numberInt":""#, |out| spell::integer(n.into(), out), r#""}"#),
            Value::Long(n) => self.wrap(r#"{"$numberLong":""#, |out| spell::integer(n, out), r#""}"#),
            Value::Double(x) => self.wrap(r#"{"$numberDouble":""#, |out| spell::exported(x, out), r#""}"#),
            Value::Decimal(x) => self.wrap(r#"{"$numberDecimal":""#, |out| spell::shown(x, out), r#""}"#),
            Value::Date(n) => self.wrap(r#"{"$date":{"$numberLong":""#, |out| spell::integer(n, out), r#""}}"#),
            Value::Symbol(text) => self.wrap(r#"{"$symbol":"#, |out| quoted(text, out), "}"),
            Value::Code(text) => self.wrap(r#"{"$code":"#, |out| quoted(text, out), "}"),
            Value::Undefined => self.wrap(r#"{"$undefined":true"#, |_| {}, "}"),
            Value::MinKey => self.wrap(r#"{"$minKey":1"#, |_| {}, "}"),
            Value::MaxKey => self.wrap(r#"{"$maxKey":1"#, |_| {}, "}"),
            Value::Timestamp(n) => self.paint(TYPED, |out| {
                spell::shown(format_args!(r#"{{"$timestamp":{{"t":{},"i":{}}}}}"#, n >> 32, n as u32), out);
            }),
            Value::Binary(binary) => self.paint(TYPED, |out| {
                out.extend_from_slice(br#"{"$binary":{"base64":""#);
                spell::base64(binary, out);
                spell::shown(format_args!(r#"","subType":"{:02x}"}}}}"#, binary.subtype()), out);
            }),
            Value::Regex(regex) => self.paint(TYPED, |out| {
                out.extend_from_slice(br#"{"$regularExpression":{"pattern":"#);
                write_quoted([], regex.pattern(), *br#","options":"#, out);
                write_quoted([], regex.flags(), *b"}}", out);
            }),
            Value::DbPointer(pointer) => self.paint(TYPED, |out| {
                out.extend_from_slice(br#"{"$dbPointer":{"$ref":"#);
                write_quoted([], pointer.namespace(), *br#","$id":"#, out);
                write(Value::ObjectId(pointer.id()), Style::RELAXED, out);
                out.extend_from_slice(b"}}");
            }),
            Value::CodeWithScope(code) => self.paint(TYPED, |out| {
                out.extend_from_slice(br#"{"$code":"#);
                write_quoted([], code.code(), *br#","$scope":"#, out);
                write(code.scope().into(), style, out);
                out.push(b'}');
            }),
            _ => write(value, Style::RELAXED, self.out),
        }
    }

    #[inline(always)]
    fn wrap(&mut self, before: &str, write: impl FnOnce(&mut Vec<u8>), after: &str) {
        self.paint(TYPED, |out| {
            append(before.as_bytes(), out);
            write(out);
            append(after.as_bytes(), out);
        });
    }

    #[inline(always)]
    fn paint(&mut self, colour: AnsiColor, write: impl FnOnce(&mut Vec<u8>)) {
        let style = self.style().colour.then(|| colour.on_default());
        if let Some(style) = style {
            spell::shown(style, self.out);
        }
        write(self.out);
        if let Some(style) = style {
            spell::shown(style.render_reset(), self.out);
        }
    }
}
