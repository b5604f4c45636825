//! Bytes to a document, a table or an image, and a table back to bytes. Nothing here knows of
//! tools, and everything blocks.

pub mod documents;
mod export;
pub mod images;
pub mod result_size;
pub mod table;

pub use export::{ExportError, TableFormat};
