//! A planner's plan that names files one by one, in a folder that has since gained or lost some.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::json;
use taskloom_protocol::{Doubt, DoubtKind, Plan, TaskSpec, text::excerpt};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OutdatedPlan {
    pub tasks: Vec<TaskSpec>,
    #[serde(default)]
    pub deliverables: Vec<String>,
    pub gained: Vec<String>,
    pub lost: Vec<String>,
}

/// Whether one of `tasks` names one of `files`.
pub(crate) fn names_any(tasks: &[TaskSpec], files: &[String]) -> bool {
    let text = json!(tasks).to_string();
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let is_whole = |(at, file): (usize, &str)| {
        !text[..at].ends_with(is_in_name) && !text[at + file.len()..].starts_with(is_in_name)
    };
    files.iter().any(|file| text.match_indices(file.as_str()).any(is_whole))
}

impl OutdatedPlan {
    /// None if the plan, which was made for the files `then`, is as good for those of `now`.
    pub(crate) fn of(plan: &Plan, then: &[String], now: &[String]) -> Option<Self> {
        let tasks = &plan.tasks;
        let [old, new] = [then, now].map(BTreeSet::from_iter);
        let is_named = |file: &&&String| names_any(tasks, std::slice::from_ref(file));
        let gained =
            Vec::from_iter(new.difference(&old).filter(|it| !is_named(it)).copied().cloned());
        let lost = Vec::from_iter(old.difference(&new).filter(is_named).copied().cloned());
        let has_changed = !gained.is_empty() || !lost.is_empty();
        (has_changed && names_any(tasks, then)).then(|| Self {
            tasks: tasks.to_vec(),
            deliverables: plan.deliverables.clone(),
            gained,
            lost,
        })
    }

    /// What has happened to the folder.
    pub(crate) fn change(&self) -> String {
        let lists = [("gained", &self.gained), ("lost", &self.lost)].into_iter();
        let lists = lists.filter(|(_, files)| !files.is_empty());
        let lists =
            lists.map(|(verb, files)| format!("{verb} {}", excerpt(&files.join(", "), 200)));
        format!("the folder has {}", Vec::from_iter(lists).join(", and "))
    }

    /// The doubt of a run that keeps the plan as it is.
    pub(crate) fn doubt(&self) -> Doubt {
        let change = self.change();
        let message = format!("The plan names files one by one and was kept, though {change}.");
        Doubt::new(DoubtKind::Stale, message)
    }

    /// The plan with `patch` applied, and without the other tasks that name a lost file.
    pub(crate) fn patched(&self, mut patch: Vec<TaskSpec>) -> Vec<TaskSpec> {
        let mut dropped = HashSet::new();
        let mut tasks = Vec::new();
        for task in &self.tasks {
            match patch.iter().position(|new| new.id == task.id) {
                Some(index) => tasks.push(patch.remove(index)),
                None if names_any(std::slice::from_ref(task), &self.lost) => {
                    dropped.insert(&task.id);
                }
                None => tasks.push(task.clone()),
            }
        }
        tasks.extend(patch);
        tasks.iter_mut().for_each(|task| task.depends_on.retain(|id| !dropped.contains(id)));
        tasks
    }
}
