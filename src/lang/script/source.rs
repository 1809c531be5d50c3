//! What can be told from the text of a script without running it.

use crate::value::{Document, Field, Needs, Value};

/// The names that a document inherits, through which a script could see all its fields.
const INHERITED: [&str; 5] = ["hasOwnProperty", "propertyIsEnumerable", "valueOf", "toString", "__proto__"];

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$')
}

fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c| !is_in_name(c)).unwrap_or(text.len()))
}

/// The text after each place where `word` stands on its own, be it in code, a comment or a string.
fn after_each<'t>(word: &'t str, text: &'t str) -> impl Iterator<Item = &'t str> {
    let sides = text.match_indices(word).map(move |(at, _)| (&text[..at], &text[at + word.len()..]));
    sides.filter(|(before, after)| !before.ends_with(is_in_name) && !after.starts_with(is_in_name)).map(|it| it.1)
}

pub fn mentions(word: &'static str, text: &str) -> bool {
    after_each(word, text).next().is_some()
}

/// Whether it is a function, rather than the body of one or an expression.
pub fn is_function(text: &str) -> bool {
    let text = skip_comments(text);
    let (name, rest) = split_name(text);
    let after_parameters = text.strip_prefix('(').and_then(|inside| inside.split_once(')')).map_or(rest, |it| it.1);
    name == "function" || after_parameters.trim_start().starts_with("=>")
}

fn skip_comments(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        let end = match text.get(..2) {
            Some("//") => "\n",
            Some("/*") => "*/",
            _ => return text,
        };
        text = text[2..].split_once(end).map_or("", |(_, rest)| rest);
    }
}

/// The fields of `this` that it reads, if it uses `this` only as `this.name`, and else the whole document.
pub fn needs_of_this(text: &'static str) -> Needs {
    let field = |rest: &'static str| {
        let (name, rest) = split_name(rest.strip_prefix('.')?);
        let may_go_on = rest.starts_with(|c: char| c == '\\' || !c.is_ascii());
        let is_method = skip_comments(rest).starts_with(['(', '`']) || INHERITED.contains(&name);
        (!name.is_empty() && !may_go_on && !is_method).then_some(name.as_bytes())
    };
    let names: Option<Vec<_>> = after_each("this", text).map(field).collect();
    // An escape could spell `eval`, and that could build a `this` out of pieces.
    let is_hidden = mentions("eval", text) || text.contains("\\u");
    let Some(names) = names.filter(|_| !is_hidden) else { return Needs::whole() };
    let mut needs = Needs::default();
    names.into_iter().for_each(|name| needs.add(&[name]));
    needs
}

/// Whether a call may leave something in a global variable for the next. `text` is all the code that shares `scope`.
pub fn may_keep_state(text: &str, scope: Document) -> bool {
    let is_assigned = |name: &str| {
        after_each(name, text).any(starts_assignment)
            || ["++", "--"].iter().any(|sign| text.contains(&format!("{sign}{name}")))
    };
    let names_after = |word| after_each(word, text).map(|rest| split_name(rest.trim_start_matches([' ', '('])).0);
    let is_declared = |name| ["var", "let", "const"].into_iter().flat_map(names_after).any(|it| it == name);
    // An object can be changed under any name.
    let changes_objects = text.contains("++")
        || ["delete", "push", "pop", "shift", "unshift", "splice", "assign", "extend"]
            .iter()
            .any(|it| mentions(it, text))
        || text.split(']').skip(1).chain(text.split('.').skip(1).map(|rest| split_name(rest).1)).any(starts_assignment);
    let is_changed = |Field { name, value }: Field| {
        str::from_utf8(name).is_ok_and(is_assigned)
            || matches!(value, Value::Document(_) | Value::Array(_)) && changes_objects
    };
    // A variable that is not in the scope can be read before its first assignment only in these ways.
    mentions("globalThis", text)
        || names_after("typeof").any(|name| !name.is_empty() && is_assigned(name) && !is_declared(name))
        || scope.iter().any(is_changed)
}

fn starts_assignment(rest: &str) -> bool {
    let rest = rest.trim_start();
    let sign = rest.trim_start_matches(['+', '-', '*', '/', '%', '|', '&', '^', '?']);
    rest.starts_with("++") || rest.starts_with("--") || sign.starts_with('=') && !sign[1..].starts_with(['=', '>'])
}
