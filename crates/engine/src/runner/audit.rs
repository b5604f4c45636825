//! The checks of a run as a whole: did it do all of its goal, on all of the files, as they are now?

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    os::unix::fs::MetadataExt,
    path::Path,
};

use taskloom_folder::Workspace;
use taskloom_protocol::{
    Digest, Doubt, DoubtKind, Effect, Outcome, RunState, TaskId, TaskState, Work, dates,
    text::{excerpt, plain},
};

use super::run::Run;
use crate::{
    decisions::{DecisionIndex, Reading},
    jobs::{check::wording, deliverables},
    settings::Origin,
};

/// The types that a glob may choose, each with those that people mean too when they say "the
/// contracts", "the tables" or "the receipts".
const ALIKE: [(&str, &str); 3] = [
    ("pdf docx doc odt rtf eml msg txt", "pdf,docx,doc,odt,rtf,eml,msg"),
    ("csv tsv xlsx xls ods", "csv,tsv,xlsx,xls,ods"),
    ("png jpg jpeg tif tiff", "png,jpg,jpeg,tif,tiff,pdf"),
];
/// File systems stamp files by a coarser clock than ours.
const CLOCK_SLACK_SECONDS: i64 = 2;
/// Even a fine stamp comes from a clock that moves only with the kernel's ticks, and so lags ours.
const STAMP_LAG_MS: i64 = 20;

/// What the run took from the folder.
struct Intake {
    /// Each file that a task read and none wrote, as it was then.
    read: BTreeSet<(String, Digest)>,
    /// Every file that the run has listed, read or written.
    known: HashSet<String>,
    globs: BTreeSet<String>,
    /// The globs for the like types of those that a planner chose.
    wider_globs: BTreeSet<String>,
    /// Whether the goal is about all the files of a kind, and nothing says that some are left out.
    is_for_all: bool,
    /// The pauses after which a result was used that may rest on any file, in milliseconds.
    blind_pauses: Vec<(i64, i64)>,
    /// In seconds since the epoch.
    began: i64,
}

/// Each doubt, with the task that it is about, if it is about one.
pub(super) async fn doubts(run: &Run) -> Vec<(Option<TaskId>, Doubt)> {
    let context = run.context();
    let missing = deliverables::missing(context, &run.log).await;
    let mut intake = Intake::of(&run.log.state(), run.settings.origin == Origin::Planner);
    if !intake.globs.is_empty() {
        intake.known.extend(context.earlier_outputs.all(context, &run.log).await);
    }
    intake.blind_pauses = blind_pauses(run);
    let is_idle =
        intake.read.is_empty() && intake.globs.is_empty() && intake.blind_pauses.is_empty();
    let compare = move |workspace: &mut Workspace| {
        let changed = [intake.changed(workspace), intake.saved_in_pauses(workspace)].concat();
        Ok([changed, intake.added(workspace), intake.passed_over(workspace)])
    };
    let [changed, added, passed_over] = match is_idle {
        true => Default::default(),
        false => {
            let overlay = run.access.folder.overlay(&run.log);
            run.toolbox.in_folder(&overlay, compare).await.unwrap_or_default()
        }
    };
    let findings = [
        (DoubtKind::Undone, missing, "The run did not write these files"),
        (DoubtKind::Stale, changed, "These files changed after the run read them, so rerun it"),
        (DoubtKind::Stale, added, "These files came after the run listed them, so rerun it"),
        (
            DoubtKind::Unread,
            passed_over,
            "The run left out these files, which are like those that it read",
        ),
    ];
    let found = findings.into_iter().filter(|(_, files, _)| !files.is_empty());
    let of_run = found.map(|(kind, files, what)| {
        (None, Doubt::new(kind, format!("{what}: {}.", excerpt(&files.join(", "), 600))))
    });
    let late_decisions = late_decisions(run).await;
    let state = run.log.state();
    of_run
        .chain(late_decisions)
        .chain(empty_listings(&state))
        .chain(overwritten(&state))
        .chain(unsaved_items(&state))
        .chain(counted_copies(&state))
        .collect()
}

/// The documents whose cells a person decided, or gave back to the model, after the run had used them.
async fn late_decisions(run: &Run) -> Vec<(Option<TaskId>, Doubt)> {
    if run.log.state().tasks().all(|(_, task)| task.spec.table.is_none()) {
        return Vec::new();
    }
    let Ok(decisions) = run.decisions.all().await else { return Vec::new() };
    let (today, state) = (DecisionIndex::new(decisions), run.log.state());
    let doubt = |(id, item): (TaskId, &TaskState)| {
        let (record, path) = (item.table_record()?, plain(state.item_of(item)?));
        let decisions = today.of_document(record.document.as_ref()?, &path);
        let reading = Reading { spec: &item.spec, table: item.spec.table.as_ref()?, path: &path };
        let has_any = !decisions.is_empty() || !record.as_read.is_empty();
        let message = "A person changed its cells after the run had used them, so rerun it.";
        (has_any && reading.is_outdated(record, &decisions))
            .then(|| (Some(id), Doubt::new(DoubtKind::Stale, message)))
    };
    state.tasks().filter_map(doubt).collect()
}

/// A search and a program do not say which files they read.
fn blind_pauses(run: &Run) -> Vec<(i64, i64)> {
    let state = run.log.state();
    if state.pauses.is_empty() {
        return Vec::new();
    }
    let groups = run.toolbox.groups().into_iter().filter(|it| !run.toolbox.is_built_in(&it.name));
    let programs = groups.flat_map(|group| group.tools).filter(|tool| tool.effect == Effect::Read);
    let blind = Vec::from_iter(
        programs.map(|tool| tool.name).chain(["search_files", "run_command"].map(str::to_owned)),
    );
    let looked =
        state.tasks().filter(|(_, it)| blind.iter().any(|tool| it.tool_calls.contains_key(tool)));
    let first_look = looked.filter_map(|(_, task)| task.finished_ms).min().unwrap_or(i64::MAX);
    let pauses = state.pauses.iter().filter(|(start, _)| *start >= first_look);
    pauses.map(|&(start, end)| ((start - STAMP_LAG_MS).max(state.started_ms() + 1), end)).collect()
}

/// A file that several items each saved anew holds only what the last one gave.
fn overwritten(state: &RunState) -> Vec<(Option<TaskId>, Doubt)> {
    let mut writers = BTreeMap::<_, BTreeSet<_>>::new();
    for (id, write) in &state.writes {
        let Some(item) = id.as_ref().and_then(|id| state.task(id.as_str())) else { continue };
        let only_replaces =
            item.tool_calls.keys().all(|tool| tool.starts_with("write_") || tool == "attach");
        if item.position.is_some() && only_replaces {
            writers.entry((&item.spec.id, &write.path)).or_default().insert(item.position);
        }
    }
    let shared = writers.into_iter().filter(|(_, items)| items.len() > 1);
    let doubts = shared.map(|((id, path), items)| {
        let message =
            format!("{} items each replaced {path}, so it has only the last.", items.len());
        (Some(id.clone()), Doubt::new(DoubtKind::Undone, message))
    });
    doubts.collect()
}

/// A query that adds up a table's rows counts each copy of a document, unless it leaves those out.
fn counted_copies(state: &RunState) -> Vec<(Option<TaskId>, Doubt)> {
    let doubt = |(id, task): (TaskId, &TaskState)| {
        let sql = task.spec.call.as_ref()?.arguments.get("sql")?.as_str()?.to_lowercase();
        let adds_up = ["sum(", "count(", "avg(", "total("].iter().any(|it| sql.contains(it));
        let tables =
            task.spec.depends_on.iter().filter_map(|id| state.task(id.as_str())?.table_record());
        let (original, copies) = tables.flat_map(|record| &record.copies).next()?;
        let message = format!(
            "{} is a copy of {original}, and both are counted. `WHERE _copy_of IS NULL` leaves it out.",
            copies.first()?
        );
        (adds_up && !sql.contains("_copy_of"))
            .then(|| (Some(id), Doubt::new(DoubtKind::Ambiguous, message)))
    };
    state.tasks().filter_map(doubt).collect()
}

/// The items that were each to save something as the others did, and did not.
fn unsaved_items(state: &RunState) -> Vec<(Option<TaskId>, Doubt)> {
    let has_saved =
        |item: &TaskState| item.tool_calls.keys().any(|tool| tool.starts_with("write_"));
    let mut doubts = Vec::new();
    for (_, task) in state.tasks().filter(|(_, task)| task.items.is_some()) {
        let instruction = task.spec.instruction.to_lowercase();
        let is_for_each = (instruction.starts_with("save ") || instruction.starts_with("write "))
            && !instruction.split(' ').any(|word| ["if", "unless", "only", "when"].contains(&word));
        if is_for_each && state.items_of(task).any(|(_, item)| has_saved(item)) {
            let idle =
                state.items_of(task).filter(|(_, it)| it.output().is_some() && !has_saved(it));
            let doubt = Doubt::new(DoubtKind::Undone, "It saved no file, as the other items did.");
            doubts.extend(idle.map(|(id, _)| (Some(id), doubt.clone())));
        }
    }
    doubts
}

/// A listing that finds nothing is an answer only if no task was to work on what it found.
fn empty_listings(state: &RunState) -> Vec<(Option<TaskId>, Doubt)> {
    let doubt = |(id, task): (TaskId, &TaskState)| {
        let Work::Call(call) = Work::of(&task.spec) else { return None };
        let is_empty = call.tool == "list_files" && task.data()?.as_array()?.is_empty();
        let is_needed = || state.tasks().any(|(_, other)| other.spec.depends_on.contains(&id));
        let glob = task.outcome.as_ref()?.globs.first()?.trim_start_matches("./");
        let message = format!("No file matches `{}`.", glob.trim_start_matches("**/"));
        (is_empty && is_needed())
            .then(|| (Some(id.clone()), Doubt::new(DoubtKind::Unread, message)))
    };
    state.tasks().filter_map(doubt).collect()
}

impl Intake {
    fn of(state: &RunState, is_planned: bool) -> Self {
        let written = HashSet::<_>::from_iter(state.writes.iter().map(|(_, it)| it.path.clone()));
        let mut intake = Self {
            read: BTreeSet::new(),
            known: written.clone(),
            globs: BTreeSet::new(),
            wider_globs: BTreeSet::new(),
            is_for_all: is_for_all(state),
            blind_pauses: Vec::new(),
            began: state.started_ms() / 1000 - CLOCK_SLACK_SECONDS,
        };
        for (_, task) in state.tasks() {
            let Some(Outcome { read, globs, data, .. }) = &task.outcome else { continue };
            intake.read.extend(read.clone().into_iter().filter(|it| !written.contains(&it.0)));
            intake.known.extend(read.keys().cloned());
            intake.globs.extend(globs.iter().cloned());
            let listed = data.iter().filter(|_| !globs.is_empty()).filter_map(|it| it.as_array());
            intake.known.extend(listed.flatten().filter_map(|it| it.as_str()).map(str::to_owned));
            if let Some(record) = task.table_record().filter(|_| task.items.is_some()) {
                let read = task.items.iter().flat_map(|it| it.iter()).filter_map(|it| it.as_str());
                let others = record.copies.values().flatten().chain(&record.passed_over);
                intake.known.extend(read.map(str::to_owned).chain(others.cloned()));
            }
            // An agent chooses its glob with the folder before it.
            if (is_planned || task.parent.is_some())
                && matches!(Work::of(&task.spec), Work::Call(_) | Work::Table(_))
            {
                intake.wider_globs.extend(globs.iter().filter_map(|it| wider(it, &state.goal)));
            }
        }
        intake
    }

    fn changed(&self, workspace: &mut Workspace) -> Vec<String> {
        let mut has_changed = |(path, seen): &&(String, Digest)| {
            let stamp = workspace.folder.root.join(path).metadata();
            let is_untouched = stamp.is_ok_and(|stamp| stamp.ctime() < self.began);
            !is_untouched
                && workspace.content(path).is_ok_and(|now| now.is_none_or(|it| it.digest() != seen))
        };
        let mut changed =
            Vec::from_iter(self.read.iter().filter(&mut has_changed).map(|it| it.0.clone()));
        changed.dedup();
        changed
    }

    fn saved_in_pauses(&self, workspace: &Workspace) -> Vec<String> {
        let was_saved = |file: &String| {
            let stamp = workspace.folder.root.join(file).metadata();
            let time = stamp.map_or(0, |it| it.ctime() * 1000 + it.ctime_nsec() / 1_000_000);
            self.blind_pauses.iter().any(|(start, end)| (start..=end).contains(&&time))
        };
        let files = (!self.blind_pauses.is_empty()).then(|| workspace.walk("", None));
        files
            .into_iter()
            .flatten()
            .filter(|it| !self.known.contains(it))
            .filter(was_saved)
            .collect()
    }

    /// The files that differ from most of those beside them only by their number or type.
    fn left_of_series(&self, workspace: &Workspace) -> Vec<String> {
        let series_of = |file: &str| {
            let stem = Path::new(file).with_extension("").to_string_lossy().into_owned();
            let is_numbered = stem.rsplit('/').next()?.contains(|c: char| c.is_ascii_digit());
            is_numbered.then(|| stem.replace(|c: char| c.is_ascii_digit(), ""))
        };
        let mut series = HashMap::<_, (usize, Vec<String>)>::new();
        for (file, _) in self.read.iter().filter(|_| self.is_for_all) {
            series_of(file).into_iter().for_each(|name| series.entry(name).or_default().0 += 1);
        }
        let files = (!series.is_empty()).then(|| workspace.walk("", None)).into_iter().flatten();
        for file in files.filter(|file| !self.known.contains(file)) {
            let of_its_series = series_of(&file).and_then(|name| series.get_mut(&name));
            of_its_series.into_iter().for_each(|(_, left)| left.push(file.clone()));
        }
        series
            .into_values()
            .filter(|(read, left)| left.len() <= *read)
            .flat_map(|it| it.1)
            .collect()
    }

    fn added(&self, workspace: &mut Workspace) -> Vec<String> {
        self.unknown_matches(&self.globs, workspace)
    }

    /// A document that has the name of a known one is the same in another format.
    fn passed_over(&self, workspace: &mut Workspace) -> Vec<String> {
        let stem = |file: &String| Path::new(file).with_extension("");
        let mut files = self.unknown_matches(&self.wider_globs, workspace);
        files.extend(self.left_of_series(workspace));
        files.sort();
        files.dedup();
        if !files.is_empty() {
            let known = HashSet::<_>::from_iter(self.known.iter().map(stem));
            files.retain(|file| !known.contains(&stem(file)));
        }
        files
    }

    fn unknown_matches(&self, globs: &BTreeSet<String>, workspace: &mut Workspace) -> Vec<String> {
        let matches = |glob: &String| workspace.files_matching(None, glob, |_, _| Ok(Vec::new()));
        let files = globs.iter().flat_map(matches).flat_map(|found| found.files);
        let unknown = BTreeSet::from_iter(files.filter(|file| !self.known.contains(file)));
        unknown.into_iter().collect()
    }
}

fn is_for_all(state: &RunState) -> bool {
    let goal = &state.goal;
    // A number, a month or a search may have chosen the files.
    let is_selective = goal.contains(|c: char| c.is_ascii_digit())
        || goal.split(' ').any(|word| word.len() > 3 && dates::month_named(word).is_some())
        || state.tools_used.iter().any(|tool| tool == "search_files" || tool == "run_command");
    let is_whole = state.tasks().all(|(_, task)| task.output().is_some());
    wording::asks_for_all(goal) && !is_selective && is_whole
}

/// `glob` for all the types that are like its own, unless the goal asks for that type by name.
fn wider(glob: &str, goal: &str) -> Option<String> {
    let (stem, chosen) = glob.rsplit_once('.').filter(|(stem, _)| stem.ends_with('*'))?;
    let chosen = chosen.to_lowercase();
    let chosen = chosen.trim_start_matches('{').split([',', '}']).next()?;
    let (_, alike) = ALIKE.iter().find(|(types, _)| types.split(' ').any(|it| it == chosen))?;
    let stem = match stem.strip_suffix("/*").filter(|_| wording::asks_for_all(goal)) {
        Some(folder) if !folder.ends_with('*') => format!("{folder}/**/*"),
        _ => stem.to_owned(),
    };
    let goal = goal.to_lowercase();
    // The type of a file that the goal names, such as the one to save, says nothing of the others.
    let is_type = |word: &str| {
        let word = word.trim_matches(|c: char| !c.is_alphanumeric());
        word == chosen || word.strip_suffix('s') == Some(chosen)
    };
    (!goal.split([' ', '\n', '/', '-']).any(is_type)).then(|| format!("{stem}.{{{alike}}}"))
}
