//! The README and the recipes page are each one shell session: its commands must print what it shows.

use std::path::Path;
use std::process::Command;

use crate::support::{Run, Scratch, project};

/// The commands of the `console` blocks, and what each prints. An indented line continues a command.
fn session(page: &str) -> Vec<(String, String)> {
    let mut steps = Vec::<(String, String)>::new();
    let blocks = page.split("```console\n").skip(1).filter_map(|rest| rest.split("```").next());
    for line in blocks.flat_map(|block| block.split_inclusive('\n')) {
        match (line.strip_prefix("$ "), steps.last_mut()) {
            (Some(command), _) => steps.push((command.to_owned(), String::new())),
            (None, Some((command, shown))) if line.starts_with("  ") && shown.is_empty() => *command += line,
            (None, Some((_, shown))) => *shown += line,
            (None, None) => panic!("no command prints {line}"),
        }
    }
    steps
}

#[test]
fn every_command_prints_what_the_page_shows() {
    check_page("docs/recipes.md", 11);
    check_page("README.md", 4);
}

fn check_page(page: &str, least: usize) {
    let steps = session(&std::fs::read_to_string(project(page)).unwrap());
    assert!(steps.len() >= least);
    let scratch = Scratch::default();
    for folder in ["fixtures", "tests"] {
        std::os::unix::fs::symlink(project(folder), scratch.path(folder)).unwrap();
    }
    let programs = Path::new(env!("CARGO_BIN_EXE_dumpq")).parent().unwrap();
    let script: String = steps.iter().map(|(command, _)| format!("{command}echo @@\n")).collect();
    let mut shell = Command::new("sh");
    shell.args(["-ec", &format!("exec 2>&1\n{script}")]).current_dir(scratch.path(""));
    shell.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
    let run = Run::from(shell.output().unwrap());
    for ((command, shown), printed) in steps.iter().zip(run.stdout.to_string().split("@@\n")) {
        assert_eq!(printed, shown, "{command}");
    }
    assert_eq!(run.code, Some(0));
}
