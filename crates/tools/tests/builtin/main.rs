//! The gate and the built-in tools, driven as the agent loop drives them.

mod attachments;
#[cfg(feature = "documents")]
mod cache;
mod changes;
#[cfg(feature = "documents")]
mod documents;
mod gate;
mod guards;
mod images;
mod math;
#[cfg(feature = "documents")]
mod members;
#[cfg(feature = "documents")]
mod ocr;
#[cfg(feature = "documents")]
mod office;
mod overlay;
mod overwrites;
mod paths;
#[cfg(feature = "documents")]
mod pdf;
mod quotes;
mod read;
mod schema;
mod support;
mod tables;
mod toolbox;
mod write;
