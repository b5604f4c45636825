//! What makes the next run in a folder cheaper, and takes no model to write down: what its tables hold,
//! and the plan that worked.

use crate::{
    Entry, Kind, MemoryError, Origin, RunMemory,
    entry::{digest, wording},
    store::Select,
    words::terms,
};

/// A longer plan would crowd out all else that a planner is told.
const MAX_PLAN_BYTES: usize = 1500;
const BEFORE_PLAN: &str = "\nThis plan did it: ";

/// What some table files hold, or how they are to be read.
#[derive(Clone, Debug)]
pub struct Layout {
    /// What it is about. It replaces the earlier one about the same.
    pub subject: String,
    /// For a model to read.
    pub text: String,
    /// The files.
    pub origin: Origin,
}

impl RunMemory {
    /// Stores these, each in the place of what was known of its subject.
    pub async fn keep_layouts(&self, layouts: Vec<Layout>) -> Result<(), MemoryError> {
        let entry = |Layout { subject, text, origin }| {
            let subject = Some(digest(["layout", &origin.folder.to_string_lossy(), &subject]));
            Ok(Entry { subject, origins: vec![origin], ..self.entry(Kind::Layout, &text)? })
        };
        self.replace(layouts.into_iter().map(entry).collect::<Result<_, MemoryError>>()?).await
    }

    /// Stores the `plan`, in a planner's JSON, that reached `goal` by reading these files.
    pub(crate) async fn keep_plan(
        &self,
        goal: &str,
        plan: &str,
        origins: Vec<Origin>,
    ) -> Result<(), MemoryError> {
        if goal.len() + plan.len() > MAX_PLAN_BYTES {
            return Ok(());
        }
        let subject = Some(digest(["plan", &wording(goal)]));
        let text = format!("{goal}{BEFORE_PLAN}{plan}");
        self.replace(vec![Entry { subject, origins, ..self.entry(Kind::Plan, &text)? }]).await
    }

    async fn replace(&self, entries: Vec<Entry>) -> Result<(), MemoryError> {
        let (mut outdated, mut new) = (Vec::new(), Vec::new());
        for entry in entries {
            let subject = entry.subject.clone().unwrap_or_default();
            let known =
                self.memory.rows(Select::Subject(subject)).await?.into_iter().map(|row| row.entry);
            let (same, others): (Vec<_>, Vec<_>) =
                known.partition(|old| (&old.text, &old.origins) == (&entry.text, &entry.origins));
            outdated.extend(others.into_iter().map(|old| old.id));
            new.extend(same.is_empty().then(|| entry.identified(self.run.as_str()).into()));
        }
        if !outdated.is_empty() {
            self.memory.store.remove(&self.memory.namespace, outdated).await?;
        }
        self.memory.insert(new).await.map(drop)
    }
}

/// Whether the stored `plan` was for a goal with most of the words of this one.
pub(crate) fn is_for_like_goal(plan: &Entry, goal: &str) -> bool {
    let (then, now) = (terms(plan.text.split(BEFORE_PLAN).next().unwrap_or_default()), terms(goal));
    then.intersection(&now).count() * 2 >= then.len().max(now.len())
}
