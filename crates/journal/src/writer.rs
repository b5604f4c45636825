//! Rows on their way to the store. Appending never waits: one task commits whatever has gathered,
//! so a busy run pays for few commits.

use std::sync::Arc;

use parking_lot::Mutex;
use taskloom_protocol::{Event, EventKind, RunId, RunStatus};
use tokio::sync::{mpsc, oneshot};

use crate::{
    Fence, JournalError, Record,
    store::{Batch, Row, RowMaker, Store},
};

/// What a row must survive before its writer may go on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Durability {
    ProcessDeath,
    PowerCut,
}

pub(crate) struct Writer {
    orders: mpsc::UnboundedSender<Order>,
    maker: Mutex<RowMaker>,
}

enum Order {
    Append(Row, Option<RunStatus>),
    Confirm(Durability, oneshot::Sender<Result<(), JournalError>>),
}

impl Writer {
    /// Its commits fail, and store nothing, once one of `fences` has been raised again.
    pub(crate) fn spawn(store: Arc<Store>, run: RunId, fences: Vec<Fence>) -> Self {
        let (sender, orders) = mpsc::unbounded_channel();
        tokio::spawn(write(store, run, fences, orders));
        Self { orders: sender, maker: Mutex::default() }
    }

    pub(crate) fn append(&self, event: Option<&Event>, record: Option<Record>) {
        let status = event.and_then(|event| match event.kind {
            EventKind::RunResumed => Some(RunStatus::Running),
            EventKind::RunFinished { status, .. } => Some(status),
            _ => None,
        });
        // Held until the row is sent, so that rows are stored in the order that they were made.
        let mut maker = self.maker.lock();
        let row = maker.row(event, record);
        // A task that has gone is noticed at the next confirmation.
        let _ = self.orders.send(Order::Append(row, status));
    }

    /// Waits until all that was appended is stored.
    pub(crate) async fn confirm(&self, durability: Durability) -> Result<(), JournalError> {
        let (done, confirmed) = oneshot::channel();
        let _ = self.orders.send(Order::Confirm(durability, done));
        confirmed.await.map_err(|_| JournalError::storage("its writer has stopped"))?
    }
}

/// After a failure nothing more is written, because a log with a hole would lie.
async fn write(
    store: Arc<Store>,
    run: RunId,
    fences: Vec<Fence>,
    mut orders: mpsc::UnboundedReceiver<Order>,
) {
    let mut gathered = Vec::new();
    let mut health = Ok(());
    while orders.recv_many(&mut gathered, usize::MAX).await > 0 {
        let mut batch = Batch { fences: fences.clone(), ..Batch::default() };
        let mut waiting = Vec::new();
        for order in gathered.drain(..) {
            match order {
                Order::Append(row, status) => {
                    batch.rows.push(row);
                    batch.status = status.or(batch.status);
                }
                Order::Confirm(durability, done) => {
                    batch.synced |= durability == Durability::PowerCut;
                    waiting.push(done);
                }
            }
        }
        if batch.synced && batch.rows.is_empty() {
            // The rows to be synced went out just before, and only a commit that writes syncs.
            batch.rows.push(Row::default());
        }
        if health.is_ok() && !batch.rows.is_empty() {
            health = store.append(&run, batch).await;
        }
        for done in waiting {
            let _ = done.send(health.clone());
        }
    }
}
