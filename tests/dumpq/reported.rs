//! Inputs that once gave a wrong answer. Each folder has a shell `cmd`, its `expected` output, and `why` it is there.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::support::{Run, Scratch, project};

#[test]
fn reported_inputs_give_the_right_answer() {
    let tools = Path::new(env!("CARGO_BIN_EXE_dumpq")).parent().unwrap();
    let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
    for case in project("tests/data/reported").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let (scratch, mut shell) = (Scratch::default(), Command::new("bash"));
        shell.args(["-c", r#"cp -R "$0"/. . && bash -e -o pipefail cmd"#]).arg(&case);
        let output = shell.current_dir(scratch.path("")).env("PATH", &path).stdin(Stdio::null()).output();
        let run = Run::from(output.unwrap());
        assert_eq!((run.code, run.stdout), (Some(0), scratch.read("expected").into()), "{case:?}: {}", run.stderr);
    }
}
