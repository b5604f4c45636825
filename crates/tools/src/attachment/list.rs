//! The tool that lists a table's documents.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::Path,
    sync::Arc,
};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use taskloom_folder::{Files, Matches, WILDCARDS, Workspace};
use taskloom_formats::CheckedTable;
use taskloom_protocol::{Digest, Doubt, DoubtKind, Effect, ToolSpec};
use taskloom_tool::{Output, Tool, ToolContext, ToolError, typed};

use crate::members::{self, BulkReader};

/// The types that count as documents where no glob says which. One that cannot be read gets a row
/// that says so.
const DOCUMENTS: &str = "pdf doc docx docm odt rtf epub ppt pptx pptm ppsx odp eml msg txt md htm html \
                         xlsx xlsm xlsb xls ods csv tsv png jpg jpeg tif tiff webp heic heif avif bmp gif \
                         pages numbers wpd wps xps oxps djvu pub one odg vsdx mht mhtml mbox pst ost \
                         p7m 7z rar tar tgz";

/// The files of a table.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct DocumentList {
    /// Those to read, in order.
    pub documents: Vec<String>,
    /// For each of those that has identical copies, their paths.
    pub copies: BTreeMap<String, Vec<String>>,
    /// The files that are no documents.
    pub passed_over: Vec<String>,
}

impl DocumentList {
    /// The tool in [`Toolbox::private_scope`](taskloom_tool::Toolbox::private_scope) that gives one.
    pub const TOOL: &str = "list_documents";
}

pub(super) struct ListDocuments(pub Arc<Files>);

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// Globs, folders and paths. None for every document.
    files: Option<Vec<String>>,
    /// The file that the table is saved as.
    except: Option<String>,
}

#[async_trait]
impl Tool for ListDocuments {
    fn spec(&self) -> ToolSpec {
        let parameters = typed::parameters::<Arguments>();
        ToolSpec::new(DocumentList::TOOL, "List a table's documents", parameters, Effect::Read)
    }

    async fn output(&self, arguments: Value, context: &ToolContext) -> Result<Output, ToolError> {
        let arguments: Arguments = typed::parse(&arguments)?;
        let list =
            context.in_folder(&self.0, move |it: &mut Workspace| list(it, arguments)).await?;
        let text = format!("{} documents.", list.documents.len());
        Ok(Output { data: Some(serde_json::to_value(list)?), ..text.into() })
    }
}

fn list(
    workspace: &mut Workspace,
    Arguments { files, except }: Arguments,
) -> Result<DocumentList, ToolError> {
    let saved = except.and_then(|path| workspace.folder.locate(&path));
    let (mut list, mut names) = (DocumentList::default(), Vec::new());
    for entry in files.unwrap_or_else(|| vec![".".to_owned()]) {
        let is_folder = workspace.folder.root.join(&entry).is_dir() || has_type(&entry, "zip");
        let is_glob = entry.contains(WILDCARDS) && !members::is_file(workspace, &entry);
        let (start, glob) = match (is_folder && !is_glob, is_glob) {
            (true, _) => (Some(&*entry), "*"),
            (_, true) => (None, &*entry),
            // If it is not there, its row will say so.
            _ => {
                names.push(entry);
                continue;
            }
        };
        let Matches { mut files, glob: from_top, .. } =
            workspace.files_matching(start, glob, members::names_in)?;
        workspace.trace.globs.insert(from_top);
        files.retain(|file| {
            Some(file) != saved.as_ref() && !workspace.earlier_outputs().contains(file)
        });
        let is_a_result = |file: &String| {
            let read = || workspace.folder.read(file, workspace.max_file_bytes()).ok().flatten();
            has_type(file, "xlsx") && read().is_some_and(|it| CheckedTable::is_its_workbook(&it))
        };
        // An archive is no document, though what it holds may be.
        let is_document = |file: &String| match glob.ends_with('*') {
            true => {
                has_type(file, DOCUMENTS) && file != "AGENTS.md" && !is_a_result(file)
                    || is_glob && Path::new(file).extension().is_none()
            }
            false => !has_type(file, "zip"),
        };
        let (documents, others): (Vec<_>, Vec<_>) = files.into_iter().partition(is_document);
        if documents.is_empty() {
            let message = format!("There is no document in `{entry}`.");
            workspace.trace.doubts.push(Doubt::new(DoubtKind::Unread, message));
        }
        names.extend(documents);
        list.passed_over.extend(others);
    }
    let mut listed = HashSet::new();
    names.retain(|name| listed.insert(name.clone()));

    let mut originals = HashMap::<_, String>::new();
    let digests = digests_of_like_sizes(workspace, &names);
    // A copy has the longer name.
    for (name, digest) in
        names.iter().zip(&digests).filter_map(|(name, it)| Some((name, it.clone()?)))
    {
        let original = originals.entry(digest).or_insert_with(|| name.clone());
        if name.len() < original.len() {
            name.clone_into(original);
        }
    }
    for (name, digest) in names.into_iter().zip(digests) {
        match digest.and_then(|digest| originals.get(&digest)) {
            Some(original) if *original != name => {
                list.copies.entry(original.clone()).or_default().push(name)
            }
            _ => list.documents.push(name),
        }
    }
    Ok(list)
}

fn has_type(name: &str, types: &str) -> bool {
    let extension = Path::new(name).extension().unwrap_or_default();
    types.split(' ').any(|it| extension.eq_ignore_ascii_case(it))
}

/// The digest of each file that may have a copy. The size of an archive's member is not known.
fn digests_of_like_sizes(workspace: &mut Workspace, names: &[String]) -> Vec<Option<Digest>> {
    let sizes = Vec::from_iter(names.iter().map(|name| workspace.folder.size(name)));
    let mut counts = HashMap::<_, usize>::new();
    sizes.iter().for_each(|size| *counts.entry(size).or_default() += 1);
    let reader = BulkReader::default();
    let digest = |(name, size): (&String, &Option<u64>)| {
        let may_have_a_copy = counts[size] > 1 || counts.contains_key(&None);
        let is_readable = may_have_a_copy
            && (members::is_member(workspace, name) || workspace.readable(name).is_ok());
        let digest = Digest::of(is_readable.then(|| reader.read(workspace, name).ok())??);
        workspace.trace.seen.extend(size.map(|_| (name.clone(), digest.clone())));
        Some(digest)
    };
    names.iter().zip(&sizes).map(digest).collect()
}
