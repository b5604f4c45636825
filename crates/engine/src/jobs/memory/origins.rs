//! Which files each task's result came from, as memory keeps it with what was learned.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Component, Path, PathBuf},
};

use serde_json::Value;
use taskloom_agent::CallRecord;
use taskloom_journal::{Journal, JournalError, Log, Record, RecordKind};
use taskloom_memory::{Origin, digest_of};
use taskloom_protocol::{Digest, RunState, TaskId};

/// The tools that read the folder without noting each file.
const BROWSING_TOOLS: [&str; 3] = ["list_files", "search_files", RUN_COMMAND];
const RUN_COMMAND: &str = "run_command";
/// How many names are guessed from one command.
const MOST_NAMES: usize = 500;

/// What one job took from the folder: each path, with its digest if the tool noted that.
type Reads = BTreeMap<String, Option<Digest>>;

/// For each task that used the folder, what it read. Items and sub-plans count for their parent.
pub(crate) async fn of_tasks(
    journal: &Journal,
    log: &Log,
    folder: PathBuf,
) -> Result<HashMap<TaskId, Origin>, JournalError> {
    let mut by_task = HashMap::<TaskId, Reads>::new();
    let take = |record: Record| {
        let call: CallRecord = record.decode()?;
        let seen = &call.output.trace.seen;
        let browses = BROWSING_TOOLS.contains(&call.tool.as_str());
        let Some(task) = record.tape.task().filter(|_| browses || !seen.is_empty()) else {
            return Ok(());
        };
        let reads = by_task.entry(task.clone()).or_default();
        reads.extend(seen.iter().map(|(path, digest)| (path.clone(), Some(digest.clone()))));
        for name in files_read_by(&call) {
            reads.entry(name).or_default();
        }
        Ok(())
    };
    journal.each_record(log.run_id(), &[RecordKind::Tool], take).await?;

    let by_task = with_outputs_settled(by_task, &log.state());
    let digest = move || {
        let mut on_disk = HashMap::new();
        let mut origin = |reads: Reads| {
            let files = reads.into_iter().filter_map(|(path, digest)| {
                let now = || {
                    on_disk
                        .entry(path.clone())
                        .or_insert_with(|| digest_of(&folder.join(&path)))
                        .clone()
                };
                digest.or_else(now).map(|digest| (path, digest))
            });
            Origin { files: files.collect(), folder: folder.clone() }
        };
        by_task.into_iter().map(|(task, reads)| (task, origin(reads))).collect()
    };
    Ok(tokio::task::spawn_blocking(digest).await.unwrap_or_default())
}

/// The files of the working folder that a call's result may come from. Some may be named twice.
pub(crate) fn files_read_by(call: &CallRecord) -> impl Iterator<Item = String> {
    let CallRecord { tool, arguments, output, .. } = call;
    let opened = match &output.trace.opened {
        Some(opened) => opened.clone(),
        None if tool == RUN_COMMAND => names_in_command(arguments, &output.text),
        None => BTreeSet::new(),
    };
    let cited = output.passages.iter().map(|passage| &passage.file).filter(|it| is_inside(it));
    opened.into_iter().chain(cited.chain(output.trace.seen.keys()).cloned())
}

/// A file that the run made is a result and no source. One that it edited counts as it was left.
fn with_outputs_settled(
    mut by_task: HashMap<TaskId, Reads>,
    state: &RunState,
) -> HashMap<TaskId, Reads> {
    let mut was_there = HashMap::new();
    for (_, write) in &state.writes {
        was_there.entry(&write.path).or_insert(write.before.is_some());
    }
    for reads in by_task.values_mut() {
        reads.retain(|path, digest| {
            digest.take_if(|_| was_there.contains_key(path));
            was_there.get(path) != Some(&false)
        });
    }
    by_task
}

/// Guesses what a command read that was not supervised: each of its words may be a file's name, and
/// so may the start of a line that it printed, as with `grep -r`.
fn names_in_command(arguments: &str, output: &str) -> BTreeSet<String> {
    let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
    let command = arguments["command"].as_str().unwrap_or_default();
    let words = command.split(|c: char| c.is_whitespace() || "<>|;&()'\"".contains(c));
    let quoted = command.split(['\'', '"']);
    let hits = output.lines().filter_map(|line| line.split(':').next());
    let names = words.chain(quoted).chain(hits).map(|name| name.trim_start_matches("./"));
    names.filter(|name| is_inside(name)).take(MOST_NAMES).map(str::to_owned).collect()
}

fn is_inside(name: &str) -> bool {
    (1..=255).contains(&name.len())
        && Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
}
