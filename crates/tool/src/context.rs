//! What a tool knows of the call that it serves.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use serde_json::Value;
use taskloom_folder::{FileView, Files, Overlay, Safeguard, Trace, Workspace, WorkspaceOptions};
use taskloom_protocol::{Digest, Image, TaskId, ToolError};

use crate::ListTable;

/// Who makes a call, as the caller of the gate knows it.
#[derive(Clone, Debug, Default)]
pub struct CallContext {
    /// The working folder.
    pub workdir: PathBuf,
    /// The calling task.
    pub task: Option<TaskId>,
    /// See [`ToolContext::idempotency_key`].
    pub idempotency_key: String,
    /// The files that this task has read or written so far, as it last saw them.
    pub seen: BTreeMap<String, Digest>,
    /// The files that its commands and searches have drawn on.
    pub opened: Arc<BTreeSet<String>>,
    /// The files that the call sees otherwise than they are on disk.
    pub overlay: Overlay,
    /// Whether a file tool only works out its changes, and leaves the disk alone.
    pub is_rehearsal: bool,
    /// What keeps the call from destroying anything, if it is part of a run.
    pub safeguard: Option<Safeguard>,
    /// The files that an earlier run made and this one is yet to make again.
    pub earlier_outputs: Arc<BTreeSet<String>>,
    /// The most tokens of text that the caller's model can take in one result, if there is a model.
    pub result_tokens: Option<u64>,
    /// The parts of files that this task has been shown so far.
    pub views: Vec<FileView>,
    /// The lists that SQL may name as tables.
    pub tables: BTreeMap<String, ListTable>,
    /// Whether the caller has a use for [`Output::data`](crate::Output::data).
    pub wants_data: bool,
    /// Whether the text goes into another call as it is, and so must hold no remarks.
    pub is_piped: bool,
}

impl From<&CallContext> for WorkspaceOptions {
    fn from(call: &CallContext) -> Self {
        Self {
            workdir: call.workdir.clone(),
            overlay: call.overlay.clone(),
            is_rehearsal: call.is_rehearsal,
            safeguard: call.safeguard.clone(),
            earlier_outputs: Arc::clone(&call.earlier_outputs),
        }
    }
}

/// Makes a named image file one that fits in a result of so many tokens. It is handed in, so that
/// no decoder lies beneath this crate.
pub type PrepareImage = fn(&str, &[u8], Option<u64>) -> Result<Image, String>;

/// The circumstances of one tool call.
#[derive(Debug)]
pub struct ToolContext {
    #[doc(hidden)]
    pub call: CallContext,
    pub(crate) prepare_image: PrepareImage,
    pub(crate) workspace: Option<String>,
    pub(crate) notes: Mutex<Notes>,
}

/// What the context was told during the call. The gate adds it to the result.
#[derive(Debug, Default)]
pub(crate) struct Notes {
    pub trace: Trace,
    pub images: Vec<Image>,
    pub data: Option<Value>,
    pub memories: Option<Vec<String>>,
}

impl ToolContext {
    /// The files that the task has read so far, each with its digest if that was noted.
    #[doc(hidden)]
    pub fn files_read(&self) -> BTreeMap<String, Option<Digest>> {
        let seen = self.call.seen.iter().map(|(path, digest)| (path.clone(), Some(digest.clone())));
        self.call.opened.iter().map(|path| (path.clone(), None)).chain(seen).collect()
    }

    /// The run's working folder.
    pub fn workdir(&self) -> &Path {
        &self.call.workdir
    }

    /// The name of the service's workspace whose run makes the call, if it has workspaces.
    pub fn workspace(&self) -> Option<&str> {
        self.workspace.as_deref()
    }

    /// The calling task. There is none for a call by hand, or one that checks whether an earlier
    /// result still holds.
    pub fn task(&self) -> Option<&TaskId> {
        self.call.task.as_ref()
    }

    /// Differs between calls, and stays the same when one call is repeated after a crash.
    pub fn idempotency_key(&self) -> &str {
        &self.call.idempotency_key
    }

    /// Shows the model an image beside the result's text. `bytes` is a PNG, JPEG, GIF, WebP, BMP or
    /// TIFF file, which is scaled down if need be, and `name` says what it shows.
    ///
    /// Fails if the file cannot be decoded, or if the call already has 16 images.
    pub async fn add_image(&self, name: &str, bytes: &[u8]) -> Result<(), ToolError> {
        let (prepare, tokens) = (self.prepare_image, self.call.result_tokens);
        let own_name = name.to_owned();
        let bytes = bytes.to_vec();
        let image = tokio::task::spawn_blocking(move || prepare(&own_name, &bytes, tokens));
        let image = image.await?.map_err(|reason| format!("cannot show `{name}`: {reason}."))?;
        let images = &mut self.notes.lock().images;
        if images.len() >= Image::MAX_PER_RESULT {
            return Err(
                format!("one result holds at most {} images.", Image::MAX_PER_RESULT).into()
            );
        }
        images.push(image);
        Ok(())
    }

    /// Gives a result that is otherwise text alone its [`Output::data`](crate::Output::data).
    pub fn set_data(&self, data: Value) {
        self.notes.lock().data = Some(data);
    }

    /// Does `work` in the working folder, and records what it read and wrote there even if it fails.
    #[doc(hidden)]
    pub async fn in_folder<T: Send + 'static>(
        &self,
        files: &Arc<Files>,
        work: impl FnOnce(&mut Workspace) -> Result<T, ToolError> + Send + 'static,
    ) -> Result<T, ToolError> {
        let (result, trace) = files.with_workspace(&self.call, work).await;
        self.notes.lock().trace = trace;
        result
    }

    /// Says which entries of the memory the result tells.
    #[doc(hidden)]
    pub fn set_memories(&self, ids: Vec<String>) {
        self.notes.lock().memories = Some(ids);
    }

    /// Says what the call did to the folder, where it found that out by itself.
    #[doc(hidden)]
    pub fn set_trace(&self, trace: Trace) {
        self.notes.lock().trace = trace;
    }
}
