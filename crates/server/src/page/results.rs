//! What the page shows of a run beside its report, whether it asks the service or is a file.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value};
use taskloom_engine::{ChangedFile, Error, ErrorKind, GivenAnswer, Runs};
use taskloom_protocol::{Comparison, Report, Step};

use super::{markdown::Markup, tables::TableOutline};

/// A longer diff is cut. The file can still be downloaded.
const LONGEST_DIFF: usize = 64 << 10;

#[derive(Serialize)]
pub(crate) struct Results {
    answer: Option<Markup>,
    files: Vec<File>,
    /// With the run that this one repeats, if that is still stored.
    comparison: Option<Comparison>,
    pub(super) tables: Vec<TableOutline>,
    answers: Vec<GivenAnswer>,
    /// The ids of those of the run's memories that are no longer stored.
    forgotten: Vec<String>,
}

#[derive(Serialize)]
struct File {
    path: String,
    /// None if a rerun found it in place.
    diff: Option<String>,
    is_kept: bool,
}

impl Results {
    pub async fn of(runs: &Runs, report: &Report) -> Result<Self, Error> {
        let files = if report.files.is_empty() {
            Vec::new()
        } else {
            runs.changed_files(&report.run_id).await?
        };
        let mut unchanged = runs.unchanged_files(&report.run_id).await?;
        unchanged.retain(|path, _| files.iter().all(|file| file.path != *path));
        let unchanged = (unchanged.into_iter()).map(|(path, content)| File {
            path,
            diff: None,
            is_kept: content.is_some(),
        });
        let earlier = match report.rerun_of.as_ref().filter(|_| report.answer.is_some()) {
            Some(earlier) => match runs.report(earlier).await {
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                earlier => Some(earlier?),
            },
            None => None,
        };
        Ok(Self {
            answer: report.answer.as_deref().map(Markup::from_markdown),
            files: files.into_iter().map(File::from).chain(unchanged).collect(),
            comparison: earlier.map(|earlier| Comparison::of(&earlier, report)),
            tables: TableOutline::all_of(runs, report).await?,
            answers: runs.given_answers(&report.run_id).await?,
            forgotten: runs.forgotten(&report.run_id, &report.memories).await?,
        })
    }
}

impl From<ChangedFile> for File {
    fn from(ChangedFile { path, mut diff, content, .. }: ChangedFile) -> Self {
        if diff.len() > LONGEST_DIFF {
            diff.truncate(diff.floor_char_boundary(LONGEST_DIFF));
            diff.push_str("\n… `taskloom diff` shows the rest.");
        }
        Self { path, diff: Some(diff), is_kept: content.is_some() }
    }
}

/// For each task, its first tool call or attached file that holds `words`. As in `search.js`,
/// letter case, commas and line breaks do not count, so that 16136 finds 16,136.
pub(crate) fn calls_holding(words: &str, steps: BTreeMap<String, Vec<Step>>) -> Map<String, Value> {
    let plain = |text: &str| {
        Vec::from_iter(text.to_lowercase().replace(',', "").split_whitespace()).join(" ")
    };
    let words = plain(words);
    let holding = |step: Step| match step {
        Step::Tool { tool, arguments, result, .. }
            if plain(&arguments).contains(&words) || plain(&result).contains(&words) =>
        {
            Some(format!("{tool} {}", &arguments[..arguments.floor_char_boundary(200)]))
        }
        Step::Prompt { text } => {
            let mut files = text
                .split("<data source=\"file ")
                .skip(1)
                .filter_map(|it| it.split("</data>").next()?.split_once("\">"));
            files
                .find(|(_, content)| plain(content).contains(&words))
                .map(|(name, _)| format!("file {name}"))
        }
        _ => None,
    };
    steps
        .into_iter()
        .filter_map(|(task, steps)| Some((task, steps.into_iter().find_map(holding)?.into())))
        .collect()
}
