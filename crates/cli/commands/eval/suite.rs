//! The suite file. All of it is checked before any case runs.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Component, Path, PathBuf},
};

use serde::Deserialize;
use taskloom_engine::Engine;
use taskloom_tool::GroupInfo;

use super::{table_checks::TableCheck, text_checks::TextChecks};
use crate::{exit::BadUsage, input};

const FORMAT: u32 = 1;
const MAX_MIB: u64 = 16;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    #[serde(default, rename = "version")]
    _version: u32,
    /// The tool groups on offer. Default: all.
    pub tools: Option<Vec<String>>,
    pub cases: Vec<Case>,
}

/// Read first, because a later format may have keys that this one refuses.
#[derive(Deserialize)]
struct Header {
    #[serde(default)]
    version: u32,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub goal: String,
    pub folder: Option<PathBuf>,
    /// Whether the right result is to say that the goal cannot be met.
    pub impossible: bool,
    /// What the user says to any question. Without it, nobody can be asked.
    pub reply: Option<String>,
    pub answer: TextChecks,
    pub files: BTreeMap<PathBuf, TextChecks>,
    pub tables: BTreeMap<PathBuf, TableCheck>,
    pub unchanged: Vec<PathBuf>,
    pub calls: Vec<String>,
    pub never_calls: Vec<String>,
}

pub fn in_file(path: &Path, cause: &str) -> BadUsage {
    BadUsage(format!("{}: {}", path.display(), cause.trim_end()))
}

impl Suite {
    pub fn load(path: &Path) -> Result<Self, BadUsage> {
        let text = input::read(path, MAX_MIB)?;
        Self::parse(&text, path.parent().unwrap_or(path)).map_err(|cause| in_file(path, &cause))
    }

    fn parse(text: &str, base: &Path) -> Result<Self, String> {
        let Header { version } = toml::from_str(text).map_err(|error| error.to_string())?;
        if version > FORMAT {
            return Err(format!(
                "it has version {version}, and this taskloom reads up to {FORMAT}; upgrade taskloom"
            ));
        }
        let mut suite: Self = toml::from_str(text).map_err(|error| error.to_string())?;
        if suite.cases.is_empty() {
            return Err("it has no cases".into());
        }
        let mut names = BTreeSet::new();
        for (number, case) in (1..).zip(&mut suite.cases) {
            case.folder = case.folder.as_ref().map(|folder| base.join(folder));
            case.tables.values_mut().for_each(|table| table.expected = base.join(&table.expected));
            let is_twin = !names.insert(case.name.clone());
            if let Some(defect) = case.defect().or(is_twin.then(|| "its name is taken".into())) {
                return Err(format!("case {number} (`{}`): {defect}", case.name));
            }
        }
        Ok(suite)
    }

    /// A check on a tool that is not on offer would always come out the same.
    pub fn check_tools(&self, groups: &[GroupInfo]) -> Result<(), String> {
        let offered = || groups.iter().flat_map(|group| &group.tools);
        for Case { name, calls, never_calls, .. } in &self.cases {
            let mut named = calls.iter().chain(never_calls);
            if let Some(tool) = named.find(|tool| offered().all(|it| it.name != **tool)) {
                return Err(format!("case `{name}`: no tool named `{tool}` is on offer"));
            }
        }
        Ok(())
    }

    pub async fn read_expected_rows(&mut self, engine: &Engine) -> Result<(), String> {
        for Case { name, tables, .. } in &mut self.cases {
            for table in tables.values_mut() {
                let rows = engine.read_table(&table.expected).await;
                let rows = rows.map_err(|error| format!("case `{name}`: {error}"))?;
                let file = table.expected.display().to_string();
                table.expect(&rows).map_err(|cause| format!("case `{name}`: {file}: {cause}"))?;
            }
        }
        Ok(())
    }

    /// Keeps the `wanted` cases, or all if none is named, less the `skipped` ones.
    pub fn select(&mut self, wanted: &[String], skipped: &[String]) -> Result<(), BadUsage> {
        let known: Vec<_> = self.cases.iter().map(|case| case.name.as_str()).collect();
        let mut named = wanted.iter().chain(skipped);
        if let Some(name) = named.find(|name| !known.contains(&name.as_str())) {
            return Err(BadUsage(format!("no case is named `{name}`: try {}", known.join(", "))));
        }
        self.cases.retain(|case| wanted.is_empty() || wanted.contains(&case.name));
        self.cases.retain(|case| !skipped.contains(&case.name));
        if self.cases.is_empty() {
            return Err(BadUsage("every case is skipped".into()));
        }
        Ok(())
    }
}

impl Case {
    /// The file as it is before a trial.
    pub fn original(&self, file: &Path) -> Option<PathBuf> {
        self.folder.as_ref().map(|folder| folder.join(file)).filter(|path| path.is_file())
    }

    fn defect(&self) -> Option<String> {
        let is_inside = |path: &&PathBuf| {
            path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        };
        let paths = || self.files.keys().chain(self.tables.keys()).chain(&self.unchanged);
        let checks_others = paths().count() + self.calls.len() + self.never_calls.len() > 0;
        Some(if self.name.trim().is_empty() || self.goal.trim().is_empty() {
            "it needs a `name` and a `goal`".into()
        } else if self.answer.is_empty() && self.impossible {
            "it is `impossible`, so it needs a check that the `answer` says so".into()
        } else if self.answer.is_empty() && !checks_others {
            "it checks nothing; add `answer`, `files`, `tables`, `unchanged`, `calls` or `never_calls`".into()
        } else if self.reply.as_ref().is_some_and(|reply| reply.trim().is_empty()) {
            "its `reply` is empty".into()
        } else if let Some(folder) = self.folder.as_ref().filter(|folder| !folder.is_dir()) {
            format!("{} is not a folder", folder.display())
        } else if let Some(path) = paths().find(|path| !is_inside(path)) {
            format!("{} is outside the case's folder", path.display())
        } else {
            let absent = self.unchanged.iter().find(|file| self.original(file).is_none())?;
            format!("{} cannot stay unchanged: the folder has no such file", absent.display())
        })
    }
}
