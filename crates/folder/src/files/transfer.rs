//! Whole files on their way in and out, for a person who cannot reach the disk. The tools' rules on
//! what is off limits hold.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    path::Path,
};

use taskloom_protocol::ToolError;

use super::{
    MAX_FILES, WRITE_LOCK, Workspace,
    disk::{Source, is_absence, join},
    walk::Entry,
};

impl Workspace {
    /// The files that tools find, and hidden ones too, each with its size.
    pub fn sizes(&self) -> impl Iterator<Item = (String, u64)> {
        let sized = |entry| match entry {
            Entry::File(name) => self.folder.size(&name).map(|size| (name, size)),
            _ => None,
        };
        self.entries_under("", None, true).filter_map(sized).take(MAX_FILES)
    }

    /// Each file in the folder, with its size, whatever a listing leaves out.
    pub fn all_sizes(&self) -> Vec<(String, u64)> {
        let (mut folders, mut all) = (vec![String::new()], Vec::new());
        while let Some(folder) = folders.pop() {
            for entry in
                fs::read_dir(self.folder.root.join(&folder)).into_iter().flatten().flatten()
            {
                let name = join(&folder, &entry.file_name().to_string_lossy());
                match entry.metadata() {
                    Ok(it) if it.is_dir() => folders.push(name),
                    Ok(it) if it.is_file() => all.push((name, it.len())),
                    _link_or_gone => {}
                }
            }
        }
        all.sort();
        all
    }

    /// Opens a file, unless there is none.
    pub fn download(&self, path: &str) -> Result<Option<File>, ToolError> {
        let name = self.readable(path)?;
        // Nothing redacts the keys in raw bytes.
        if self.protectors(&name).next().is_some() {
            return Err(format!("`{name}` is one of taskloom's own files.").into());
        }
        match self.folder.disk.open_file(&name) {
            Err(error) if is_absence(&error) || error.kind() == ErrorKind::IsADirectory => Ok(None),
            file => Ok(Some(file.map_err(|error| cannot("read", path, &error))?)),
        }
    }

    /// Puts the rest of `content` at `path`, whole or not at all.
    pub fn upload(&self, path: &str, content: &File) -> Result<(), ToolError> {
        let (name, disk) = (self.writable(path)?, &self.folder.disk);
        let _lock = WRITE_LOCK.lock();
        let replaced =
            disk.look(&name).and_then(|old| disk.replace(&old, Source::Open(content), None));
        replaced.map_err(|error| cannot("write", path, &error))
    }

    /// Deletes a file, and says whether there was one. A link goes, and not what it leads to.
    pub fn delete(&self, path: &str) -> Result<bool, ToolError> {
        self.writable(path)?;
        let given = Path::new(path);
        let folder = given.parent().and_then(|folder| self.folder.locate(folder.to_str()?));
        let Some((folder, file)) = folder.zip(given.file_name()) else { return Ok(false) };
        let (name, disk) = (join(&folder, &file.to_string_lossy()), &self.folder.disk);
        let _lock = WRITE_LOCK.lock();
        let deleted = disk.look(&name).and_then(|old| match old.content {
            Some(_) => disk.remove(&old).map(|()| true),
            None => Ok(false),
        });
        deleted.map_err(|error| cannot("delete", path, &error))
    }
}

fn cannot(action: &str, path: &str, error: &io::Error) -> ToolError {
    format!("cannot {action} `{path}`: {error}.").into()
}
