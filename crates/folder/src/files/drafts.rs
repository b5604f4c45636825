//! Clears away the drafts of writes that were killed. A resumed run looks at such a write again,
//! and so comes here.

use std::{io, path::Path};

use cap_std::{ambient_authority, fs::Dir};

use super::{Workspace, disk::DRAFT_PREFIX};

impl Workspace {
    /// Sweeps the folder that holds `name`, unless this toolbox has done so already.
    pub(super) fn sweep_drafts_beside(&self, name: &str) {
        let folder = Path::new(".").join(Path::new(name).parent().unwrap_or(Path::new("")));
        if self.files.swept.lock().insert(self.folder.root.join(&folder)) {
            // A draft that stays is hidden from every tool, so it is no reason to fail a write.
            _ = sweep(&self.folder.root, &folder);
        }
    }
}

fn sweep(root: &Path, folder: &Path) -> io::Result<()> {
    let folder = Dir::open_ambient_dir(root, ambient_authority())?.open_dir(folder)?;
    for entry in folder.entries()?.flatten() {
        // A living writer holds its draft's lock.
        if entry.file_name().to_string_lossy().starts_with(DRAFT_PREFIX)
            && entry.file_type()?.is_file()
            && entry.open().is_ok_and(|draft| draft.into_std().try_lock().is_ok())
        {
            entry.remove_file()?;
        }
    }
    Ok(())
}
