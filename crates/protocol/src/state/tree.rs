//! The tasks inside tasks: the items of a fan-out, and the tasks of a sub-plan.

use std::{collections::HashSet, sync::Arc};

use serde_json::Value;

use super::{RunState, TaskState};
use crate::{FileWrite, Outcome, TaskId, TaskSpec, TaskStatus};

/// The graph that a task with `subplan` became.
#[derive(Clone, Debug, Default)]
pub struct Subplan {
    /// What its tasks are for.
    pub goal: String,
    /// Its tasks, in order.
    pub tasks: Vec<TaskId>,
    /// How often it has been planned or mended.
    pub rounds: u32,
    /// The tasks that a mending replaced, each with its revision.
    pub replaced: Vec<(TaskId, u32)>,
}

impl RunState {
    /// Every task in the plan's order, each followed by all that is inside it.
    pub fn tasks(&self) -> impl Iterator<Item = (TaskId, &TaskState)> {
        self.planned().flat_map(|task| self.tree_of(task.spec.id.clone(), task))
    }

    /// The task, followed by all that is inside it.
    pub fn tree_of<'a>(
        &'a self,
        id: TaskId,
        task: &'a TaskState,
    ) -> impl Iterator<Item = (TaskId, &'a TaskState)> {
        let mut root = Some((id, task));
        let mut levels = Vec::new();
        std::iter::from_fn(move || {
            let mut next = root.take();
            while next.is_none() {
                next = Iterator::next(levels.last_mut()?);
                levels.pop_if(|_| next.is_none());
            }
            let (_, task) = next.as_ref()?;
            if task.items.is_some() || task.subplan.is_some() {
                levels.push(self.items_of(task).chain(self.subtasks_of(task)));
            }
            next
        })
    }

    /// The items that `task` was expanded into.
    pub fn items_of<'a>(
        &'a self,
        task: &'a TaskState,
    ) -> impl Iterator<Item = (TaskId, &'a TaskState)> {
        let ids = (0..task.items.as_deref().map_or(0, <[_]>::len)).map(|i| task.spec.id.item(i));
        ids.filter_map(|id| self.tasks.get(&id).map(|item| (id, item)))
    }

    /// The tasks of the sub-plan that `task` became.
    pub fn subtasks_of<'a>(
        &'a self,
        task: &'a TaskState,
    ) -> impl Iterator<Item = (TaskId, &'a TaskState)> {
        let ids = task.subplan.iter().flat_map(|subplan| &subplan.tasks);
        ids.filter_map(|id| Some((id.clone(), self.tasks.get(id)?)))
    }

    /// The task with this id, the one whose sub-plan it is in, and so on outwards.
    pub fn lineage(&self, id: &TaskId) -> impl Iterator<Item = (&TaskId, &TaskState)> + use<'_> {
        let parent = |(_, task): &(_, &TaskState)| self.tasks.get_key_value(task.parent.as_ref()?);
        std::iter::successors(self.tasks.get_key_value(id), parent)
    }

    /// How many tasks and items there are.
    pub fn task_count(&self) -> usize {
        self.tasks.len()
    }

    /// The input of a task that is an item.
    pub fn item_of(&self, task: &TaskState) -> Option<&Value> {
        let position = task.position?;
        self.tasks.get(&task.spec.id)?.items.as_ref()?.get(position)
    }

    /// The tasks that this one waits for, directly or not, without what is inside them.
    pub fn upstream_of(&self, id: &TaskId) -> HashSet<&TaskId> {
        let dependencies = |id| self.tasks.get(id).into_iter().flat_map(|it| &it.spec.depends_on);
        let mut upstream = HashSet::new();
        let mut unvisited: Vec<_> = self.lineage(id).flat_map(|(id, _)| dependencies(id)).collect();
        while let Some(id) = unvisited.pop() {
            if upstream.insert(id) {
                unvisited.extend(dependencies(id));
            }
        }
        upstream
    }

    /// The writes of `task`, of its sub-plan and of all that it waits for, in order.
    pub fn writes_upstream_of<'a>(
        &'a self,
        task: &'a TaskId,
    ) -> impl Iterator<Item = &'a FileWrite> {
        let upstream = self.upstream_of(task);
        let is_upstream = move |writer: &TaskId| {
            self.lineage(writer).any(|(id, it)| id == task || upstream.contains(&it.spec.id))
        };
        let writes = self.writes.iter();
        writes.filter_map(move |(writer, write)| is_upstream(writer.as_ref()?).then_some(write))
    }

    pub(super) fn expand(&mut self, id: &TaskId, items: &[Value]) {
        let done = self.within_sample(items.len());
        let Some(task) = self.tasks.get_mut(id) else { return };
        task.items = Some(items.into());
        let blank = task.unstarted();
        for position in 0..items.len() {
            let mut item = TaskState { position: Some(position), ..blank.clone() };
            if position >= done {
                item.status = TaskStatus::Skipped;
                item.outcome = Some(Outcome::skipped("it is not in the sample"));
            }
            self.tasks.insert(id.item(position), item);
        }
    }

    /// Gives the task a sub-plan, or mends the one that it has.
    pub(super) fn plan_inside(&mut self, id: &TaskId, goal: &str, specs: &[TaskSpec]) {
        let Some(task) = self.tasks.get_mut(id) else { return };
        let mut subplan = task.subplan.take().unwrap_or_default();
        goal.clone_into(&mut subplan.goal);
        subplan.rounds += 1;
        for id in &subplan.tasks {
            self.tasks.entry(id.clone()).and_modify(|task| match task.status {
                TaskStatus::Failed => task.replanned = !task.spec.optional,
                TaskStatus::Skipped => *task = task.unstarted(),
                _ => {}
            });
        }
        for spec in specs {
            if self.tasks.contains_key(&spec.id) {
                subplan.replaced.push((spec.id.clone(), self.revision(spec.id.as_str())));
                self.discard(&spec.id);
            } else {
                subplan.tasks.push(spec.id.clone());
            }
            let task = TaskState::new(Arc::new(spec.clone()), Some(id.clone()));
            self.note_pipes(spec);
            self.tasks.insert(spec.id.clone(), task);
        }
        self.tasks.entry(id.clone()).and_modify(|task| task.subplan = Some(subplan));
    }

    pub(super) fn discard(&mut self, id: &TaskId) {
        let Some(task) = self.tasks.remove(id) else { return };
        if let Some(error) = task.error().filter(|_| task.status == TaskStatus::Failed) {
            self.failed_attempts.entry(id.clone()).or_default().push(error.to_owned());
        }
        *self.revisions.entry(id.clone()).or_default() += 1;
        for position in 0..task.items.as_deref().map_or(0, <[_]>::len) {
            self.discard(&id.item(position));
        }
        task.subplan.iter().flat_map(|subplan| &subplan.tasks).for_each(|id| self.discard(id));
    }
}
