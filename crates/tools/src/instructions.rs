//! A file that a person wrote for agents to follow.

use taskloom_folder::{Overlay, Workspace};
use taskloom_protocol::saved_text;
use taskloom_tool::{ToolError, Toolbox};

/// The text of the file `name`, if it exists under `overlay`.
pub async fn read_instructions(
    toolbox: &Toolbox,
    overlay: &Overlay,
    name: &'static str,
    max_bytes: usize,
) -> Result<Option<String>, ToolError> {
    let read = move |workspace: &mut Workspace| {
        let folder = &workspace.folder;
        // By the listing, since some disks would open `agents.md` under this name.
        if !folder.exists(name) || !folder.names_at_top().any(|it| it == name) {
            return Ok(None);
        }
        if folder.size(name).is_some_and(|size| size > max_bytes as u64) {
            return Err(format!("it is larger than {} KiB", max_bytes >> 10).into());
        }
        let text = saved_text(&workspace.read(name)?.1)?;
        Ok(Some(workspace.files.surroundings.redact(text)))
    };
    toolbox.in_folder(overlay, read).await
}
