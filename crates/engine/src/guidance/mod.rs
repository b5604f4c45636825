//! Help for small models.

pub(crate) mod first_look;
pub(crate) mod language;
pub(crate) mod small_model;
