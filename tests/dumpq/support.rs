//! Running the binary in a scratch directory.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use proptest::test_runner::{Config, RngSeed};

/// A file or folder of the project.
pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The same few cases on every run. A test fails if it has to pass over more of them than it checks.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        max_global_rejects: cases,
        max_local_rejects: cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

pub struct Scratch(tempfile::TempDir);

impl Default for Scratch {
    fn default() -> Self {
        Self(tempfile::tempdir().unwrap())
    }
}

impl Scratch {
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// dumpq, ready to start in this directory.
    /// `DUMPQ` names another build to run, as the ignored tests need.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(std::env::var_os("DUMPQ").unwrap_or(env!("CARGO_BIN_EXE_dumpq").into()));
        command.args(args).current_dir(self.0.path());
        command
    }

    /// A shell has its background jobs ignore SIGINT, and their children inherit that.
    pub fn interruptible(&self, args: &[&str]) -> Command {
        let mut command = self.command(args);
        // SAFETY: `signal` may be called between fork and exec.
        unsafe { command.pre_exec(|| Ok(_ = libc::signal(libc::SIGINT, libc::SIG_DFL))) };
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        self.pipe(args, "")
    }

    pub fn pipe(&self, args: &[&str], input: impl AsRef<[u8]>) -> Run {
        let mut command = assert_cmd::Command::from_std(self.command(args));
        command.write_stdin(input.as_ref()).timeout(Duration::from_secs(120)).output().unwrap().into()
    }
}

#[derive(Debug, PartialEq)]
pub struct Run {
    /// None after a signal.
    pub code: Option<i32>,
    pub stdout: bstr::BString,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        Self { code: status.code(), stdout: stdout.into(), stderr: String::from_utf8_lossy(&stderr).into() }
    }
}

impl Run {
    /// Standard output of a run that must have succeeded.
    #[track_caller]
    pub fn bytes(self) -> Vec<u8> {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self.stdout.into()
    }

    #[track_caller]
    pub fn text(self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }

    /// Asserts the exit code, and that the message has each of `parts`.
    #[track_caller]
    pub fn fails(self, code: i32, parts: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        parts.iter().for_each(|part| assert!(self.stderr.contains(part), "no {part:?} in: {}", self.stderr));
        self
    }
}
