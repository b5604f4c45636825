//! Reading, checking and drawing plans, and the scheduler that orders their tasks.
//!
//! Only [`load`] does IO. Nothing reads a clock, lets a hash map's order reach a decision or
//! recurses along the graph, so a chain of any allowed length is safe and every result repeats.

mod bindings;
pub mod draw;
mod error;
mod file;
mod graph;
mod reference;
mod reply;
mod scheduler;
mod schema;
mod shape;
mod shell;
mod table;
mod validate;

pub use bindings::{Bindings, bind, json_in};
pub use error::PlanError;
pub use file::{from_text, load, to_text};
pub use reference::head_of;
pub use reply::{TaskStream, deliverables_in, ignored_keys, parse_reply, refusal_in};
pub use scheduler::{Action, Node, Scheduler};
pub use schema::{json_schema, reply_schema};
pub use validate::{Catalog, doubts, validate, warnings};

/// The largest plan file, in bytes.
pub const MAX_BYTES: usize = 64 << 20;

/// The most tasks in a plan. They may all be in one chain.
pub const MAX_TASKS: usize = 200_000;

/// The deepest nesting of a schema, a call's argument or an input's value.
pub const MAX_NESTING: usize = 64;

/// How deep sub-plans may be nested. The tasks of the run's own plan are at depth 0.
pub const MAX_SUBPLAN_DEPTH: usize = 3;
/// The most tasks in one sub-plan.
pub const MAX_SUBPLAN_TASKS: usize = 100;
/// The most items of one `for_each` task.
pub const MAX_ITEMS: usize = 100_000;
