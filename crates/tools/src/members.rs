//! The files inside archives and mails, which are read as if those were folders:
//! `inbox.zip/1.eml/nda.pdf`. Nothing is unpacked to disk.

use std::sync::Arc;

use parking_lot::Mutex;
use taskloom_folder::Workspace;
use taskloom_formats::documents::{Members, has_members};
use taskloom_protocol::text::excerpt;
use taskloom_tool::ToolError;

/// The archive or mail in the folder that `path` leads into, and the rest of the path.
fn split<'p>(workspace: &Workspace, path: &'p str) -> Option<(&'p str, &'p str)> {
    let mut splits = path.match_indices('/').map(|(at, _)| (&path[..at], &path[at + 1..]));
    splits.find(|(outer, _)| has_members(outer) && workspace.folder.is_file(outer))
}

/// Whether `path` leads into an archive or a mail.
pub(crate) fn is_member(workspace: &Workspace, path: &str) -> bool {
    split(workspace, path).is_some_and(|(_, inner)| !inner.is_empty())
}

/// Whether `path` is a file of the folder, or of an archive or a mail in it.
pub(crate) fn is_file(workspace: &Workspace, path: &str) -> bool {
    match split(workspace, path) {
        Some((outer, inner)) => {
            open(workspace, outer).is_ok_and(|it| it.paths().any(|it| it == inner))
        }
        None => workspace.folder.is_file(path),
    }
}

/// As [`Workspace::read`], for members too. The task has then seen the file that holds one.
pub(crate) fn read(workspace: &mut Workspace, path: &str) -> Result<(String, Vec<u8>), ToolError> {
    let Some((outer, inner)) = split(workspace, path) else { return workspace.read(path) };
    let (outer, bytes) = workspace.read(outer)?;
    let name = format!("{outer}/{inner}");
    let shown = excerpt(&name, 300);
    if workspace.files.is_off_limits(&name) {
        return Err(format!("`{shown}` is off limits, as it may hold secrets.").into());
    }
    let members = Members::of(&outer, bytes, workspace.max_file_bytes());
    match members.and_then(|members| members.read(inner)) {
        Ok(Some(bytes)) => Ok((name, bytes)),
        Ok(None) => {
            Err(format!("there is no `{shown}`. Read `{outer}` to see what it holds.").into())
        }
        Err(reason) => Err(format!("cannot read `{shown}`: {reason}.").into()),
    }
}

/// The names of the members of the file `name`, if it has any.
pub(crate) fn names_in(workspace: &Workspace, name: &str) -> Result<Vec<String>, String> {
    let members = has_members(name).then(|| open(workspace, name)).transpose()?;
    let names = members.iter().flat_map(Members::paths).map(|path| format!("{name}/{path}"));
    Ok(names.filter(|name| !workspace.files.is_off_limits(name)).collect())
}

/// Reads many files without noting them as seen, and opens an archive once for all its members.
#[derive(Default)]
pub(crate) struct BulkReader(Mutex<Option<(String, Arc<Members>)>>);

impl BulkReader {
    pub fn read(&self, workspace: &Workspace, name: &str) -> Result<Vec<u8>, String> {
        let Some((outer, inner)) = split(workspace, name) else { return bytes_of(workspace, name) };
        let mut last = self.0.lock();
        let members = match &*last {
            Some((opened, members)) if opened == outer => Arc::clone(members),
            _ => Arc::clone(&last.insert((outer.to_owned(), open(workspace, outer)?.into())).1),
        };
        drop(last);
        members.read(inner)?.ok_or_else(|| GONE.into())
    }
}

const GONE: &str = "it is no longer there";

fn open(workspace: &Workspace, name: &str) -> Result<Members, String> {
    Members::of(name, bytes_of(workspace, name)?, workspace.max_file_bytes())
}

fn bytes_of(workspace: &Workspace, name: &str) -> Result<Vec<u8>, String> {
    let target = workspace.folder.locate(name).ok_or(GONE)?;
    let bytes = workspace.folder.read(&target, workspace.max_file_bytes());
    bytes.map_err(|error| error.to_string())?.ok_or_else(|| GONE.into())
}
