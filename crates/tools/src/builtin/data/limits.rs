//! Bounds a query's time and memory. A query sorts in memory and writes no temporary file, so the
//! disk needs no bound.
//!
//! SQLite counts memory for the whole process, so a query that is stopped for it may be innocent.
//! It is then run again while nothing else is.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use parking_lot::RwLock;
use rusqlite::{Connection, ErrorCode};
use taskloom_folder::Workspace;

/// Often enough that even rows of the largest values overshoot by little.
const STEPS_BETWEEN_CHECKS: i32 = 100;
const LEAST_MEMORY: u64 = 32_000_000;

/// Shared by the running queries, and exclusive to one that runs alone.
static ALLOCATING: RwLock<()> = RwLock::new(());

/// Why a query gave no result.
#[derive(Debug, thiserror::Error)]
pub(super) enum QueryError {
    #[error("the query ran longer than {0:?}.")]
    Time(Duration),
    #[error(
        "the query needs more than {} MB of memory. Sort fewer rows or columns, and make sure \
         that a recursion ends.",
        .0 / 1_000_000
    )]
    Memory(u64),
    #[error(transparent)]
    Sql(#[from] rusqlite::Error),
}

pub(super) struct Limits {
    time: Duration,
    memory: u64,
    abandoned: Arc<AtomicBool>,
}

impl Limits {
    pub fn of(workspace: &Workspace) -> Self {
        Self {
            time: Duration::from_secs(workspace.files.config.query_timeout_s),
            memory: memory_limit(workspace),
            abandoned: Arc::clone(&workspace.abandoned),
        }
    }

    /// Does `work` on `connection`, twice if need be.
    pub fn run<T>(
        &self,
        connection: &mut Connection,
        work: impl Fn(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, QueryError> {
        let shared = ALLOCATING.read();
        let result = self.attempt(connection, &work);
        drop(shared);
        match result {
            Err(QueryError::Memory(_)) => {
                let _alone = ALLOCATING.write();
                self.attempt(connection, &work)
            }
            result => result,
        }
    }

    fn attempt<T>(
        &self,
        connection: &mut Connection,
        work: impl Fn(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, QueryError> {
        let started = Instant::now();
        let time = self.time;
        let abandoned = Arc::clone(&self.abandoned);
        let is_late = move || abandoned.load(Ordering::Relaxed) || started.elapsed() > time;
        let ceiling = sqlite_memory().saturating_add(self.memory);
        let should_stop = {
            let is_late = is_late.clone();
            move || is_late() || sqlite_memory() > ceiling
        };
        connection.progress_handler(STEPS_BETWEEN_CHECKS, Some(should_stop))?;
        work(connection).map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::OperationInterrupted) if is_late() => QueryError::Time(self.time),
            Some(ErrorCode::OperationInterrupted) => QueryError::Memory(self.memory),
            _ => QueryError::Sql(error),
        })
    }
}

/// What a query may use while it runs, and what the loaded tables may keep, in bytes.
pub(super) fn memory_limit(workspace: &Workspace) -> u64 {
    workspace.max_file_bytes().saturating_mul(4).max(LEAST_MEMORY)
}

/// SQLite's own heap limit is no use here, as it would fail the journal's writes too.
#[expect(unsafe_code, reason = "rusqlite does not wrap this function")]
fn sqlite_memory() -> u64 {
    // SAFETY: it takes no arguments, and reads a counter under SQLite's own lock.
    unsafe { rusqlite::ffi::sqlite3_memory_used() }.unsigned_abs()
}
