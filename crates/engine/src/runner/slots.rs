//! How many runs may be at work at once, and whose turn it is.

use std::sync::Arc;

use tokio::sync::{Mutex, Semaphore, SemaphorePermit};

pub(crate) struct RunSlots {
    shared: Arc<Semaphore>,
    /// What the others' runs cannot take up, however long they last.
    reserved: Semaphore,
    /// Held by the one run of this lane that waits for a shared slot, so that lanes take turns.
    head: Mutex<()>,
}

impl RunSlots {
    pub fn new(runs: usize) -> Self {
        let shared = Arc::new(Semaphore::new(runs.min(Semaphore::MAX_PERMITS)));
        Self { shared, reserved: Semaphore::new(0), head: Mutex::default() }
    }

    /// A share of these slots for one more customer, who also has one slot alone.
    pub fn lane(&self) -> Self {
        Self { shared: self.shared.clone(), reserved: Semaphore::new(1), head: Mutex::default() }
    }

    pub fn try_take(&self) -> Option<SemaphorePermit<'_>> {
        let shared = || self.head.try_lock().ok().and_then(|_head| self.shared.try_acquire().ok());
        self.reserved.try_acquire().ok().or_else(shared)
    }

    pub async fn take(&self) -> Option<SemaphorePermit<'_>> {
        let shared = async {
            let _head = self.head.lock().await;
            self.shared.acquire().await
        };
        tokio::select! {
            biased;
            slot = self.reserved.acquire() => slot.ok(),
            slot = shared => slot.ok(),
        }
    }
}
