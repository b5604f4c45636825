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
    Approver, Config, Engine, EngineBuilder, Error, ErrorKind, FolderWatch, Migration, Pruned,
    Rerun, RunHandle, RunOptions, RunRequest, Runs, Specialist, TypedTable,
};
pub use taskloom_folder::changes::Undone;
pub use taskloom_model::Model;
pub use taskloom_protocol::{
    Accuracy, Approval, ApprovalId, Cell, CellId, CellStatus, Decision, Denial, Doubt, DoubtKind,
    EarlierDecision, Effect, Event, EventKind, Evidence, FileWrite, Outcome, Passage, Plan,
    Question, QuestionId, Report, Review, Role, RunDoubt, RunId, RunStatus, RunSummary, Step,
    TableReview, TaskId, TaskReport, TaskStatus, ToldMemory, ToolCall, ToolSpec, Usage, Verdict,
    WrittenFile,
};
pub use taskloom_tool::{Group, IntoOutput, Output, Tool, ToolContext, ToolError, tool};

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

/// Reading [`Plan`]s, and their parts.
pub mod plan {
    pub use taskloom_plan::{PlanError, from_text, load};
    pub use taskloom_protocol::{Call, Check, Column, ColumnType, Files, Input, Table, TaskSpec};
}
