//! The settings that differ from run to run. A run remembers them.

use std::{
    collections::BTreeSet,
    fs::File,
    io::Read,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::Error;

/// How a run is to go. Whatever is not set comes from the run that is being resumed or rerun, then
/// from the config. Serialising keeps all but [`Self::confined`], which is the caller's to set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[must_use]
pub struct RunOptions {
    pub(crate) workdir: Option<PathBuf>,
    pub(crate) tools: Option<Vec<String>>,
    pub(crate) allow: BTreeSet<String>,
    pub(crate) instructions: Option<String>,
    pub(crate) instructions_file: Option<PathBuf>,
    /// Further instructions, each with the file that it came from.
    pub(crate) more_instructions: Vec<(String, Option<PathBuf>)>,
    pub(crate) agents_md: Option<bool>,
    pub(crate) skills: Option<bool>,
    pub(crate) attended: Option<bool>,
    pub(crate) concurrency: Option<usize>,
    pub(crate) max_tokens: Option<u64>,
    pub(crate) max_cost: Option<f64>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) namespace: Option<String>,
    pub(crate) memory: Option<bool>,
    pub(crate) replan: Option<bool>,
    pub(crate) early_start: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) aggregate: Option<bool>,
    pub(crate) review: Option<bool>,
    pub(crate) sample: Option<NonZeroUsize>,
    pub(crate) label: Option<String>,
    #[serde(skip)]
    pub(crate) confined: bool,
}

impl RunOptions {
    /// The folder that tools work in. Default: the current one.
    pub fn workdir(self, folder: impl Into<PathBuf>) -> Self {
        Self { workdir: Some(folder.into()), ..self }
    }

    /// Offers only these tool groups. Default: all.
    pub fn tools(self, groups: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { tools: Some(groups.into_iter().map(Into::into).collect()), ..self }
    }

    /// Lets a group's tools run without approval.
    pub fn allow(mut self, group: impl Into<String>) -> Self {
        self.allow.insert(group.into());
        self
    }

    /// Text that is added to the system prompts of the planner, the executors and the aggregator.
    pub fn instructions(self, text: impl Into<String>) -> Self {
        Self {
            instructions: Some(text.into()),
            instructions_file: None,
            more_instructions: Vec::new(),
            ..self
        }
    }

    /// Takes the [instructions](Self::instructions) from a file of at most 1 MiB. It is read now,
    /// and again by each rerun.
    pub fn instructions_file(self, path: impl Into<PathBuf>) -> Result<Self, Error> {
        let path = path.into();
        let text = read_text(&path)?;
        // A pipe cannot be read again.
        let file =
            path.canonicalize().ok().filter(|file| file.is_file() && !path.starts_with("/dev"));
        Ok(Self {
            instructions_file: file.and(std::path::absolute(path).ok()),
            ..self.instructions(text)
        })
    }

    /// Adds text after the instructions that are set.
    pub fn and_instructions(mut self, text: impl Into<String>) -> Self {
        self.instructions.get_or_insert_default();
        self.more_instructions.push((text.into(), None));
        self
    }

    /// Adds a file after the instructions that are set, as [`Self::instructions_file`] reads it.
    pub fn and_instructions_file(mut self, path: impl Into<PathBuf>) -> Result<Self, Error> {
        let read = Self::default().instructions_file(path)?;
        self.instructions.get_or_insert_default();
        self.more_instructions.extend(read.instructions.map(|text| (text, read.instructions_file)));
        Ok(self)
    }

    /// Whether `AGENTS.md` at the top of the working folder is added to the instructions. Default: yes.
    pub fn agents_md(self, on: bool) -> Self {
        Self { agents_md: Some(on), ..self }
    }

    /// Whether agents can load the skills in `.agents/skills`, of the working folder and of the
    /// user's home folder. Default: yes.
    pub fn skills(self, on: bool) -> Self {
        Self { skills: Some(on), ..self }
    }

    /// Whether a person is there to answer questions, which puts the group `ask` on offer. Naming
    /// that group in [`Self::tools`] does so too. Default: no.
    pub fn attended(self, on: bool) -> Self {
        Self { attended: Some(on), ..self }
    }

    /// Does only the first items of each fan-out, and projects the whole. A rerun does the rest.
    pub fn sample(self, items: NonZeroUsize) -> Self {
        Self { sample: Some(items), ..self }
    }

    /// How many tasks run at once.
    pub fn concurrency(self, tasks: usize) -> Self {
        Self { concurrency: Some(tasks), ..self }
    }

    /// A ceiling on the whole run's input and output tokens.
    pub fn max_tokens(self, tokens: u64) -> Self {
        Self { max_tokens: Some(tokens), ..self }
    }

    /// A ceiling on the whole run's cost in US dollars. Every model needs a price.
    pub fn max_cost(self, usd: f64) -> Self {
        Self { max_cost: Some(usd), ..self }
    }

    /// A ceiling on the time that processes spend on the run.
    pub fn timeout(self, time: Duration) -> Self {
        Self { timeout: Some(time), ..self }
    }

    /// The part of the memory to use, which is the same in every folder. In the one called `default`,
    /// what a run learns stays in its working folder.
    pub fn namespace(self, name: impl Into<String>) -> Self {
        Self { namespace: Some(name.into()), ..self }
    }

    /// Whether the run reads and writes long-term memory. Default: yes.
    pub fn memory(self, on: bool) -> Self {
        Self { memory: Some(on), ..self }
    }

    /// Whether the planner answers a task's failure. Default: only in a plan that it made.
    pub fn replan(self, on: bool) -> Self {
        Self { replan: Some(on), ..self }
    }

    /// Whether tasks that only read start while the plan is still being written. Default: yes.
    pub fn early_start(self, on: bool) -> Self {
        Self { early_start: Some(on), ..self }
    }

    /// Whether a model writes the answer from the tasks' outputs. If not, and there is no schema for
    /// it, the answer is those outputs, as a JSON object by the tasks' ids. Default: yes.
    pub fn aggregate(self, on: bool) -> Self {
        Self { aggregate: Some(on), ..self }
    }

    /// Whether the [`Approver`](crate::Approver) reviews the planner's plan. Default: no.
    pub fn review(self, on: bool) -> Self {
        Self { review: Some(on), ..self }
    }

    /// Says who drives the run, for [`Runs::label`](crate::Runs::label). It is never inherited:
    /// whoever resumes a run takes it over.
    pub fn label(self, label: impl Into<String>) -> Self {
        Self { label: Some(label.into()), ..self }
    }

    /// Makes these options and the engine's config a ceiling, for work that others send. A plan
    /// that names another model is refused, and its `max_steps` can only lower the limit. A resumed
    /// run keeps only the tools and waivers that are here too, and one from another folder or
    /// namespace is refused. Default: no.
    pub fn confined(self, on: bool) -> Self {
        Self { confined: on, ..self }
    }

    /// These options, with the gaps filled from `earlier`.
    pub(crate) fn over(self, earlier: Self) -> Self {
        Self {
            workdir: self.workdir.or(earlier.workdir),
            tools: self.tools.or(earlier.tools),
            allow: self.allow.into_iter().chain(earlier.allow).collect(),
            instructions_file: if self.instructions.is_some() {
                self.instructions_file
            } else {
                earlier.instructions_file
            },
            more_instructions: match self.instructions {
                Some(_) => self.more_instructions,
                None => earlier.more_instructions,
            },
            agents_md: self.agents_md.or(earlier.agents_md),
            skills: self.skills.or(earlier.skills),
            attended: self.attended.or(earlier.attended),
            instructions: self.instructions.or(earlier.instructions),
            concurrency: self.concurrency.or(earlier.concurrency),
            max_tokens: self.max_tokens.or(earlier.max_tokens),
            max_cost: self.max_cost.or(earlier.max_cost),
            timeout: self.timeout.or(earlier.timeout),
            namespace: self.namespace.or(earlier.namespace),
            memory: self.memory.or(earlier.memory),
            replan: self.replan.or(earlier.replan),
            early_start: self.early_start.or(earlier.early_start),
            aggregate: self.aggregate.or(earlier.aggregate),
            review: self.review.or(earlier.review),
            sample: self.sample.or(earlier.sample),
            label: self.label,
            confined: self.confined,
        }
    }

    /// Refuses senseless values, and pins the working folder so that any process finds it.
    pub(crate) fn checked(self) -> Result<Self, Error> {
        if self.concurrency == Some(0) {
            return Err(Error::invalid("the concurrency must be at least 1"));
        }
        if self.max_cost.is_some_and(|usd| !(usd > 0.0 && usd.is_finite())) {
            return Err(Error::invalid("the most that a run may cost must be a number above 0"));
        }
        let given = self.folder();
        match given.canonicalize() {
            Ok(folder) if folder.is_dir() => Ok(self.workdir(folder)),
            Ok(_) => {
                Err(Error::invalid(format!("the working folder {} is a file", given.display())))
            }
            Err(error) => {
                Err(Error::invalid(format!("the working folder {}: {error}", given.display())))
            }
        }
    }

    pub(crate) fn without_sample(self) -> Self {
        Self { sample: None, ..self }
    }

    pub(crate) fn with_instructions_read_again(mut self) -> Result<Self, Error> {
        if let Some(path) = &self.instructions_file {
            self.instructions = Some(read_text(path)?);
        }
        for (text, path) in &mut self.more_instructions {
            if let Some(path) = path {
                *text = read_text(path)?;
            }
        }
        Ok(self)
    }

    pub(crate) fn all_instructions(&self) -> Option<String> {
        let parts =
            self.instructions.iter().chain(self.more_instructions.iter().map(|(text, _)| text));
        parts.map(|text| text.trim().to_owned()).reduce(|all, next| format!("{all}\n\n{next}"))
    }

    /// Whether `group` would be on offer, if there is such a group.
    pub(crate) fn admits(&self, group: &str) -> bool {
        self.tools.as_ref().is_none_or(|only| only.iter().any(|name| name == group))
    }

    /// Whether both have the same folder and namespace.
    pub(crate) fn shares_memory_with(&self, other: &Self) -> bool {
        self.workdir == other.workdir && self.namespace_name() == other.namespace_name()
    }

    pub(crate) fn namespace_name(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }

    pub(crate) fn folder(&self) -> PathBuf {
        self.workdir.clone().unwrap_or_else(|| ".".into())
    }
}

/// The same text whatever the file's BOM and line ends.
fn read_text(path: &Path) -> Result<String, Error> {
    const LIMIT: u64 = 1 << 20;
    let refuse =
        |cause: String| Error::invalid(format!("the instructions in {}: {cause}", path.display()));
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(LIMIT + 1).read_to_end(&mut bytes));
    if read.map_err(|error| refuse(error.to_string()))? as u64 > LIMIT {
        return Err(refuse("the file may hold at most 1 MiB".into()));
    }
    taskloom_protocol::saved_text(&bytes).map_err(|error| refuse(error.to_string()))
}
