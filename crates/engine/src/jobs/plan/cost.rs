//! How long the folder's documents are, and how much of them a plan would send.

use serde_json::json;
use taskloom_agent::ToolAccess;
use taskloom_folder::{Overlay, Workspace};
use taskloom_protocol::{TaskSpec, Work};
use taskloom_tool::CallContext;
use taskloom_tools::{MEASURE_DOCUMENTS, TABLE_EXTENSIONS};

/// A plan that sends more is not run without a word, unless it has a budget.
pub(super) const COSTLY_TOKENS: u64 = 1_000_000;
/// Of more files than this, so many stand for all.
const MEASURED: usize = 20;
/// A shorter document costs too little to plan for.
const LONG_TOKENS: u64 = 3000;
/// No file has more tokens than this many times its bytes, but for pictures.
const MOST_TOKENS_PER_BYTE: u64 = 4;
/// What a table mostly sends of a long document for one single value, and never less of any.
const SHARE_PER_COLUMN: f64 = 0.15;

/// A line that gives the lengths of the long ones of these files.
pub(super) async fn lengths(access: &ToolAccess, overlay: &Overlay, files: Vec<String>) -> String {
    let is_table =
        |file: &String| TABLE_EXTENSIONS.iter().any(|it| file.to_lowercase().ends_with(it));
    let files = Vec::from_iter(files.into_iter().filter(|file| !is_table(file)));
    let measured = measure(access, overlay, &files).await;
    let long = measured.into_iter().filter(|(_, tokens)| *tokens >= LONG_TOKENS);
    let long = Vec::from_iter(long.map(|(file, tokens)| format!("{file} {}k", tokens / 1000)));
    match (long.is_empty(), files.len() > MEASURED) {
        (true, _) => String::new(),
        (_, true) => {
            format!("\nLong documents among {MEASURED} of them, in tokens: {}", long.join(", "))
        }
        _ => format!("\nLong documents, in tokens: {}", long.join(", ")),
    }
}

/// About how many tokens of files `tasks` would send, if that may be [`COSTLY_TOKENS`].
pub(super) async fn tokens_of(access: &ToolAccess, overlay: &Overlay, tasks: &[TaskSpec]) -> u64 {
    let mut total = 0.0;
    for (globs, share) in tasks.iter().filter_map(|task| intake_of(task, tasks)) {
        let find = move |workspace: &mut Workspace| {
            let matches =
                |glob: &String| workspace.files_matching(None, glob, |_, _| Ok(Vec::new()));
            let files =
                Vec::from_iter(globs.iter().flat_map(matches).flat_map(|found| found.files));
            let bytes: u64 = files.iter().filter_map(|file| workspace.folder.size(file)).sum();
            Ok((files, bytes))
        };
        let (files, bytes) = access.toolbox.in_folder(overlay, find).await.unwrap_or_default();
        if bytes * MOST_TOKENS_PER_BYTE * tasks.len() as u64 >= COSTLY_TOKENS {
            let sample: u64 = measure(access, overlay, &files).await.iter().map(|(_, it)| it).sum();
            total += sample as f64 * share * (files.len() as f64 / MEASURED as f64).max(1.0);
        }
    }
    total as u64
}

/// The globs of the files that `task` sends, and the share of their text.
fn intake_of(task: &TaskSpec, tasks: &[TaskSpec]) -> Option<(Vec<String>, f64)> {
    let (entries, share) = match Work::of(task) {
        Work::Table(table) => {
            let reads_all = table.row.is_some()
                || table.columns.iter().any(|it| it.whole || it.list && it.look_for.is_empty());
            let share = if reads_all { 1.0 } else { SHARE_PER_COLUMN * table.columns.len() as f64 };
            let all = table.files.is_none().then(|| "*".to_owned());
            (Vec::from_iter(table.file_entries().iter().cloned().chain(all)), share.min(1.0))
        }
        work => (work.for_agent()?.attach.to_vec(), 1.0),
    };
    // A reference mostly stands for what a listing gave.
    let resolved = entries.into_iter().filter_map(|entry| {
        let list = if entry == "${item}" { task.for_each.as_deref()? } else { &entry };
        let Some(id) = taskloom_plan::head_of(list) else { return Some(entry) };
        let call = tasks.iter().find(|it| it.id.as_str() == id)?.call.as_ref()?;
        let argument = |name: &str| call.arguments.get(name).and_then(|it| it.as_str());
        let folder = argument("path").map(|path| format!("{path}/**/")).unwrap_or_default();
        (call.tool == "list_files").then(|| folder + argument("glob").unwrap_or("*"))
    });
    Some((resolved.collect(), share))
}

/// The tokens of each of `files`, or of some that are spread evenly among them.
async fn measure<'f>(
    access: &ToolAccess,
    overlay: &Overlay,
    files: &'f [String],
) -> Vec<(&'f String, u64)> {
    let count = files.len().min(MEASURED);
    let paths = Vec::from_iter((0..count).map(|index| &files[index * files.len() / count]));
    let scope = access.toolbox.private_scope();
    let Ok(call) = scope.admit(MEASURE_DOCUMENTS, &json!({"paths": paths}).to_string()) else {
        return Vec::new();
    };
    let context = CallContext { overlay: overlay.clone(), ..CallContext::default() };
    let lengths: Vec<Option<u64>> =
        serde_json::from_str(&call.run(context).await.text).unwrap_or_default();
    paths.into_iter().zip(lengths).filter_map(|(path, tokens)| Some((path, tokens?))).collect()
}
