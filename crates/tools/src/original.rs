//! A page of a file that a run read, for a person to check a quote on.

use std::collections::BTreeMap;

use taskloom_folder::Workspace;
use taskloom_formats::{
    Sought,
    documents::{MarkedPage, Source},
};
use taskloom_protocol::Digest;
use taskloom_tool::ToolError;

use crate::{members, toolbox::document_reader};

/// Page `number` of the file at `path`, if that is still as it was `seen`. The error is for a person.
pub fn original_page(
    workspace: &mut Workspace,
    (path, seen): (&str, &BTreeMap<String, Digest>),
    number: usize,
    sought: Sought<'_>,
) -> Result<MarkedPage, ToolError> {
    let (name, bytes) = members::read(workspace, path)
        .map_err(|_| "the file has been moved, deleted or put off limits since this run")?;
    if workspace.trace.seen != *seen {
        return Err("the file has changed since this run".into());
    }
    let reader = document_reader(&workspace.files);
    Ok(reader.marked_page(Source::of_file(&name, &bytes), number, sought)?)
}
