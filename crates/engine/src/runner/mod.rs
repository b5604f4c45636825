//! Carries out what a run's `Coordinator` decides. All that is here serves both the runner in this
//! process and workers, but for `local`, `early` and `forecast`.

mod audit;
pub(crate) mod conclusion;
pub(crate) mod deadlines;
mod driver;
mod early;
mod estimate;
mod forecast;
pub(crate) mod handle;
pub(crate) mod inbox;
mod local;
pub(crate) mod preflight;
pub(crate) mod questions;
mod reusing;
pub(crate) mod run;
pub(crate) mod slots;
pub(crate) mod steps;

pub(crate) use driver::{Host, drive};
pub(crate) use estimate::Estimate;
pub(crate) use forecast::forecast;
pub use forecast::{Forecast, Prospect};
pub(crate) use reusing::attempt;
