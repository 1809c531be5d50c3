//! Every row of the tables is complete and its example is true, and the generated files are fresh.

use std::collections::HashSet;
use std::fs;

use clap::CommandFactory;
use clap_complete::Shell;
use dumpq::cli::{Cli, ops};
use dumpq::lang::table::{About, Kind, SAMPLE, all};
use dumpq::value::{Arena, Value};
use rayon::prelude::*;

use crate::support::{Scratch, project};

fn pipeline(kind: Kind, example: &str) -> String {
    match kind {
        Kind::Stage => format!("[{example}]"),
        Kind::Query => format!("{{$match: {example}}}, {{$project: {{_id: 0, it: '$_id'}}}}"),
        Kind::Expression => format!("{{$limit: 1}}, {{$replaceWith: {{it: {example}}}}}"),
        Kind::Accumulator => format!("{{$group: {{_id: null, it: {example}}}}}"),
        Kind::Window => format!("{{$setWindowFields: {{sortBy: {{_id: 1}}, output: {{it: {example}}}}}}}"),
    }
}

fn parse(text: &str) -> anyhow::Result<Value<'static>> {
    dumpq::syntax::value(text.to_owned().leak().as_bytes())
}

/// What is wrong with an example, if anything. Results are compared as relaxed JSON, where 1 and 1.0 differ.
fn fault(kind: Kind, About { name, example, result, .. }: About) -> Option<String> {
    let scratch = Scratch::default();
    scratch.write("library/books.json", SAMPLE);
    let run = scratch.run(&[&pipeline(kind, example), "library", "-c", "books", "--format", "canonical"]);
    let printed = parse(&format!("[{}]", run.stdout.to_string().replace('\n', ","))).unwrap();
    let arena = Arena::new();
    let mut values = printed.as_array().unwrap().iter().map(|document| document.as_document().unwrap().get("it"));
    let found = match kind {
        Kind::Stage => printed,
        Kind::Query | Kind::Window => Value::array(values, &arena),
        Kind::Expression | Kind::Accumulator => values.next().unwrap_or_default(),
    };
    let is_true = run.code == Some(0) && parse(result).is_ok_and(|result| result.to_string() == found.to_string());
    (!is_true).then(|| format!("{} {name}: {example}\n  says  {result}\n  gives {found} {}", kind.noun(), run.stderr))
}

#[test]
fn every_example_gives_its_result() {
    let rows: Vec<_> = all().collect();
    let faults: Vec<_> = rows.into_par_iter().filter_map(|(kind, _, about)| fault(kind, about)).collect();
    assert!(faults.is_empty(), "{} examples are wrong:\n{}", faults.len(), faults.join("\n"));
}

#[test]
fn every_row_is_complete_and_unique() {
    let mut seen = HashSet::new();
    for (kind, family, About { name, summary, example, result }) in all() {
        assert!(seen.insert((kind.noun(), name)), "{name} is listed twice");
        assert!(!family.is_empty() && !result.is_empty(), "{name} lacks text");
        assert!(summary.ends_with('.'), "the summary of {name} is no sentence");
        assert!(example.contains(name), "the example of {name} does not use it");
    }
    assert!(!seen.is_empty());
}

#[test]
fn generated_files_are_fresh() {
    let completions = |shell: Shell| {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::command(), "dumpq", &mut script);
        script
    };
    let mut files = vec![
        ("docs/reference.md".to_owned(), ops::reference().into_bytes()),
        ("completions/dumpq.bash".to_owned(), completions(Shell::Bash)),
        ("completions/_dumpq".to_owned(), completions(Shell::Zsh)),
        ("completions/dumpq.fish".to_owned(), completions(Shell::Fish)),
    ];
    let pages = Scratch::default();
    clap_mangen::generate_to(Cli::command(), pages.path("")).unwrap();
    for page in fs::read_dir(pages.path("")).unwrap().map(Result::unwrap) {
        files.push((format!("man/{}", page.file_name().display()), fs::read(page.path()).unwrap()));
    }
    for (name, content) in files {
        if std::env::var_os("UPDATE").is_some() {
            fs::write(project(&name), &content).unwrap();
        }
        assert!(fs::read(project(&name)).is_ok_and(|old| old == content), "{name} is stale: run UPDATE=1 cargo test");
    }
}
