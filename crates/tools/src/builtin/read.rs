//! The `read` group. A listing holds names only, so that editing a file does not make the task
//! that listed it stale.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use taskloom_folder::{Files, Matches, Workspace};
use taskloom_formats::documents::{
    DocumentReader, Excerpt, Format, Selection, Source, encoding_named,
};
use taskloom_protocol::{Doubt, DoubtKind};
use taskloom_tool::{Group, Output, ToolError};

use super::{
    reader::{Reader, Reading, remark},
    search::search_files,
};
use crate::members;

pub(super) fn group(files: &Arc<Files>, documents: &Arc<DocumentReader>) -> Group {
    let description = "List, search and read the working folder's files: PDF, Office, mail, ZIP and HTML too, and images";
    Group::new("read", description)
        .tool(Reader {
            files: Arc::clone(files),
            documents: Arc::clone(documents),
            name: "read_file",
            description: "Read a text, PDF, Office, mail or HTML file, or see a photo or scan. offset and \
                          limit count lines; pages is like 60 or 69-70. image shows PDF pages as \
                          printed; markup gives HTML's source. Example path: docs/notes.md",
            read: read_file,
        })
        .tool(Reader {
            files: Arc::clone(files),
            documents: Arc::clone(documents),
            name: "list_files",
            description: "Find out which files exist, subfolders included. Example glob: *.pdf, or .* for hidden files",
            read: list_files,
        })
        .tool(Reader {
            files: Arc::clone(files),
            documents: Arc::clone(documents),
            name: "search_files",
            description: "Find the lines that match a regex, in any letter case, in all files or \
                          under path. Gives path:line: text, so . reads many short files at once. \
                          context adds lines around each. Example \
                          pattern: total|due",
            read: search_files,
        })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReadFile {
    path: String,
    offset: Option<usize>,
    limit: Option<usize>,
    pages: Option<String>,
    encoding: Option<String>,
    image: Option<bool>,
    markup: Option<bool>,
}

fn read_file(
    workspace: &mut Workspace,
    reading: &Reading,
    arguments: ReadFile,
) -> Result<Output, ToolError> {
    let label = arguments.encoding.as_deref().filter(|label| !label.is_empty());
    let encoding = label.map(encoding_named).transpose()?;
    let (name, bytes) = members::read(workspace, &arguments.path)?;
    let mut source = Source { encoding, ..Source::of_file(&name, &bytes) };
    if arguments.markup == Some(true) {
        source = source.as_markup();
    }
    let selection = Selection {
        pages: arguments.pages.as_deref(),
        offset: arguments.offset,
        limit: arguments.limit,
        as_images: arguments.image == Some(true),
        result_tokens: reading.result_tokens,
    };
    let cannot_read = |reason| format!("cannot read `{name}`: {reason}.");
    let reader = &reading.documents;
    let document = reader.read(source).map_err(cannot_read)?;
    let Excerpt { text, images, passages, mut doubts, lines, reaches_end } =
        reader.excerpt(source, &document, &selection).map_err(cannot_read)?;

    if reading.wants_data && !reaches_end && arguments.limit.is_none() {
        let message = format!("`{name}` is too long for one result, which has only its start.");
        doubts.push(Doubt::new(DoubtKind::Incomplete, message));
    }
    if document.format == Format::Text && !members::is_member(workspace, &name) {
        workspace.note_shown(lines, reaches_end);
    }
    let text = match document.format {
        Format::Html => text + "\n[This is the page's text. For its HTML, use markup=true.]",
        _ if text.trim().is_empty() => return Ok(remark(&name, format!("(`{name}` is empty.)"))),
        _ if passages.is_empty() => return Ok(remark(&name, text)),
        _ => text,
    };
    Ok(Output { text, data: None, images, passages, doubts })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListFiles {
    path: Option<String>,
    glob: Option<String>,
    offset: Option<usize>,
}

fn list_files(
    workspace: &mut Workspace,
    reading: &Reading,
    arguments: ListFiles,
) -> Result<Output, ToolError> {
    let glob = arguments.glob.as_deref().filter(|glob| !glob.is_empty()).unwrap_or("*");
    let Matches { glob, files: mut names, .. } =
        workspace.files_matching(arguments.path.as_deref(), glob, members::names_in)?;
    // An agent is to see what there is. A list that goes on as data is a job's input.
    if reading.wants_data {
        names.retain(|name| !workspace.earlier_outputs().contains(name));
        workspace.trace.globs.insert(glob);
    }
    let mut page = reading.page(arguments.offset, None);
    names.iter().for_each(|name| _ = page.push(|| name));
    let doubts = Vec::from_iter(page.doubt("files"));
    let text = if names.is_empty() { "No files match.".into() } else { page.finish("Files") };
    Ok(Output { data: reading.wants_data.then(|| names.into()), doubts, ..text.into() })
}
