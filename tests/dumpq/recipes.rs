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
    let script: String = steps.iter().map(|(command, _)| format!("{command}echo @@\n")).collect();
    let run = run_script("sh", &format!("exec 2>&1\n{script}"), &scratch);
    for ((command, shown), printed) in steps.iter().zip(run.stdout.to_string().split("@@\n")) {
        assert_eq!(printed, shown, "{command}");
    }
    assert_eq!(run.code, Some(0));
}

fn run_script(shell: &str, script: &str, scratch: &Scratch) -> Run {
    let programs = Path::new(env!("CARGO_BIN_EXE_dumpq")).parent().unwrap();
    let mut shell = Command::new(shell);
    shell.args(["-ec", script]).current_dir(scratch.path("")).env("LC_ALL", "C.UTF-8");
    shell.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
    shell.output().unwrap().into()
}

#[test]
fn the_shell_loop_keeps_its_columns() {
    let page = std::fs::read_to_string(project("docs/output.md")).unwrap();
    let script = page.split("```").filter_map(|block| block.strip_prefix("sh\n")).find(|it| it.contains(" read -r "));
    let books: [(&[u8], &[u8]); 7] = [
        (br#"{"pages":1}"#, b" has 1 pages"),
        (br#"{"title":"","pages":2}"#, b" has 2 pages"),
        (br#"{"pages":3,"title":null}"#, b" has 3 pages"),
        (br#"{"title":"-n"}"#, b"-n has  pages"),
        (br#"{"title":" * C:\\c|$(x) '\"%s\\","pages":5}"#, br#" * C:\c|$(x) '"%s\ has 5 pages"#),
        (br#"{"title":"a\tb\r\nc\u001f","pages":6}"#, br"a\tb\r\nc\u001f has 6 pages"),
        (b"{\"title\":\"caf\xe9\",\"pages\":\"\xe9\"}", b"caf\xe9 has \xe9 pages"),
    ];
    let lines = |lines: [&[u8]; 7]| bstr::BString::from(lines.map(|line| [line, b"\n"].concat()).concat());
    let scratch = Scratch::default();
    scratch.write("fixtures/books.json", lines(books.map(|book| book.0)));
    for shell in ["sh", "bash"] {
        assert_eq!(run_script(shell, script.unwrap(), &scratch).stdout, lines(books.map(|book| book.1)), "{shell}");
    }
}
