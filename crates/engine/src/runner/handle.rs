//! The caller's hold on a run that is under way.

use std::{
    fmt,
    pin::Pin,
    task::{Context, Poll},
};

use futures::Stream;
use taskloom_protocol::{Event, Report, RunId, RunStatus};
use tokio::{sync::mpsc, task::JoinHandle};

use crate::{Error, ErrorKind};

/// A run that is under way, and the stream of its events.
///
/// The run goes on whether or not its events are read; unread ones are kept. Dropping the handle
/// interrupts the run, which can then be resumed. [`Self::detach`] lets it go on.
#[must_use = "dropping the handle interrupts the run"]
pub struct RunHandle {
    id: RunId,
    events: mpsc::UnboundedReceiver<Event>,
    /// The run also stops when this is dropped.
    stop: mpsc::UnboundedSender<RunStatus>,
    driver: JoinHandle<Report>,
}

impl RunHandle {
    pub(crate) fn new(
        id: RunId,
        events: mpsc::UnboundedReceiver<Event>,
        stop: mpsc::UnboundedSender<RunStatus>,
        driver: JoinHandle<Report>,
    ) -> Self {
        Self { id, events, stop, driver }
    }

    /// The run's id.
    pub fn id(&self) -> &RunId {
        &self.id
    }

    /// The next event, or `None` once the run has stopped. It is safe to use in `select!`.
    pub async fn next_event(&mut self) -> Option<Event> {
        self.events.recv().await
    }

    /// Stops the run as `cancelled`.
    pub fn cancel(&self) {
        let _ = self.stop.send(RunStatus::Cancelled);
    }

    /// Stops the run as `interrupted`, as a signal does.
    pub fn interrupt(&self) {
        let _ = self.stop.send(RunStatus::Interrupted);
    }

    /// Lets the run go on unwatched, for as long as the runtime does.
    pub fn detach(self) {
        tokio::spawn(self.report());
    }

    /// Waits for the run to stop. However the run went, that is in the report and is no error.
    pub async fn report(self) -> Result<Report, Error> {
        let Self { events, stop: _keep_running, driver, .. } = self;
        drop(events);
        driver.await.map_err(|error| {
            Error::new(ErrorKind::Internal, format!("the run was torn down: {error}"))
        })
    }
}

impl Stream for RunHandle {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event>> {
        self.events.poll_recv(context)
    }
}

impl fmt::Debug for RunHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunHandle").field("id", &self.id).finish_non_exhaustive()
    }
}
