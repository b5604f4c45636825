//! What a tool is, and what passes in and out of a call.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use taskloom_folder::{FileView, Overlay, Trace, WorkspaceOptions};
use taskloom_protocol::{Digest, Image, TaskId, ToolError, ToolSpec};

use crate::ListTable;

/// Something that an agent can do.
///
/// Calls come from many agents at once, with arguments that already meet the schema. A call is
/// cancelled by dropping its future. An error or a panic goes back to the model as the result.
#[async_trait]
pub trait Tool: Send + Sync {
    /// The tool's name, description, schema and effect.
    fn spec(&self) -> ToolSpec;

    /// Does the work, and gives the text that the model reads.
    async fn call(&self, arguments: Value, context: &ToolContext) -> Result<String, ToolError>;

    /// What the call would do, for the person who approves it. By default they see the arguments.
    async fn preview(&self, _arguments: &Value, _context: &ToolContext) -> Option<String> {
        None
    }
}

#[async_trait]
impl<T: Tool + ?Sized> Tool for Arc<T> {
    fn spec(&self) -> ToolSpec {
        T::spec(self)
    }

    async fn call(&self, arguments: Value, context: &ToolContext) -> Result<String, ToolError> {
        T::call(self, arguments, context).await
    }

    async fn preview(&self, arguments: &Value, context: &ToolContext) -> Option<String> {
        T::preview(self, arguments, context).await
    }
}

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
    /// The files that the call sees otherwise than they are on disk.
    pub overlay: Overlay,
    /// Whether a file tool only works out its changes, and leaves the disk alone.
    pub is_rehearsal: bool,
    /// The most tokens of text that the caller's model can take in one result, if there is a model.
    pub result_tokens: Option<u64>,
    /// The parts of files that this task has been shown so far.
    pub views: Vec<FileView>,
    /// The lists that SQL may name as tables.
    pub tables: BTreeMap<String, ListTable>,
    /// Whether the caller has a use for [`ToolOutput::data`].
    pub wants_data: bool,
}

impl From<&CallContext> for WorkspaceOptions {
    fn from(CallContext { workdir, overlay, is_rehearsal, .. }: &CallContext) -> Self {
        Self { workdir: workdir.clone(), overlay: overlay.clone(), is_rehearsal: *is_rehearsal }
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
    #[doc(hidden)]
    pub trace: Mutex<Trace>,
    #[doc(hidden)]
    pub images: Mutex<Vec<Image>>,
    #[doc(hidden)]
    pub data: Mutex<Option<Value>>,
    pub(crate) prepare_image: PrepareImage,
}

impl ToolContext {
    /// The digests of the files that the task has read so far.
    #[doc(hidden)]
    pub fn files_seen(&self) -> &BTreeMap<String, Digest> {
        &self.call.seen
    }

    /// The run's working folder.
    pub fn workdir(&self) -> &Path {
        &self.call.workdir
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
        let mut images = self.images.lock();
        if images.len() >= Image::MAX_PER_RESULT {
            return Err(
                format!("one result holds at most {} images.", Image::MAX_PER_RESULT).into()
            );
        }
        images.push(image);
        Ok(())
    }

    /// Gives the whole result as a value, beside its text. In a task that is one call of this tool,
    /// `for_each`, field references and SQL then use it. A model is sent only the text.
    pub fn set_data(&self, data: Value) {
        *self.data.lock() = self.call.wants_data.then_some(data);
    }
}

/// What a call through the gate came to. The journal stores it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolOutput {
    /// What the model reads: the result, or the error with advice. Never empty.
    pub text: String,
    /// Whether the tool ran and succeeded.
    pub ok: bool,
    /// The images that go with the text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// The whole result as a value, if the tool has one and [`CallContext::wants_data`] was set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    /// What it did to files.
    #[serde(flatten)]
    pub trace: Trace,
}

impl ToolOutput {
    /// A result that is text alone.
    pub fn text(text: String) -> Self {
        Self { text, ok: true, images: Vec::new(), data: None, trace: Trace::default() }
    }

    /// A call that was refused or failed without touching a file.
    pub fn error(advice: impl std::fmt::Display) -> Self {
        Self {
            text: format!("Error: {advice}"),
            ok: false,
            images: Vec::new(),
            data: None,
            trace: Trace::default(),
        }
    }
}
