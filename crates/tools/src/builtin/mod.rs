//! The groups that need no other program. Their results are deterministic, the clock's aside,
//! because a rerun repeats reads and compares the text.

pub(crate) mod binary_names;
mod data;
mod math;
mod page;
mod read;
mod reader;
mod search;
mod time;
mod write;

use std::sync::Arc;

use taskloom_folder::Files;
use taskloom_formats::documents::DocumentReader;
use taskloom_tool::{Group, Reach};

pub use self::data::{
    QUERY_TABLE, SAVE_TABLE, TABLE_EXTENSIONS, TableOutline, is_table_file, outline_of_list,
    outline_tables,
};
use self::data::{SaveTable, WriteTable};
pub(crate) use self::data::{Sql, lists_group};
pub(crate) use self::reader::time_for_ocr;

pub(crate) fn groups(
    files: &Arc<Files>,
    documents: &Arc<DocumentReader>,
    sql: &Arc<Sql>,
) -> [Group; 5] {
    let write = write::group(files).tool(WriteTable(Arc::clone(sql)));
    [math::group(), time::group(), read::group(files, documents), write, data::group(sql)]
}

/// The group in which a table task saves its rows.
pub(crate) fn saving_group(files: &Arc<Files>) -> Group {
    Group::new("write", "").reach(Reach::Files).tool(SaveTable(Arc::clone(files)))
}
