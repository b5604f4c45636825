//! Roles, configuration, and the runners that carry a run out.
//!
//! An [`Engine`] turns a request into a `Run`: the log, tools, models and budget of its jobs. A
//! runner does what the run's coordinator decides, and each job is one agent on one tape. Imports go
//! one way: `launch` and `remote`, then `runner`, `run`, `reuse`, and last `jobs`.

mod agents;
mod api;
mod approver;
mod config;
mod error;
mod guidance;
mod jobs;
#[doc(hidden)]
pub mod remote;
mod rerun;
mod runner;
mod settings;

pub use agents::specialist::Specialist;
pub use api::{
    doctor::Checkup,
    engine::{Engine, EngineBuilder},
    inspect::CallResult,
    migrate::Migration,
    request::{Rerun, RunRequest},
    runs::{Runs, changes::ChangedFile},
    watch::FolderWatch,
};
pub use approver::Approver;
pub use config::Config;
pub use error::{Error, ErrorKind};
pub use runner::{Forecast, Prospect, handle::RunHandle};
pub use settings::options::RunOptions;
