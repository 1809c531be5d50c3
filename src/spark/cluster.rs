//! Starting the driver through `spark-submit`, and talking to it.
//!
//! The driver stops Spark and removes its folder as soon as the socket closes. So no way in which dumpq ends, Ctrl-C
//! and `kill -9` included, leaves a job behind, and no signal needs handling.

use std::env;
use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, ErrorKind, Read, Seek, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow};
use bstr::ByteSlice;
use tempfile::TempDir;

use super::exchange::Blocks;
use super::wire::{Command, END, FAILED, read_frame};
use crate::base::error::blame;

const DRIVER: &str = include_str!("driver.py");

const POLL: Duration = Duration::from_millis(20);

/// How long Spark may take to stop before it is killed.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Cluster {
    channel: BufReader<UnixStream>,
    submission: Submission,
}

/// A running `spark-submit`.
struct Submission {
    child: Child,
    /// All that it prints.
    log: File,
    /// The driver, the binary to ship and the socket, for this user alone.
    folder: TempDir,
}

impl Cluster {
    pub fn start(master: &str, settings: &[String]) -> Result<Self> {
        let program = find("spark-submit", "SPARK_HOME").context(
            "--spark needs spark-submit, which is neither on PATH nor under SPARK_HOME; `pip install pyspark` gives one",
        )?;
        let (folder, listener) = furnish().with_context(|| format!("cannot write in {}", env::temp_dir().display()))?;
        let log = tempfile::tempfile()?;
        let mut command = process::Command::new(&program);
        command.args(["--master", master, "--deploy-mode", "client"]);
        command.args(settings.iter().flat_map(|setting| ["--conf", setting]));
        command.arg(folder.path().join("dumpq.py")).arg(folder.path());
        // In a group of its own, Ctrl-C does not cut short its stopping.
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?).process_group(0);
        let child = command.spawn().with_context(|| format!("cannot start {}", program.display()))?;
        let mut submission = Submission { child, log, folder };
        let channel = BufReader::new(submission.accept(listener)?);
        Ok(Self { channel, submission })
    }

    pub fn ask(&mut self, command: &Command) -> Result<()> {
        let line = serde_json::to_string(command)? + "\n";
        // A driver that has gone may have left word why, which is the next answer.
        let _ = self.channel.get_mut().write_all(line.as_bytes());
        Ok(())
    }

    /// The next part of the answer to the latest command.
    pub fn answer(&mut self) -> Result<Option<Vec<u8>>> {
        match read_frame(&mut self.channel) {
            Ok((END, _)) => Ok(None),
            Ok((FAILED, why)) => Err(self.submission.failure("the Spark job failed", Some(&why))),
            Ok((_, body)) => Ok(Some(body)),
            Err(_) => Err(self.submission.failure("Spark stopped in the middle of the job", None)),
        }
    }

    /// The answer to a fetch.
    pub fn into_blocks(self) -> impl Blocks {
        let mut cluster = Some(self);
        std::iter::from_fn(move || {
            let block = cluster.as_mut()?.answer().transpose();
            cluster.take_if(|_| !matches!(block, Some(Ok(_))));
            block
        })
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = self.channel.get_ref().shutdown(Shutdown::Both);
    }
}

fn furnish() -> io::Result<(TempDir, UnixListener)> {
    let folder = tempfile::Builder::new().prefix("dumpq-").permissions(Permissions::from_mode(0o700)).tempdir()?;
    fs::write(folder.path().join("dumpq.py"), DRIVER)?;
    fs::copy(env::current_exe()?, folder.path().join("dumpq-task"))?;
    // An address holds about 100 bytes, so the folder goes by a short name where it has one.
    let handle = File::open(folder.path())?;
    let short = PathBuf::from(format!("/proc/self/fd/{}", handle.as_raw_fd()));
    let listener = UnixListener::bind(if short.is_dir() { &short } else { folder.path() }.join("socket"))?;
    listener.set_nonblocking(true)?;
    Ok((folder, listener))
}

/// A program in the `bin` of the folder that the variable `home` names, or else on `PATH`.
fn find(program: &str, home: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::var_os(home).map(|home| Path::new(&home).join("bin")).into_iter().chain(env::split_paths(&path));
    folders.filter(|folder| folder != "").map(|folder| folder.join(program)).find(|file| file.is_file())
}

impl Submission {
    fn accept(&mut self, listener: UnixListener) -> Result<UnixStream> {
        loop {
            let has_ended = self.child.try_wait()?.is_some();
            match listener.accept() {
                Ok((channel, _)) => return Ok(channel.set_nonblocking(false).map(|()| channel)?),
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error.into()),
                Err(_) if !has_ended => std::thread::sleep(POLL),
                // Spark's own settings may know of a Java, so it is looked for only now.
                Err(_) if find("java", "JAVA_HOME").is_none() => {
                    return Err(anyhow!("Spark needs Java 17 or later, which is neither on PATH nor under JAVA_HOME"));
                }
                Err(_) => return Err(self.failure("Spark did not start", None)),
            }
        }
    }

    /// An error that gives `why`, or else the likeliest line of the log, and says where the log is kept.
    fn failure(&mut self, what: &str, why: Option<&[u8]>) -> Error {
        let mut log = Vec::new();
        let _ = self.log.rewind().and_then(|()| self.log.read_to_end(&mut log));
        let mut lines = log.lines().rev().filter(|line| line.first().is_some_and(|first| !first.is_ascii_whitespace()));
        let telling = lines.clone().find(|line| ["Error", "Exception"].iter().any(|word| line.contains_str(word)));
        let why = why.or(telling).or_else(|| lines.next()).unwrap_or(b"it gave no reason").as_bstr();
        let keep = || {
            let mut file = tempfile::Builder::new().prefix("dumpq-spark-").suffix(".log").tempfile().ok()?;
            file.write_all(&log).ok()?;
            Some(format!("\nSpark's log is in {}", file.keep().ok()?.1.display()))
        };
        blame(anyhow!("{what}: {why}{}", keep().unwrap_or_default()), "")
    }
}

impl Drop for Submission {
    fn drop(&mut self) {
        // A driver that has yet to connect then finds that it cannot.
        let _ = fs::remove_file(self.folder.path().join("socket"));
        let started = Instant::now();
        while self.child.try_wait().is_ok_and(|status| status.is_none()) {
            if started.elapsed() > PATIENCE {
                let _ = self.child.kill();
            }
            std::thread::sleep(POLL);
        }
    }
}
