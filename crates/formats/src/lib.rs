//! Bytes to a document, a table or an image, a table back to bytes, and finding a quote. Nothing
//! here knows of tools, and everything blocks.

pub mod documents;
mod export;
pub mod images;
mod quotes;
pub mod result_size;
pub mod table;

pub use export::{
    CheckedTable, Edit, ExportError, Revision, SavedTable, SheetContent, TableFormat, TableWriter,
    WithSheet,
};
pub use quotes::{Place, PlaceIndex, QuoteIndex, QuoteSource, Sought};
