//! Which files each task's result came from, as memory keeps it with what was learned.
//!
//! | It is told as | If | It is stale when |
//! |---|---|---|
//! | the user's words | The goal or an answer has most of its words | Never |
//! | as a file says | One line has its value and most of its words | That line goes, or one much like it comes or changes |
//! | as a command showed | It says only how to run what was run | A build file that the command read changes |
//! | as a query showed | A result has its figures | The queried files change, or a glob's files do |
//! | an earlier run's claim | Nothing shows it, as with "Cobalt is cheapest" | Any file changes that its task, or one before it, read; or one more comes beside several that were read, or in a folder that was listed |

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::{Component, Path, PathBuf},
};

use serde_json::Value;
use taskloom_agent::CallRecord;
use taskloom_journal::{Journal, JournalError, Log, Record, RecordKind};
use taskloom_memory::{Basis, Origin, Provenance, Witness, digest_of, kind_of, listing_of};
use taskloom_protocol::{Digest, Passage, RunId, RunState, TaskId};
use taskloom_tools::QUERY_TABLE;

use super::layouts::TablesRead;

/// The tools that read the folder without noting each file.
const BROWSING_TOOLS: [&str; 3] = ["list_files", "search_files", RUN_COMMAND];
const RUN_COMMAND: &str = "run_command";
/// How many names are guessed from one command.
const MOST_NAMES: usize = 500;

/// Past so many bytes of what a run saw, its facts rest on all that it read.
const MOST_WITNESSED: usize = 2 << 20;

/// What one job took from the folder: each path, with its digest if the tool noted that.
type Reads = BTreeMap<String, Option<Digest>>;

/// What a run's calls took from its folder.
#[derive(Default)]
pub(super) struct Intake {
    by_task: HashMap<TaskId, Reads>,
    /// The globs of which each task took every match.
    globs: HashMap<TaskId, BTreeSet<String>>,
    witnesses: Vec<Witness>,
    witnessed_bytes: usize,
    pub tables: TablesRead,
}

impl Intake {
    pub(super) async fn of(journal: &Journal, run: &RunId) -> Result<Self, JournalError> {
        let mut intake = Self::default();
        let take = |record: Record| {
            let call = record.decode()?;
            record.tape.task().into_iter().for_each(|task| intake.add(task, &call));
            Ok(())
        };
        journal.each_record(run, &[RecordKind::Tool], take).await?;
        Ok(intake)
    }

    fn add(&mut self, task: &TaskId, call: &CallRecord) {
        let trace = &call.output.trace;
        if trace.seen.is_empty() && !BROWSING_TOOLS.contains(&call.tool.as_str()) {
            return;
        }
        let reads = self.by_task.entry(task.clone()).or_default();
        reads.extend(trace.seen.iter().map(|(path, digest)| (path.clone(), Some(digest.clone()))));
        files_read_by(call).for_each(|name| _ = reads.entry(name).or_default());
        if call.tool == "list_files" && trace.globs.is_empty() {
            self.globs.entry(task.clone()).or_default().insert(listed_by(&call.arguments));
        }
        if !trace.globs.is_empty() {
            self.globs.entry(task.clone()).or_default().extend(trace.globs.iter().cloned());
        }
        if [QUERY_TABLE, "read_file"].contains(&&*call.tool) && call.output.ok {
            self.tables.add(call);
        }
        if self.witnessed_bytes <= MOST_WITNESSED {
            self.witnessed_bytes += call.output.text.len();
            self.witnesses.extend(witnesses_in(call));
        }
    }

    /// Which files each task of the run in `log` read. Items and sub-plans count for their parent.
    pub(super) async fn into_provenance(self, log: &Log, folder: PathBuf) -> Provenance {
        let Self { by_task, globs, mut witnesses, witnessed_bytes, .. } = self;
        let by_task = with_outputs_settled(by_task, &log.state());
        let written =
            HashSet::<_>::from_iter(log.state().writes.iter().map(|(_, it)| it.path.clone()));
        // What the run wrote itself shows nothing.
        witnesses.retain_mut(|Witness { basis, files, .. }| {
            let own = files.extract_if(.., |file| written.contains(file)).count();
            witnessed_bytes <= MOST_WITNESSED && (own == 0 || *basis == Basis::Command)
        });
        let look = move || {
            let mut provenance = Provenance::default();
            let mut on_disk = HashMap::new();
            for (task, reads) in by_task {
                let files = BTreeMap::from_iter(reads.into_iter().filter_map(|(path, digest)| {
                    let now = || {
                        on_disk
                            .entry(path.clone())
                            .or_insert_with(|| digest_of(&folder.join(&path)))
                            .clone()
                    };
                    digest.or_else(now).map(|digest| (path, digest))
                }));
                let globs =
                    globs.get(&task).into_iter().flatten().map(|it| it.trim_start_matches("./"));
                let (is_listed, mut listings) = (globs.clone().next().is_some(), BTreeMap::new());
                // A listing that led to files counts for their kinds, and not for all that it had.
                let listed = globs.filter(|_| files.is_empty()).map(|glob| glob.replace("**/", ""));
                for kind in files.keys().cloned().chain(listed).map(|path| kind_of(&path)) {
                    let names = provenance
                        .listings
                        .entry(kind.clone())
                        .or_insert_with(|| listing_of(&folder, &kind));
                    listings.extend(is_listed.then(|| (kind, names.clone())));
                }
                let origin =
                    Origin { files, listings, folder: folder.clone(), ..Origin::default() };
                provenance.reads.insert(task, origin);
            }
            for witness in witnesses.iter_mut().filter(|it| it.basis == Basis::Command) {
                witness
                    .files
                    .retain(|file| provenance.reads.values().any(|it| it.files.contains_key(file)));
            }
            Provenance { witnesses: witnesses.into(), ..provenance }
        };
        tokio::task::spawn_blocking(look).await.unwrap_or_default()
    }
}

fn witnesses_in(call: &CallRecord) -> Vec<Witness> {
    let CallRecord { tool, arguments, output, .. } = call;
    let whole = |basis, text| vec![Witness { basis, text, files: files_read_by(call).collect() }];
    let quote = |passage: &Passage| {
        let text = output.text.get(passage.range.clone())?.to_owned();
        Some(Witness { basis: Basis::Quote, text, files: vec![passage.file.clone()] })
    };
    match &**tool {
        _ if !output.ok || !output.doubts.is_empty() => Vec::new(),
        RUN_COMMAND => whole(Basis::Command, command_in(arguments)),
        QUERY_TABLE => whole(Basis::Query, format!("{arguments}\n{}", output.text)),
        _ => output.passages.iter().filter_map(quote).collect(),
    }
}

/// A glob for the files that an agent's listing showed.
fn listed_by(arguments: &str) -> String {
    let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
    let given = |name: &str| arguments[name].as_str().filter(|it| !["", "."].contains(it));
    let folder = given("path").map(|path| format!("{}/", path.trim_end_matches('/')));
    folder.unwrap_or_default() + given("glob").unwrap_or("*")
}

fn command_in(arguments: &str) -> String {
    let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
    arguments["command"].as_str().unwrap_or_default().to_owned()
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
    let command = command_in(arguments);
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
