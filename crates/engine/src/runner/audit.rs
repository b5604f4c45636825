//! The checks of a run as a whole: did it do all of its goal, on all of the files, as they are now?

use std::{
    collections::{BTreeSet, HashSet},
    os::unix::fs::MetadataExt,
    path::Path,
};

use taskloom_folder::Workspace;
use taskloom_protocol::{
    Digest, Doubt, DoubtKind, Outcome, RunState, TaskId, TaskState, Work, text::excerpt,
};

use super::run::Run;
use crate::{jobs::deliverables, settings::Origin};

/// The types that a glob may choose, each with those that people mean too when they say "the
/// contracts", "the tables" or "the receipts".
const ALIKE: [(&str, &str); 3] = [
    ("pdf docx doc odt rtf eml msg txt", "pdf,docx,doc,odt,rtf,eml,msg"),
    ("csv tsv xlsx xls ods", "csv,tsv,xlsx,xls,ods"),
    ("png jpg jpeg tif tiff", "png,jpg,jpeg,tif,tiff,pdf"),
];
/// File systems stamp files by a coarser clock than ours.
const CLOCK_SLACK_SECONDS: i64 = 2;

/// What the run took from the folder.
struct Intake {
    /// Each file that a task read and none wrote, as it was then.
    read: BTreeSet<(String, Digest)>,
    /// Every file that the run has listed, read or written.
    known: HashSet<String>,
    globs: BTreeSet<String>,
    /// The globs for the like types of those that a planner chose.
    wider_globs: BTreeSet<String>,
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
    let is_idle = intake.read.is_empty() && intake.globs.is_empty();
    let compare = move |workspace: &mut Workspace| {
        let changed = intake.changed(workspace);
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
        (DoubtKind::Unread, passed_over, "The plan's glob leaves out these like files"),
    ];
    let found = findings.into_iter().filter(|(_, files, _)| !files.is_empty());
    let of_run = found.map(|(kind, files, what)| {
        (None, Doubt::new(kind, format!("{what}: {}.", excerpt(&files.join(", "), 600))))
    });
    of_run.chain(empty_listings(&run.log.state())).collect()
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
            began: state.started_ms() / 1000 - CLOCK_SLACK_SECONDS,
        };
        for (_, task) in state.tasks() {
            let Some(Outcome { read, globs, data, .. }) = &task.outcome else { continue };
            intake.read.extend(read.clone().into_iter().filter(|it| !written.contains(&it.0)));
            intake.known.extend(read.keys().cloned());
            intake.globs.extend(globs.iter().cloned());
            let listed = data.iter().filter(|_| !globs.is_empty()).filter_map(|it| it.as_array());
            intake.known.extend(listed.flatten().filter_map(|it| it.as_str()).map(str::to_owned));
            // An agent chooses its glob with the folder before it.
            if is_planned && matches!(Work::of(&task.spec), Work::Call(_)) {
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

    fn added(&self, workspace: &mut Workspace) -> Vec<String> {
        self.unknown_matches(&self.globs, workspace)
    }

    /// A document that has the name of a known one is the same in another format.
    fn passed_over(&self, workspace: &mut Workspace) -> Vec<String> {
        let stem = |file: &String| Path::new(file).with_extension("");
        let mut files = self.unknown_matches(&self.wider_globs, workspace);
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

/// `glob` for all the types that are like its own, unless the goal asks for that type by name.
fn wider(glob: &str, goal: &str) -> Option<String> {
    let (stem, chosen) = glob.rsplit_once('.').filter(|(stem, _)| stem.ends_with('*'))?;
    let chosen = chosen.to_lowercase();
    let chosen = chosen.trim_start_matches('{').split([',', '}']).next()?;
    let (_, alike) = ALIKE.iter().find(|(types, _)| types.split(' ').any(|it| it == chosen))?;
    let goal = goal.to_lowercase();
    // The type of a file that the goal names, such as the one to save, says nothing of the others.
    let is_type = |word: &str| {
        let word = word.trim_matches(|c: char| !c.is_alphanumeric());
        word == chosen || word.strip_suffix('s') == Some(chosen)
    };
    (!goal.split([' ', '\n', '/', '-']).any(is_type)).then(|| format!("{stem}.{{{alike}}}"))
}
