//! Child processes that cannot outlive their owner, even one that is killed outright.
//!
//! Each child joins a new process group, whose leader is a small watchdog that waits on a pipe
//! from us. However we die, the kernel closes the pipe and the watchdog kills the group. Unlike a
//! parent-death signal, this reaches grandchildren and does not depend on the spawning thread.
//! The watchdog also holds the group's id, so that our own kill can never hit a recycled one.

use std::{
    fmt, io,
    pin::pin,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use futures::future::maybe_done;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    time::{sleep, timeout},
};

use super::capture::Capture;

const WATCHDOG: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

/// How long to go on reading a pipe that something outside the group still holds open.
pub(super) const DRAIN_TIME: Duration = Duration::from_millis(500);

/// A stream that carries more than this comes from a runaway.
const FLOOD_BYTES: u64 = 256 << 20;

/// A child and all that it starts. Dropping it kills them.
#[derive(Debug)]
pub(super) struct ProcessGroup {
    child: Child,
    watchdog: Child,
}

/// Our ends of a child's standard streams.
pub(super) struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

impl ProcessGroup {
    pub fn spawn(mut command: Command) -> io::Result<(Self, Pipes)> {
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let group = pid(&watchdog).ok_or(io::ErrorKind::BrokenPipe)?;
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(group.as_raw_pid())
            .spawn()?;
        match (child.stdin.take(), child.stdout.take(), child.stderr.take()) {
            (Some(stdin), Some(stdout), Some(stderr)) => {
                Ok((Self { child, watchdog }, Pipes { stdin, stdout, stderr }))
            }
            _ => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }

    /// Waits for the child itself, and not for what it started.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // The child may have founded a group of its own, as `timeout` does. If not, that kill
        // finds nobody, which is the only way in which either can fail.
        for leader in [&self.watchdog, &self.child].into_iter().filter_map(pid) {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

/// None once the process has been reaped, when its id may be another's.
fn pid(process: &Child) -> Option<Pid> {
    Pid::from_raw(process.id()?.try_into().ok()?)
}

/// The bounds of one [`run`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub time: Duration,
    pub stdout_bytes: usize,
    pub stderr_bytes: usize,
}

/// Why a process is over. It displays as a predicate, such as "exited with code 2".
#[derive(Clone, Copy, Debug)]
pub(super) enum Ending {
    Exited(ExitStatus),
    TimedOut(Duration),
    Flooded,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => match status.code() {
                Some(code) => write!(f, "exited with code {code}"),
                None => write!(f, "was ended by {status}"),
            },
            Self::TimedOut(limit) => write!(f, "timed out after {limit:?} and was stopped"),
            Self::Flooded => write!(f, "printed over {} MiB and was stopped", FLOOD_BYTES >> 20),
        }
    }
}

/// What a [`run`] came to.
#[derive(Debug)]
pub(super) struct Finished {
    pub ending: Ending,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        matches!(self.ending, Ending::Exited(status) if status.success())
    }

    /// Both streams, standard output first.
    pub fn output(&self) -> String {
        match (self.stdout.as_str(), self.stderr.as_str()) {
            (only, "") | ("", only) => only.to_owned(),
            (stdout, stderr) => format!("{stdout}\n[standard error]\n{stderr}"),
        }
    }

    /// Says how `subject` ended, and quotes its output.
    pub fn failure(&self, subject: &str) -> String {
        match self.output().as_str() {
            "" => format!("{subject} {}, with no output", self.ending),
            output => format!("{subject} {}:\n{output}", self.ending),
        }
    }
}

/// Runs `command` on `input`. Its group is gone when this returns or is dropped.
pub(super) async fn run(command: Command, input: &[u8], limits: Limits) -> io::Result<Finished> {
    finish(ProcessGroup::spawn(command)?, input, limits).await
}

/// As [`run`], for a process that has been started.
pub(crate) async fn finish(
    (mut group, pipes): (ProcessGroup, Pipes),
    input: &[u8],
    limits: Limits,
) -> io::Result<Finished> {
    let Pipes { mut stdin, stdout, stderr } = pipes;
    let mut out = Capture::new(limits.stdout_bytes);
    let mut err = Capture::new(limits.stderr_bytes);
    let ending = {
        let feed = async move {
            // A program is free not to read its input.
            let _ = stdin.write_all(input).await;
            Ok(())
        };
        let mut streams = pin!(maybe_done(async {
            tokio::try_join!(feed, collect(stdout, &mut out), collect(stderr, &mut err))
        }));
        let flooded = async {
            streams.as_mut().await;
            match streams.as_mut().output_mut() {
                Some(Err(ending)) => *ending,
                _ => std::future::pending().await,
            }
        };
        let ending = tokio::select! {
            status = group.wait() => Ending::Exited(status?),
            ending = flooded => ending,
            () = sleep(limits.time) => Ending::TimedOut(limits.time),
        };
        // Killing what is left in the background closes its copies of the pipes.
        drop(group);
        let _ = timeout(DRAIN_TIME, streams).await;
        ending
    };
    Ok(Finished { ending, stdout: out.to_string(), stderr: err.to_string() })
}

async fn collect(mut pipe: impl AsyncRead + Unpin, capture: &mut Capture) -> Result<(), Ending> {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(read @ 1..) = pipe.read(&mut buffer).await {
        capture.push(&buffer[..read]);
        if capture.total() > FLOOD_BYTES {
            return Err(Ending::Flooded);
        }
    }
    Ok(())
}
