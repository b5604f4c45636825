//! The files that a run is to leave behind.

use std::{
    collections::{BTreeSet, HashSet},
    sync::{Arc, LazyLock},
};

use regex::Regex;
use taskloom_folder::{WILDCARDS, Workspace};
use taskloom_journal::Log;
use taskloom_plan::Bindings;
use taskloom_protocol::{RunState, TaskState, Work};
use taskloom_tools::SAVE_TABLE;
use tokio::sync::OnceCell;

use super::context::JobContext;
use crate::settings::Origin;

/// The tools that give the file at `path` all of its content.
const FILE_MAKERS: [&str; 2] = ["write_file", "write_table"];

/// The deliverables that are not there, or are empty. A planner names what the run is to write, so a file from
/// before will not do unless a task that writes has had it in hand.
pub(crate) async fn missing(context: JobContext<'_>, log: &Log) -> Vec<String> {
    let paths = with_inputs(context, log.state().deliverables.clone());
    if paths.is_empty() {
        return paths;
    }
    let touched = (context.settings.origin == Origin::Planner).then(|| touched(&log.state()));
    let touched = touched.flatten();
    let wanted = paths.clone();
    let find = move |workspace: &mut Workspace| {
        let is_new = |name: &String| touched.as_ref().is_none_or(|files| files.contains(name));
        let mut is_there = |path: &String| match workspace.folder.locate(path) {
            Some(name) if workspace.folder.is_file(&name) => {
                let may_be_empty =
                    name.ends_with(".py") || name.starts_with('.') || name.contains("/.");
                is_new(&name) && (may_be_empty || workspace.folder.size(&name) != Some(0))
            }
            name => {
                let is_folder = !path.contains(WILDCARDS) && name.is_some();
                let glob = if is_folder { format!("{path}/**") } else { path.clone() };
                let found = workspace.files_matching(None, &glob, |_, _| Ok(Vec::new()));
                found.is_ok_and(|found| found.files.iter().any(is_new))
            }
        };
        Ok(wanted.into_iter().filter(|path| !is_there(path)).collect())
    };
    let overlay = context.access.folder.overlay(log);
    context.access.toolbox.in_folder(&overlay, find).await.unwrap_or(paths)
}

/// The files that the run wrote, or may have saved as they were. None if a command may have written one as it was.
fn touched(state: &RunState) -> Option<HashSet<String>> {
    let tasks = || state.tasks().map(|(_, task)| task);
    let writes = |task: &&TaskState| {
        FILE_MAKERS
            .iter()
            .chain(&["edit_file", SAVE_TABLE])
            .any(|it| task.tool_calls.contains_key(*it))
    };
    let seen = tasks()
        .filter(writes)
        .filter_map(|task| task.outcome.as_ref())
        .flat_map(|it| it.read.keys());
    let written = state.writes.iter().map(|(_, write)| &write.path);
    let ran_a_command = tasks().any(|task| task.tool_calls.contains_key("run_command"));
    (!ran_a_command).then(|| seen.chain(written).cloned().collect())
}

/// The files that a goal or an instruction says to save something to.
pub(crate) fn named_in(text: &str) -> impl Iterator<Item = &str> {
    static TARGET: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r#"(?ix) (?-u:\b)
            (?: (?:save|write|export|store|merge|combine)
                (?:\s[^\s.]+|\s\S+\.[a-z]+,?){0,12}?\s(?:to|as|into)
              | (?:save|store|put)(?:\s[^\s.]+){1,3}\sin
              | write | create )
            (?:\s(?:a|the|new|file|called|named))*
            \s[`"']?([^\s`"']+\.[a-z][a-z0-9]{1,4})(?-u:\b)"#,
        )
        .expect("the pattern is valid")
    });
    let targets = text.contains('.').then(|| TARGET.captures_iter(text)).into_iter().flatten();
    targets.filter_map(|found| Some(found.get(1)?.as_str()))
}

/// The files that the plan is to write, and that an earlier run made. A glob that took them in would
/// count the job's own output.
#[derive(Default)]
pub(crate) struct EarlierOutputs(OnceCell<BTreeSet<String>>);

impl EarlierOutputs {
    /// All of them, as far as the plan is known.
    pub(crate) async fn all(&self, context: JobContext<'_>, log: &Log) -> BTreeSet<String> {
        let is_plan_whole = log.state().plan_accepted;
        match is_plan_whole {
            true => self.0.get_or_init(|| Self::find(context, log)).await.clone(),
            false => Self::find(context, log).await,
        }
    }

    /// Those that this run has not written yet.
    pub(crate) async fn left(&self, context: JobContext<'_>, log: &Log) -> Arc<BTreeSet<String>> {
        let mut outputs = self.all(context, log).await;
        let state = log.state();
        let ledger = &context.access.folder.ledger;
        if !outputs.is_empty() {
            // A file that is saved as it was has no write.
            let saved = state.planned().filter(|it| it.status.is_finished()).flat_map(targets_of);
            saved.for_each(|path| _ = outputs.remove(&path));
            outputs.retain(|path| !ledger.has_made(&state, path));
        }
        outputs.into()
    }

    async fn find(context: JobContext<'_>, log: &Log) -> BTreeSet<String> {
        let folder = &context.access.folder;
        let paths = {
            let state = log.state();
            let of_goal = named_in(&state.goal).map(str::to_owned);
            let of_tasks = state.planned().flat_map(targets_of);
            Vec::from_iter(of_goal.chain(of_tasks).chain(state.deliverables.iter().cloned()))
        };
        let mut outputs = BTreeSet::new();
        for path in with_inputs(context, paths) {
            let path = path.trim_start_matches("./");
            if folder.path.join(path).is_file() && folder.history.has_created(path).await {
                outputs.insert(path.to_owned());
            }
        }
        outputs
    }
}

fn targets_of(task: &TaskState) -> Vec<String> {
    match Work::of(&task.spec) {
        Work::Call(call) if FILE_MAKERS.contains(&&*call.tool) => {
            let path = call.arguments.get("path").and_then(|it| it.as_str());
            // A workbook of which it writes one sheet may hold its input too.
            Vec::from_iter(path.filter(|path| !path.contains(".xlsx#")).map(str::to_owned))
        }
        Work::Call(_) => Vec::new(),
        Work::Table(table) => Vec::from_iter(table.save.clone()),
        Work::Agent(task) | Work::Subplan(task) => {
            named_in(task.instruction).map(str::to_owned).collect()
        }
    }
}

fn with_inputs(context: JobContext<'_>, paths: Vec<String>) -> Vec<String> {
    let inputs = context.settings.input_values();
    let mut bindings = Bindings::default();
    bindings.insert("inputs", &inputs);
    paths.into_iter().map(|path| bindings.text(&path).unwrap_or(path)).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_file_to_save_to_is_a_target() {
        for (text, targets) in [
            ("Save the total to total.txt.", &["total.txt"][..]),
            (
                "Read a.csv, and write the sum of b.csv into a file called `out/sum.md`",
                &["out/sum.md"],
            ),
            ("Write report.md", &["report.md"]),
            ("Merge a.csv and b.csv into all.csv", &["all.csv"]),
            ("Write a summary of notes.txt", &[]),
            ("Write down the total in a.csv", &[]),
            ("What does a.txt say? Write it down. Then go to b.txt", &[]),
        ] {
            assert_eq!(Vec::from_iter(super::named_in(text)), targets, "{text}");
        }
    }
}
