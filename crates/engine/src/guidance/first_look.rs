//! What a small model is shown before its first turn. Left to itself it opens one file of three, or
//! reads a table's rows and adds them up in its head.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use taskloom_agent::{Brief, CallRecord, Caller, Section, Stop};
use taskloom_journal::Tape;
use taskloom_protocol::{
    Effect, ToolCall, ToolSpec,
    text::{estimate_tokens, prefix_within},
};
use taskloom_tools::QUERY_TABLE;

use super::{
    planning::{FEW_FILES, is_table},
    steering::{FirstMove, Steering},
};

/// How much is shown of a file that is too long.
const START_TOKENS: u64 = 100;
const ONLY_THE_START: &str =
    "[This is only the start of a long file. Find its lines with search_files.]";
const STACKED: &str =
    "\nThe column _file tells whose rows they are. To compare the files, GROUP BY _file.";
const READ_FILE: &str = "read_file";
const FINDING_TOOLS: [&str; 3] = [READ_FILE, "list_files", "search_files"];
const ASK_TABLE: &str = "Run one SQLite SELECT. The file at path is the table data, and other files \
                         are tables under their own names. Use only the columns that you have \
                         seen. Example sql: SELECT sum(price) FROM data WHERE kind = 'book'";
const ASK_LISTS: &str = "Run one SQLite SELECT. Use only the tables and columns that you have seen. \
                         Example sql: SELECT kind, sum(price) FROM facts GROUP BY 1 ORDER BY 2 DESC";

static FILE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[A-Za-z0-9_./-]+\.(?:csv|tsv|xlsx|jsonl?|txt|md|pdf|docx)(?-u:\b)")
        .expect("the pattern is valid")
});

/// The files to show. It is recorded, since the folder may change.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct FirstLook {
    /// The most important come last, next to the instruction.
    files: Vec<File>,
    /// Whether the folder has no others.
    is_whole_folder: bool,
    /// The most tokens that one file may take.
    share: u64,
}

#[derive(Clone, Serialize, Deserialize)]
struct File {
    path: String,
    /// Whether its columns are shown, and not its text.
    is_table: bool,
    /// A file that is not may be missing, or only ignored by Git.
    is_listed: bool,
    /// Whether the task is about it, and it is not just in the same folder.
    is_subject: bool,
}

impl FirstLook {
    /// For a task with these `tools` and a window of `capacity`, in a folder with these files. The
    /// task is about those that its instruction names, or else its goal, or else all.
    pub(super) fn choose(
        [instruction, goal]: [&str; 2],
        folder: &[&str],
        tools: &[ToolSpec],
        capacity: u64,
    ) -> Self {
        let has = |name| tools.iter().any(|tool| tool.name == name);
        let listed_in =
            |text: &str| Vec::from_iter(folder.iter().copied().filter(|path| text.contains(path)));
        let mut named = listed_in(instruction);
        let is_part = !named.is_empty() && instruction != goal;
        if named.is_empty() {
            named = listed_in(goal);
        }
        let names = FILE_NAME.find_iter(instruction).map(|name| name.as_str());
        let is_unlisted = |name: &&str| folder.iter().all(|path| !path.ends_with(name));
        let unlisted = BTreeSet::from_iter(names.filter(is_unlisted));
        if named.len() + unlisted.len() > FEW_FILES {
            return Self::default();
        }
        // Shown other files, the model would answer from one of those.
        let lacks_its_input = named.is_empty() && !unlisted.is_empty() && !can_write(tools);
        let shows_all = folder.len() <= FEW_FILES && !is_part && !lacks_its_input;
        let listed = folder.iter().filter(|path| shows_all || named.contains(path));
        let file = |path: &&str| File {
            path: (*path).to_owned(),
            is_table: has(QUERY_TABLE) && is_table(path),
            is_listed: !unlisted.contains(path),
            is_subject: named.is_empty() || named.contains(path) || unlisted.contains(path),
        };
        let files = listed.chain(&unlisted).map(file);
        let mut files = Vec::from_iter(files.filter(|it| it.is_table || has(READ_FILE)));
        files.sort_by_key(|file| file.is_subject);
        let share = capacity / 3 / files.len().max(1) as u64;
        Self { files, is_whole_folder: shows_all, share }
    }

    /// Adds the files to `brief`.
    pub(super) async fn show(
        &self,
        brief: &mut Brief,
        caller: &mut Caller<'_>,
        tools: &[ToolSpec],
        tape: &Tape,
    ) -> Result<Steering, Stop> {
        // More than the share, so that a result's size tells whether the file fits.
        caller.result_tokens = Some(2 * self.share);
        let mut column_tape = tape.branch("columns");
        let mut tape = tape.branch("look");
        let mut looks = look_at(&self.files, caller, &mut tape).await?;
        let missing = looks.extract_if(.., |(file, record)| !file.is_listed && !record.output.ok);
        let missing = Vec::from_iter(missing);
        if let Some(stack) = self.stack_of(&looks, caller, &mut column_tape).await? {
            looks = look_at(&[stack], caller, &mut tape).await?;
            looks.iter_mut().for_each(|(_, record)| record.output.text += STACKED);
        }

        let mut saw_all = self.is_whole_folder;
        if let Some(records) = sole_list_of_records(&mut looks, tools) {
            let table = File { is_table: true, ..records.0.clone() };
            let outline = look_at(&[table], caller, &mut tape).await?;
            if let Some(outline) = outline.into_iter().find(|(_, record)| record.output.ok) {
                *records = outline;
                // To edit the file, the model must still be able to read it.
                saw_all = false;
            }
        }
        let mut saw_subjects = true;
        for (file, CallRecord { output, .. }) in &looks {
            let fits = estimate_tokens(&output.text) <= self.share;
            let text =
                if fits { output.text.trim_end().to_owned() } else { start_of(&output.text) };
            brief.sections.push(Section::new(Section::file_source(&file.path), text));
            let is_seen = fits && output.images.is_empty();
            saw_all &= is_seen;
            saw_subjects &= is_seen || !file.is_subject;
        }
        let lacks_its_input = !missing.is_empty() && !can_write(tools);
        for (file, record) in missing.iter().filter(|_| lacks_its_input) {
            brief
                .sections
                .push(Section::new(Section::file_source(&file.path), &record.output.text));
        }

        let files = Vec::from_iter(looks.iter().map(|(file, _)| file));
        let subjects = Vec::from_iter(files.iter().filter(|file| file.is_subject));
        let first_move = match subjects[..] {
            [] if lacks_its_input => FirstMove::Free,
            [] => FirstMove::Call,
            _ if subjects.iter().all(|file| file.is_table) => FirstMove::Query,
            _ if saw_subjects => FirstMove::Free,
            _ => FirstMove::Call,
        };
        let to_write = if lacks_its_input { None } else { missing.into_iter().next() };
        Ok(Steering {
            first_move,
            tools: Some(simplified(tools, &files, saw_all)).filter(|tools| !tools.is_empty()),
            to_write: to_write.map(|(file, _)| file.path),
        })
    }

    /// One table of all the files, if they are a folder's only ones and have the same columns.
    async fn stack_of(
        &self,
        looks: &[(File, CallRecord)],
        caller: &mut Caller<'_>,
        tape: &mut Tape,
    ) -> Result<Option<File>, Stop> {
        let files = Vec::from_iter(looks.iter().map(|(file, _)| file));
        let [first, _, ..] = files[..] else { return Ok(None) };
        let Some(extension) = first.path.rfind('.').map(|dot| &first.path[dot..]) else {
            return Ok(None);
        };
        let is_part = |file: &&File| {
            file.is_table && file.is_subject && file.is_listed && file.path.ends_with(extension)
        };
        let is_alike = self.is_whole_folder
            && files.iter().all(is_part)
            && have_same_columns(&files, caller, tape).await?;
        let glob = if files.iter().any(|file| file.path.contains('/')) { "**/*" } else { "*" };
        Ok(is_alike.then(|| File { path: format!("{glob}{extension}"), ..first.clone() }))
    }
}

/// For a task that was handed lists, which no look at the folder shows.
pub(super) fn steer_to_lists(tools: &[ToolSpec]) -> Steering {
    match tools {
        [only] if only.name == QUERY_TABLE => {
            let query = simple_query(ASK_LISTS, json!({"sql": {"type": "string"}}));
            Steering { first_move: FirstMove::Query, tools: Some(vec![query]), to_write: None }
        }
        _ => Steering::default(),
    }
}

async fn look_at(
    files: &[File],
    caller: &mut Caller<'_>,
    tape: &mut Tape,
) -> Result<Vec<(File, CallRecord)>, Stop> {
    let calls = Vec::from_iter(files.iter().map(|file| {
        let tool = if file.is_table { QUERY_TABLE } else { READ_FILE };
        ToolCall::new("look", tool, json!({"path": file.path}).to_string())
    }));
    let records = caller.call(tape, &Vec::from_iter(&calls)).await?;
    Ok(files.iter().cloned().zip(records).collect())
}

async fn have_same_columns(
    tables: &[&File],
    caller: &mut Caller<'_>,
    tape: &mut Tape,
) -> Result<bool, Stop> {
    // One row of nulls, whatever the table holds.
    const ONE_ROW: &str = "SELECT data.* FROM (SELECT 1) LEFT JOIN data ON false";
    let calls = Vec::from_iter(tables.iter().map(|table| {
        ToolCall::new("look", QUERY_TABLE, json!({"path": table.path, "sql": ONE_ROW}).to_string())
    }));
    caller.wants_data = true;
    let records = caller.call(tape, &Vec::from_iter(&calls)).await;
    caller.wants_data = false;
    let rows = Vec::from_iter(records?.into_iter().map(|record| record.output.data));
    Ok(rows.iter().all(|row| row.is_some() && *row == rows[0]))
}

/// The only file that the task is about, if it is a JSON list of objects that SQL could be run on.
/// No name tells that from other JSON.
fn sole_list_of_records<'a>(
    looks: &'a mut [(File, CallRecord)],
    tools: &[ToolSpec],
) -> Option<&'a mut (File, CallRecord)> {
    let mut subjects = looks.iter_mut().filter(|(file, _)| file.is_subject);
    let look = subjects.next().filter(|_| subjects.next().is_none())?;
    let start = look.1.output.text.chars().filter(|c| !c.is_whitespace()).take(2);
    let is_list = look.0.path.to_lowercase().ends_with(".json") && start.eq("[{".chars());
    (is_list && tools.iter().any(|tool| tool.name == QUERY_TABLE)).then_some(look)
}

fn start_of(text: &str) -> String {
    let start = prefix_within(text, START_TOKENS);
    let lines = start.rsplit_once('\n').map_or(start, |(lines, _)| lines);
    format!("{lines}\n{ONLY_THE_START}")
}

/// `tools` for a model that has been shown `files`, which may be all that there is to see.
fn simplified(tools: &[ToolSpec], files: &[&File], saw_all: bool) -> Vec<ToolSpec> {
    let tables = files.iter().filter(|file| file.is_table);
    let tables = Vec::from_iter(tables.rev().map(|file| &file.path));
    let simplify = |tool: &ToolSpec| match tool.name.as_str() {
        QUERY_TABLE if !tables.is_empty() => {
            let path = json!({"type": "string", "enum": tables});
            Some(simple_query(ASK_TABLE, json!({"path": path, "sql": {"type": "string"}})))
        }
        QUERY_TABLE if !files.is_empty() && files.iter().all(|file| file.is_subject) => None,
        name if saw_all && (name == QUERY_TABLE || FINDING_TOOLS.contains(&name)) => None,
        _ => Some(tool.clone()),
    };
    tools.iter().filter_map(simplify).collect()
}

/// `query_table`, with these arguments alone and all of them required.
fn simple_query(description: &str, properties: Value) -> ToolSpec {
    let required = Vec::from_iter(properties.as_object().into_iter().flat_map(Map::keys));
    let parameters = json!({
        "type": "object",
        "required": required,
        "properties": properties,
        "additionalProperties": false,
    });
    ToolSpec::new(QUERY_TABLE, description, parameters, Effect::Read)
}

fn can_write(tools: &[ToolSpec]) -> bool {
    tools.iter().any(|tool| tool.effect == Effect::Write)
}
