//! The memories that a stored run was given.

use taskloom_memory::Memory;
use taskloom_protocol::{RunId, ToldMemory};

use crate::{Error, ErrorKind, Runs, settings::Settings};

#[doc(hidden)]
impl Runs {
    /// The ids of those of the run's `told` memories that are no longer stored.
    pub async fn forgotten(&self, run: &RunId, told: &[ToldMemory]) -> Result<Vec<String>, Error> {
        let mut forgotten = Vec::new();
        if told.is_empty() {
            return Ok(forgotten);
        }
        let memory = self.memory_of(run).await?;
        for ToldMemory { id, .. } in told {
            match memory.get(id).await.map_err(Error::from) {
                Err(error) if error.kind() == ErrorKind::NotFound => forgotten.push(id.clone()),
                found => _ = found?,
            }
        }
        Ok(forgotten)
    }

    /// Forgets one of the run's memories, and gives the ids of all of them that are gone now.
    pub async fn forget(&self, run: &RunId, id: &str) -> Result<Vec<String>, Error> {
        let told = self.journal.state_without_outputs(run).await?.memories;
        if told.iter().all(|memory| memory.id != id) {
            return Err(Error::new(ErrorKind::NotFound, "the run was given no such memory"));
        }
        if self.forgotten(run, &told).await?.iter().all(|gone| gone != id) {
            self.memory_of(run).await?.forget(id).await?;
        }
        self.forgotten(run, &told).await
    }

    async fn memory_of(&self, run: &RunId) -> Result<Memory, Error> {
        let namespace = self.journal.settings::<Settings>(run).await?.options.namespace;
        let memory = &self.traces.memory;
        Ok(namespace.map_or_else(|| memory.clone(), |name| memory.namespace(&name)))
    }
}
