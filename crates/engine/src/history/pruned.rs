//! What pruned runs wrote, as digests alone. Without it, a corrected output would pass for an input.

use std::{collections::BTreeSet, path::Path};

use taskloom_folder::Marks;
use taskloom_journal::{Journal, JournalError};
use taskloom_protocol::{Digest, RunSummary};

use super::{folder_id, output_folder, writes_of};
use crate::{Error, ErrorKind, settings::Settings};

pub(super) struct PrunedOutputs(Marks);

impl PrunedOutputs {
    pub fn of(home: &Path) -> Self {
        Self(Marks::of(home, "outputs"))
    }

    /// When the first pruned run began that put its outputs in `folder`.
    pub fn used_since(&self, folder: &Path) -> Option<i64> {
        marks_of_folder(folder).filter_map(|mark| self.0.time_of(&mark)).min()
    }

    /// If a pruned run wrote `file`, whether `content` is something that it wrote there.
    pub fn has_written(&self, file: &Path, content: &Digest) -> Option<bool> {
        let mut verdict = None;
        for folder in file.ancestors().skip(1) {
            let name = file.strip_prefix(folder).ok()?.to_str()?;
            for folder in names_of(folder, folder_id(folder)) {
                if self.0.contains(&mark(&folder, name, None)) {
                    verdict =
                        verdict.max(Some(self.0.contains(&mark(&folder, name, Some(content)))));
                }
            }
        }
        verdict
    }
}

/// Notes what these runs wrote, before they are deleted.
pub(crate) async fn remember_outputs(
    journal: &Journal,
    home: &Path,
    runs: &[RunSummary],
) -> Result<(), Error> {
    let (mut marks, mut dated) = (Vec::new(), Vec::new());
    for RunSummary { run_id, started_ms, .. } in runs {
        let read = async {
            let settings: Settings = journal.settings(run_id).await?;
            let state = journal.state_without_outputs(run_id).await?;
            let writes = writes_of(&state, home, &settings.options.folder()).await;
            Ok((settings, writes))
        };
        let (settings, writes) = match read.await {
            Err(JournalError::NoSuchRun(_)) => continue,
            read => read?,
        };
        let workdir = settings.options.folder();
        let folders =
            BTreeSet::from_iter(writes.iter().filter_map(|it| output_folder(&workdir, it)));
        dated.extend(
            folders.iter().flat_map(|it| marks_of_folder(it)).map(|it| (it, Some(*started_ms))),
        );
        for folder in names_of(&workdir, settings.folder_id) {
            for change in writes.iter().filter(|change| !change.is_folder()) {
                let Some(after) = &change.after else { continue };
                marks
                    .extend([None, Some(after.digest())].map(|it| mark(&folder, &change.path, it)));
            }
        }
    }
    let marks = marks.into_iter().map(|mark| (mark, None)).chain(dated);
    PrunedOutputs::of(home)
        .0
        .add_dated(marks)
        .map_err(|error| Error::new(ErrorKind::Storage, error))
}

fn marks_of_folder(folder: &Path) -> impl Iterator<Item = Digest> + use<> {
    names_of(folder, folder_id(folder)).map(|name| mark(&name, "", None))
}

fn names_of(folder: &Path, id: Option<String>) -> impl Iterator<Item = String> + use<> {
    id.into_iter().chain([folder.to_string_lossy().into_owned()])
}

fn mark(folder: &str, name: &str, content: Option<&Digest>) -> Digest {
    Digest::of_serialized(&(folder, name, content))
}
