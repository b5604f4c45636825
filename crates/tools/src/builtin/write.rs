//! The `write` group. Each call works out a file's new text and then replaces the file in one
//! step, under one lock; its preview is the same working without the last step.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use taskloom_folder::{Content, Coverage, FileView, Files, WRITE_LOCK, Workspace};
use taskloom_formats::documents::{Source, is_footer};
use taskloom_protocol::{Digest, Effect, ToolSpec};
use taskloom_tool::{CallContext, Group, Tool, ToolContext, ToolError, typed};

use super::binary_names;

/// The journal keeps a file's text from before and after each write.
const MAX_BYTES: u64 = Content::MAX_BYTES;
const BOM: &str = "\u{feff}";

pub(super) fn group(files: &Arc<Files>) -> Group {
    Group::new("write", "Create and edit text files, and save tables as CSV or XLSX")
        .tool(Writer::<WriteFile>(Arc::clone(files), Default::default()))
        .tool(Writer::<EditFile>(Arc::clone(files), Default::default()))
}

/// The arguments of a tool that gives a file a new text.
trait Revision: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;
    /// Whether the task wrote all of the new text.
    const IS_WHOLE_TEXT: bool;

    fn path(&self) -> &str;

    /// The text of a file that does not exist yet.
    fn create(&self, workspace: &Workspace) -> Result<String, String>;

    fn revise(&self, before: &str, known: Knowledge) -> Result<String, String>;
}

/// What a task knows of a file as it is now.
#[derive(Clone, Copy)]
struct Knowledge {
    /// Whether the file has changed since the task last saw it.
    stale: bool,
    coverage: Coverage,
}

impl Knowledge {
    fn of(call: &CallContext, path: &str, text: Option<&str>) -> Self {
        let Some(digest) = text.map(Digest::of) else {
            return Self { stale: false, coverage: Coverage::Unopened };
        };
        Self {
            stale: call.seen.get(path).is_some_and(|seen| *seen != digest),
            coverage: Coverage::of(&call.views, path, &digest),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WriteFile {
    path: String,
    content: String,
}

impl Revision for WriteFile {
    const NAME: &str = "write_file";
    const DESCRIPTION: &str =
        "Create a text file, or replace all of one. Example path: out/report.md";
    const IS_WHOLE_TEXT: bool = true;

    fn path(&self) -> &str {
        &self.path
    }

    fn create(&self, _: &Workspace) -> Result<String, String> {
        match binary_names::objection(&self.path) {
            Some(objection) => Err(format!("cannot write `{}`: {objection}.", self.path)),
            None => Ok(self.content.clone()),
        }
    }

    fn revise(&self, before: &str, known: Knowledge) -> Result<String, String> {
        let mut after = with_line_ends_of(before, &self.content);
        if before.starts_with(BOM) && !after.starts_with(BOM) {
            after.insert_str(0, BOM);
        }
        let path = &self.path;
        // A page can also come from another task, and is then known by the line that ends it.
        let is_a_page = after.lines().any(is_footer) && !before.lines().any(is_footer);
        if after == before {
            Ok(after)
        } else if known.stale {
            Err(format!(
                "`{path}` has changed since you last saw it, so nothing was written. \
                 Read it again, or use edit_file."
            ))
        } else if known.coverage == Coverage::Partial || is_a_page {
            let is_html = Source::of_file(path, before.as_bytes()).is_html;
            let how = if is_html { " with markup=true" } else { "" };
            Err(format!(
                "you have seen only part of `{path}`, and the rest would be lost, so nothing was \
                 written. Use edit_file to change a part, or read all of it{how} first."
            ))
        } else {
            Ok(after)
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct EditFile {
    path: String,
    old: String,
    new: String,
}

impl Revision for EditFile {
    const NAME: &str = "edit_file";
    const DESCRIPTION: &str = "Change part of a file: `old` must occur exactly once. \
                               Example: old \"port = 80\", new \"port = 81\"";
    const IS_WHOLE_TEXT: bool = false;

    fn path(&self) -> &str {
        &self.path
    }

    fn create(&self, workspace: &Workspace) -> Result<String, String> {
        Err(workspace.missing(&self.path))
    }

    fn revise(&self, before: &str, _: Knowledge) -> Result<String, String> {
        let Self { path, old, new } = self;
        if old.is_empty() {
            return Err("`old` is empty. Quote the text to replace, or use write_file.".into());
        }
        // Models see and write every line end as `\n`.
        let seen = before.replace("\r\n", "\n");
        let old = old.replace("\r\n", "\n");
        let start = seen.find(&old).ok_or_else(|| {
            format!("`old` is not in `{path}`. Read the file again and copy the text exactly.")
        })?;
        if seen.rfind(&old) != Some(start) {
            let times = seen.matches(&old).count().max(2);
            return Err(format!("`old` occurs {times} times in `{path}`. Quote more around it."));
        }
        let [start, end] = [start, start + old.len()].map(|at| position_in(before, at));
        let nearby = if before[start..].contains('\n') { &before[start..] } else { before };
        Ok([&before[..start], &with_line_ends_of(nearby, new), &before[end..]].concat())
    }
}

/// Where in `text` the given position of its LF-only form lies.
fn position_in(text: &str, position: usize) -> usize {
    let crlfs = text.match_indices("\r\n").enumerate();
    position + crlfs.take_while(|(earlier, (at, _))| at - earlier < position).count()
}

/// `text`, with the kind of line end that `model` has first.
fn with_line_ends_of(model: &str, text: &str) -> String {
    match model.split_once('\n') {
        Some((line, _)) if line.ends_with('\r') => text.replace("\r\n", "\n").replace('\n', "\r\n"),
        Some(_) => text.replace("\r\n", "\n"),
        None => text.to_owned(),
    }
}

struct Writer<R>(Arc<Files>, std::marker::PhantomData<R>);

#[async_trait]
impl<R: Revision> Tool for Writer<R> {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new(R::NAME, R::DESCRIPTION, typed::parameters::<R>(), Effect::Write)
    }

    async fn call(&self, arguments: Value, context: &ToolContext) -> Result<String, ToolError> {
        let revision = typed::parse::<R>(&arguments)?;
        let call = context.call.clone();
        let work = move |workspace: &mut Workspace| commit(workspace, &revision, &call);
        context.in_folder(&self.0, work).await
    }

    async fn preview(&self, arguments: &Value, context: &ToolContext) -> Option<String> {
        let revision = typed::parse::<R>(arguments).ok()?;
        let call = context.call.clone();
        let work = move |workspace: &mut Workspace| {
            let Draft { path, after, .. } = prepare(workspace, &revision, &call)?;
            workspace.preview_write(&path, after.as_bytes())
        };
        self.0.with_workspace(&context.call, work).await.0.ok()
    }
}

/// A file's text before and after a revision.
struct Draft {
    path: String,
    before: Option<String>,
    after: String,
    known: Knowledge,
}

fn prepare(
    workspace: &Workspace,
    revision: &impl Revision,
    call: &CallContext,
) -> Result<Draft, ToolError> {
    let path = workspace.writable(revision.path())?;
    let refuse = |reason: &str| format!("cannot write `{}`: {reason}.", revision.path());
    let before =
        workspace.folder.read(&path, MAX_BYTES).map_err(|error| refuse(&error.to_string()))?;
    let before = before.map(String::from_utf8).transpose();
    let before = before.map_err(|_| refuse("it exists and is not UTF-8 text"))?;
    let known = Knowledge::of(call, &path, before.as_deref());
    let after = match &before {
        Some(before) => revision.revise(before, known)?,
        None => revision.create(workspace)?,
    };
    if after.len() as u64 > MAX_BYTES {
        return Err(refuse("the text is larger than the limit of 10 MB").into());
    }
    // Both texts go to the journal unredacted, or the write could not be undone.
    let surroundings = &workspace.files.surroundings;
    if before.iter().chain([&after]).any(|text| !surroundings.secrets_in(text).is_empty()) {
        return Err(refuse("it holds one of the user's keys").into());
    }
    Ok(Draft { path, before, after, known })
}

fn commit<R: Revision>(
    workspace: &mut Workspace,
    revision: &R,
    call: &CallContext,
) -> Result<String, ToolError> {
    let _lock = WRITE_LOCK.lock();
    let Draft { path, before, after, known } = &prepare(workspace, revision, call)?;
    let unchanged = before.as_ref() == Some(after);
    if !unchanged {
        let is_basis = |before: &&String| !R::IS_WHOLE_TEXT || keeps_every_line(before, after);
        let basis = before.as_ref().filter(is_basis).map(Digest::of);
        workspace.write(path, after.as_bytes(), basis.as_ref())?;
    }
    // An edit does not show the task what others changed, so a stale view stays stale.
    if !known.stale {
        let digest = Digest::of(after);
        workspace.trace.seen.insert(path.clone(), digest.clone());
        workspace.trace.views.extend(match known.coverage {
            _ if R::IS_WHOLE_TEXT => Some(FileView::of_all(path, digest)),
            Coverage::Whole => Some(FileView::of_all(path, digest)),
            Coverage::Partial => Some(FileView::of_nothing(path, digest)),
            Coverage::Unopened => None,
        });
    }
    if unchanged {
        return Ok(format!("`{path}` already has this text."));
    }
    let verb = if before.is_some() { "Changed" } else { "Created" };
    Ok(format!("{verb} `{path}`; it has {} bytes.", after.len()))
}

/// Having read a file does not show that a new text keeps what a person wrote in it.
fn keeps_every_line(before: &str, after: &str) -> bool {
    let mut lines = after.lines();
    before.lines().filter(|it| !it.trim().is_empty()).all(|old| lines.any(|new| new == old))
}
