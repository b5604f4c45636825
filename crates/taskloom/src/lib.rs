//! Plan a goal as a graph of agent tasks, and run it like a build: each task starts the moment it
//! can, a killed run resumes, and a rerun redoes only what changed.
//!
//! ```no_run
//! use taskloom::{Config, Engine};
//!
//! # async fn example() -> Result<(), taskloom::Error> {
//! let engine = Engine::builder(Config::discover()?).build()?;
//! let report = engine.run("Compare the quotes in this folder and recommend one").await?;
//! println!("{}", report.answer.unwrap_or_default());
//! # Ok(())
//! # }
//! ```
//!
//! Start at [`Engine`]. [`tool`] and [`Group`] give agents your own functions, [`Model`] your own
//! model, and [`Approver`] your own policy.

pub use async_trait::async_trait;
pub use schemars;
pub use serde_json;
pub use taskloom_engine::{
    Approver, CallResult, ChangedFile, Checkup, Config, Engine, EngineBuilder, Error, ErrorKind,
    FolderWatch, Forecast, Migration, Prospect, Rerun, RunHandle, RunOptions, RunRequest, Runs,
    Specialist,
};
pub use taskloom_folder::changes::Undone;
pub use taskloom_formats::{ExportError, TableFormat};
pub use taskloom_model::{Diagnosis, Model};
pub use taskloom_protocol::{
    Approval, ApprovalId, Comparison, Decision, Denial, Difference, Doubt, DoubtKind, Effect,
    Event, EventKind, Evidence, FileWrite, Outcome, Passage, Plan, Question, QuestionId, Report,
    Review, Role, RunId, RunStatus, RunSummary, Step, TaskDifference, TaskId, TaskReport,
    TaskStatus, ToolCall, ToolSpec, Usage, WrittenFile,
};
pub use taskloom_tool::{Group, GroupInfo, IntoOutput, Output, Tool, ToolContext, ToolError, tool};

/// Long-term memory.
pub mod memory {
    pub use taskloom_memory::{Entry, Found, Kind, Memory, MemoryError};
}

/// Runs on Temporal workers.
#[cfg(feature = "temporal")]
pub mod temporal {
    pub use taskloom_temporal::{enable, work};
}

/// What a [`Model`] of your own takes and gives.
pub mod model {
    pub use taskloom_model::{
        Finish, ModelError, ModelErrorKind, ModelProfile, ModelProgress, ModelReply, ModelRequest,
        NextMove,
    };
    pub use taskloom_protocol::{Image, Message, Price, ToolResult, Turn};
}

/// Reading, writing and drawing [`Plan`]s.
pub mod plan {
    pub use taskloom_plan::{PlanError, draw, from_text, json_schema, load, to_text, warnings};
    pub use taskloom_protocol::{Call, Check, Input, TaskSpec};
}
