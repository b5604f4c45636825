//! A working folder's files, for a client that cannot reach the disk.

use std::{fs::File, sync::Arc};

use taskloom_folder::Workspace;
use taskloom_protocol::{ToolError, text::excerpt};
use taskloom_tool::Toolbox;

use crate::{Engine, Error, ErrorKind, RunOptions};

/// The files of one working folder.
pub struct FolderFiles {
    toolbox: Arc<Toolbox>,
    /// Whether the folder is the client's workspace. In the operator's, a client may do only what it
    /// could have a run do.
    is_clients_own: bool,
}

impl Engine {
    /// Deletes the decisions of the folder that runs with these options work in, and counts them.
    #[doc(hidden)]
    pub async fn delete_decisions(
        &self,
        options: RunOptions,
        item: Option<&str>,
    ) -> Result<usize, Error> {
        let folder = options.checked()?.folder();
        Ok(self.runs.delete_decisions(Some(&folder), item).await?.len())
    }

    /// The files of the folder that runs with these options work in.
    #[doc(hidden)]
    pub fn files(&self, options: RunOptions) -> Result<FolderFiles, Error> {
        let toolbox = self.scratch(options)?.toolbox;
        Ok(FolderFiles { toolbox, is_clients_own: self.workspace.is_some() })
    }
}

impl FolderFiles {
    /// The size of the largest file that a tool reads.
    pub fn max_file_bytes(&self) -> u64 {
        self.toolbox.files().config.max_file_mb.saturating_mul(1_000_000)
    }

    /// Each file's path and size.
    pub async fn list(&self) -> Result<Vec<(String, u64)>, Error> {
        match self.is_clients_own {
            true => self.reading(|folder| Ok(folder.all_sizes())).await,
            false => self.reading(|folder| Ok(folder.sizes().collect())).await,
        }
    }

    /// How many bytes the folder holds, without the file at `path`.
    pub async fn bytes_beside(&self, path: &str) -> Result<u64, Error> {
        let path = path.to_owned();
        self.writing(move |it| {
            let total: u64 = it.all_sizes().iter().map(|(_, bytes)| bytes).sum();
            Ok(total.saturating_sub(it.folder.size(&path).unwrap_or(0)))
        })
        .await
    }

    /// Opens a file.
    pub async fn open(&self, path: &str) -> Result<File, Error> {
        let name = path.to_owned();
        self.reading(move |folder| folder.download(&name)).await?.ok_or_else(|| no_file(path))
    }

    /// Refuses a path that cannot be written, before its content is sent.
    pub async fn check_writable(&self, path: &str) -> Result<(), Error> {
        let path = path.to_owned();
        self.writing(move |folder| folder.writable(&path).map(drop)).await
    }

    /// Creates or replaces a file, whole or not at all.
    pub async fn put(&self, path: &str, content: File) -> Result<(), Error> {
        let path = path.to_owned();
        self.writing(move |folder| folder.upload(&path, &content)).await
    }

    /// Deletes a file.
    pub async fn delete(&self, path: &str) -> Result<(), Error> {
        let name = path.to_owned();
        let was_there = self.writing(move |folder| folder.delete(&name)).await?;
        was_there.then_some(()).ok_or_else(|| no_file(path))
    }

    async fn reading<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Workspace) -> Result<T, ToolError> + Send + 'static,
    ) -> Result<T, Error> {
        self.if_offered("read", work).await
    }

    async fn writing<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Workspace) -> Result<T, ToolError> + Send + 'static,
    ) -> Result<T, Error> {
        self.if_offered("write", work).await
    }

    async fn if_offered<T: Send + 'static>(
        &self,
        group: &str,
        work: impl FnOnce(&mut Workspace) -> Result<T, ToolError> + Send + 'static,
    ) -> Result<T, Error> {
        if !self.is_clients_own && !self.toolbox.offers(group) && !self.toolbox.offers("shell") {
            let message =
                format!("this needs the tool group `{group}`, which is not on offer here");
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        self.toolbox.in_folder(&Default::default(), work).await.map_err(Error::invalid)
    }
}

fn no_file(path: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no file `{}`", excerpt(path, 300)))
}
