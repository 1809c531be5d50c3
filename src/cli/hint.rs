//! Showing the right command when something else stands where the pipeline belongs.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Error, anyhow};
use clap::CommandFactory;

use super::Cli;
use crate::base::error::{nearest, print_nothing};
use crate::syntax::BareFilter;

/// A command to try, shown under the message.
#[derive(Debug)]
pub struct Try(pub String);
print_nothing!(Try);

/// `error` is why `text` is no pipeline.
pub fn misplaced(error: Error, text: &OsStr, inputs: &[PathBuf]) -> Error {
    let (path, text) = (Path::new(text), &*text.to_string_lossy());
    let inputs: Vec<_> = inputs.iter().map(|input| input.to_string_lossy()).collect();
    let mut rest: Vec<_> = inputs.iter().map(|input| &**input).collect();
    if error.is::<BareFilter>() {
        let is_one_document = text.trim().starts_with('{') && text.trim().ends_with('}');
        let stage = format!("{{$match: {}}}", if is_one_document { text.trim() } else { "FILTER" });
        return error.context(command(&[&stage], &rest));
    }
    let cli = Cli::command();
    let is_word = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "/._-~".contains(c));
    if path.exists() || is_word && text.contains(['.', '/']) && !text.starts_with("db.") {
        let error = anyhow!("{text} looks like a file, and the pipeline comes first");
        return error.context(match rest.iter().position(|input| input.contains(['{', '[', '('])) {
            Some(pipeline) => command(&[rest.remove(pipeline), text], &rest),
            None if holds_pipeline(path) => command(&["-f", text], &rest),
            None => command(&["[]", text], &rest),
        });
    }
    match nearest(text.as_bytes(), cli.get_subcommands().map(clap::Command::get_name)).filter(|_| is_word) {
        Some(name) if name == text => anyhow!("a command comes before its options").context(command(&[name], &rest)),
        Some(name) => anyhow!("{text} is neither a command nor a pipeline").context(command(&[name], &rest)),
        None => error,
    }
}

fn holds_pipeline(path: &Path) -> bool {
    let is_small = path.metadata().is_ok_and(|file| file.is_file() && file.len() < 1 << 16);
    let starts_with_stage =
        |text: String| text.trim_start_matches(|c: char| c.is_whitespace() || "[{\"'".contains(c)).starts_with('$');
    path.extension().is_some_and(|ending| ["js", "mongodb", "py"].iter().any(|known| ending == *known))
        || is_small && std::fs::read_to_string(path).is_ok_and(starts_with_stage)
}

fn command(first: &[&str], rest: &[&str]) -> Try {
    let quoted = |word: &&str| match word.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
        true => format!(" {word}"),
        false => format!(" '{}'", word.replace('\'', r"'\''")),
    };
    Try(format!("dumpq{}", first.iter().chain(rest).map(quoted).collect::<String>()))
}
