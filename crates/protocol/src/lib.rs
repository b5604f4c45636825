//! The ids, messages, plans, events and reports that taskloom's crates share. No IO.

mod accuracy;
mod approval;
mod cell;
mod comparison;
pub mod dates;
mod digest;
mod doubt;
mod event;
mod files;
mod id;
mod image;
pub mod json;
pub mod keys;
mod message;
mod passage;
mod plan;
mod question;
mod report;
mod row_schema;
mod saved_text;
mod state;
mod table;
pub mod text;
mod usage;
mod work;

pub use accuracy::Accuracy;
pub use approval::{Approval, Decision, Review};
pub use cell::{
    Cell, CellId, CellStatus, EarlierDecision, Fingerprint, TableRecord, TableReview, Verdict,
};
pub use comparison::{Comparison, Difference, TaskDifference};
pub use digest::Digest;
pub use doubt::{Doubt, DoubtKind, RunDoubt};
pub use event::{Event, EventKind, Outcome, Role};
pub use files::{FileWrite, WrittenFile};
pub use id::{ApprovalId, QuestionId, RunId, TaskId};
pub use image::Image;
pub use message::{Effect, Message, ToolCall, ToolError, ToolResult, ToolSpec, Turn};
pub use passage::Passage;
pub use plan::{Call, Check, Input, Plan, TaskSpec};
pub use question::Question;
pub use report::{
    Denial, Evidence, Report, RunStatus, RunSummary, Step, TaskReport, TaskStatus, ToldMemory,
};
pub use saved_text::{NotUtf8, saved_text};
pub use state::{OpenApprovals, Questions, RunState, Subplan, TableEntry, TaskState};
pub use table::{Column, ColumnType, Files, Table};
pub use usage::{Price, Usage};
pub use work::{AgentTask, Work};
