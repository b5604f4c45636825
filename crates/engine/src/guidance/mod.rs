//! Help for small models, behind one seam.
//!
//! A job consults the [`Guide`] of its model at a few fixed points, and never asks what kind of model
//! it has. Everything here is a heuristic for one kind. A check that helps every model is the jobs'.

mod first_look;
mod guide;
mod language;
mod planning;
mod small_change;
mod small_model;
mod small_plan;
mod small_table;
mod steering;

pub(crate) use guide::{Guide, GuidedTask, Objection, PlanFormat, Planning};
pub(crate) use steering::Steering;
use taskloom_model::{Guidance, ModelConfig, ToolProtocol};

/// The guidance that a model is set up for. One without native tool calls is mostly small.
pub(crate) fn setting(model: &ModelConfig) -> Guidance {
    model.guidance.unwrap_or(match model.tool_protocol {
        Some(ToolProtocol::Text) => Guidance::Small,
        _ => Guidance::None,
    })
}

pub(crate) fn guide(guidance: Guidance) -> &'static dyn Guide {
    match guidance {
        Guidance::None => &guide::Unguided,
        Guidance::Small => &small_model::SmallModel,
    }
}
