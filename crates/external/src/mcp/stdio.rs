//! The process of a stdio server. A task watches it, so its standard error never fills up and its
//! death is noticed even while a child of its own holds the pipes.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::future::maybe_done;
use parking_lot::Mutex;
use tokio::{
    io::AsyncReadExt,
    process::{ChildStderr, ChildStdin, ChildStdout},
    sync::watch,
    task::AbortHandle,
    time::timeout,
};

use super::ServerAddress;
use crate::{
    capture::Capture,
    launch,
    process::{DRAIN_TIME, Ending, Pipes, ProcessGroup},
};

/// How long a server has to exit once its connection is closed.
const GRACE: Duration = Duration::from_millis(500);

/// Dropping it kills the server and all that it started.
pub(super) struct ServerProcess {
    stderr: Arc<Mutex<Capture>>,
    ending: watch::Receiver<Option<Ending>>,
    watcher: AbortHandle,
}

impl ServerProcess {
    pub fn start(server: &ServerAddress) -> Result<(Self, (ChildStdout, ChildStdin)), String> {
        let ServerAddress { config, workdir, workspace, .. } = server;
        let mut command =
            launch::from_words(&config.words(), config.cwd.as_deref().unwrap_or(workdir))?;
        launch::pass_environment(&mut command, &config.pass_env, &config.env);
        launch::pass_workspace(&mut command, workspace.as_deref());
        let (group, Pipes { stdin, stdout, stderr }) = ProcessGroup::spawn(command)
            .map_err(|error| launch::spawn_failure(&config.command, &error))?;
        let capture = Arc::new(Mutex::new(Capture::new(2000)));
        let (report, ending) = watch::channel(None);
        let watcher = tokio::spawn(watch_over(group, stderr, Arc::clone(&capture), report));
        Ok((Self { stderr: capture, ending, watcher: watcher.abort_handle() }, (stdout, stdin)))
    }

    /// Waits until the server is gone. None if it was we who killed it.
    async fn gone(&self) -> Option<Ending> {
        *self.ending.clone().wait_for(Option::is_some).await.ok()?
    }

    /// A broken connection is usually a symptom: this gives the exit, if one follows soon.
    pub async fn exit(&self) -> Option<Ending> {
        timeout(GRACE, self.gone()).await.ok()?
    }

    /// Waits until the server is gone and its last reply has had time to be read.
    pub async fn lost(&self) {
        self.gone().await;
        tokio::time::sleep(DRAIN_TIME).await;
    }

    pub fn has_exited(&self) -> bool {
        self.ending.borrow().is_some()
    }

    pub fn stderr(&self) -> String {
        self.stderr.lock().to_string()
    }

    /// Gives the server a moment to exit by itself, and kills it.
    pub async fn stop(&self) {
        self.exit().await;
        self.watcher.abort();
        self.gone().await;
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        self.watcher.abort();
    }
}

async fn watch_over(
    mut group: ProcessGroup,
    mut stderr: ChildStderr,
    capture: Arc<Mutex<Capture>>,
    report: watch::Sender<Option<Ending>>,
) {
    let mut drain = pin!(maybe_done(async {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(read @ 1..) = stderr.read(&mut buffer).await {
            capture.lock().push(&buffer[..read]);
        }
    }));
    let status = tokio::select! {
        status = group.wait() => status,
        () = drain.as_mut() => group.wait().await,
    };
    drop(group);
    let _ = timeout(DRAIN_TIME, drain).await;
    report.send_replace(status.ok().map(Ending::Exited));
}
