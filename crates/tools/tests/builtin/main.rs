//! The gate and the built-in tools, driven as the agent loop drives them.

mod attachments;
#[cfg(feature = "documents")]
mod cache;
mod changes;
#[cfg(feature = "documents")]
mod columns;
#[cfg(feature = "documents")]
mod decks;
#[cfg(feature = "documents")]
mod documents;
mod gate;
mod guards;
#[cfg(feature = "documents")]
mod html;
mod images;
#[cfg(feature = "documents")]
mod looks;
#[cfg(feature = "documents")]
mod mail;
mod marks;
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
#[cfg(feature = "documents")]
mod pdf_marks;
#[cfg(feature = "documents")]
mod pdf_tables;
mod quotes;
mod read;
mod schema;
#[cfg(feature = "documents")]
mod sheets;
mod support;
mod tables;
mod toolbox;
mod write;
