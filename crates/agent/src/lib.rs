//! The one think-act-observe loop. Planner, executor, verifier, aggregator and summarizer are
//! configurations of it.
//!
//! Whatever an agent decides follows from its tape alone, never from a clock or another agent, so
//! running it again over the same tape takes the same path.

mod agent;
mod allowance;
mod brief;
mod budget;
mod cache;
mod calls;
mod condense;
mod cut_results;
mod history;
mod records;
mod repetition;
mod request;
mod session;
mod shrink;
mod stop;
mod tally;
mod trail;
mod window;

pub use agent::{Agent, Backend, Listener, Preamble};
pub use brief::{Brief, Section};
pub use budget::{Budget, Limits};
pub use cache::{
    EarlierJob, EarlierReplies, EarlierRuns, JobCache, JobName, Kept, Outlay, RECALLED, Recipe,
    Sources,
};
pub use calls::{Caller, History, Origin, RunFolder, ToolAccess, WorkSet};
pub use history::{prompt_tokens, tokens_of};
pub use records::{CallRecord, ModelRecord, Recheck, STEP_KINDS, steps_in, tools_in};
pub use session::Session;
pub use stop::Stop;
pub use tally::CallTally;
pub use trail::{MadeCall, Trail};
