//! Roles, configuration, and the runners that carry a run out.
//!
//! Each folder imports only from those below it here.
//!
//! | Folder | Holds |
//! |---|---|
//! | `api` | What callers use: the [`Engine`], its requests, the stored [`Runs`] and the worker |
//! | `remote` | Handing a run to workers, and carrying out their orders |
//! | `runner` | One run at work, which does what its coordinator decides |
//! | `rerun`, `history` | What earlier runs did, for a later one to reuse or to leave unharmed |
//! | `jobs` | Planning, doing a task, checking it and answering: each is one agent on one tape |
//! | `decisions` | What people decided about the cells of tables |
//! | `guidance` | Help for small models |
//! | `agents` | Which model, instructions and tools each role and specialist has |
//! | `workspace` | Which customer an engine works for, and what they may spend |
//! | `settings`, `config` | What one run was started with, and the config that all runs share |

mod agents;
mod api;
mod approver;
mod config;
mod decisions;
mod error;
mod guidance;
mod history;
mod jobs;
#[doc(hidden)]
pub mod remote;
mod rerun;
mod runner;
mod settings;
mod told;
mod workspace;

pub use agents::specialist::Specialist;
pub use api::{
    doctor::Checkup,
    engine::{Engine, EngineBuilder},
    inspect::CallResult,
    migrate::Migration,
    request::{Rerun, RunRequest},
    runs::{Runs, changes::ChangedFile, deletion::Pruned},
    typed_table::TypedTable,
    watch::FolderWatch,
};
#[doc(hidden)]
pub use api::{
    files::FolderFiles,
    launch::proposal::{Draft, Proposal},
    runs::{
        aftermath::GivenAnswer,
        sources::{SourceText, TableSources},
    },
    worker::{OrderError, Worker},
    workspaces::{StoredWorkspace, Workspaces},
};
pub use approver::Approver;
pub use config::Config;
pub use error::{Error, ErrorKind};
pub use runner::{Forecast, Prospect, handle::RunHandle};
pub use settings::options::RunOptions;
#[doc(hidden)]
pub use workspace::{Meter, Spending, SpendingLimit, WorkspaceId};
