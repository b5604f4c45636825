//! `memory`.

use std::{
    io,
    path::{self, Path, PathBuf},
};

use anyhow::Context;
use clap::{Args, Subcommand};
use serde_json::json;
use taskloom_engine::Engine;
use taskloom_memory::Entry;

use crate::{
    exit::{BadUsage, Exit},
    flags::{GlobalFlags, RunFlags},
    input,
    output::{self, count},
    saving::{Backup, Readers, save_or_print},
};

/// Read and change the long-term memory
#[derive(Args, Debug)]
#[command(after_help = r#"Examples:
  taskloom memory add "Our invoices are due in 30 days"
  taskloom memory search "payment terms" --limit 3
  taskloom memory list --workdir clients/acme
  taskloom memory export --namespace support > support.jsonl"#)]
pub struct Memory {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    flags: RunFlags,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Store a note for all folders, and print its id
    Add {
        /// The note, or - for standard input
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Store JSON Lines of {"text", "key"?, "time"?, "source"?}: all lines or none
    Import {
        /// The file, or - for standard input
        file: PathBuf,
    },
    /// Print every entry as JSON Lines
    Export {
        /// Where to save them [default: standard output]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Find entries, best first
    Search {
        /// Plain words, with no syntax
        #[arg(allow_hyphen_values = true)]
        query: String,
        /// How many to print
        #[arg(long, value_name = "K", default_value_t = 10)]
        limit: usize,
    },
    /// Print every entry, oldest first
    List,
    /// Remove an entry, and the summaries made of it, and name the runs that still hold its text
    Forget {
        /// The id that `list` and `search` print
        id: String,
    },
    /// Have the summarizer fold old related entries into summaries
    Consolidate,
    /// Make every entry's vector anew with the embedding model
    Reindex,
}

impl Memory {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        if self.flags.no_memory {
            return Err(BadUsage("`memory` cannot be used with --no-memory".into()).into());
        }
        let engine = self.flags.engine(global)?;
        let memory = match &self.flags.namespace {
            Some(name) => engine.memory().namespace(name),
            None => engine.memory().clone(),
        };
        let memory = match &self.flags.workdir {
            Some(folder) => memory.in_folder(&named_folder(folder)?),
            None => memory,
        };
        let list = |entries: Vec<Entry>| {
            output::json_or_lines(global.json, &entries, || entries.iter().map(row))
        };
        let tally = |number: usize, noun: &str, verb: &str| {
            let line = format!("{} {verb}", count(number, noun));
            output::json_or_lines(global.json, &json!({"count": number}), || [line])
        };
        match self.action {
            Action::Add { text } => {
                let entry = memory.add(&input::text_or_stdin(text)?).await?;
                output::json_or_lines(global.json, &entry, || [entry.id.clone()])
            }
            Action::Import { file } => {
                let imported = memory.import(&input::read(&file, input::EXPORT_MIB)?).await;
                tally(imported.with_context(|| file.display().to_string())?, "entry", "imported")
            }
            Action::Export { output: file } => save_or_print(
                file.as_deref(),
                &memory.export().await?,
                Readers::Owner,
                Backup::Beside,
            ),
            Action::Search { query, limit } => {
                let found = memory.search(&query, limit).await?;
                found.notice.iter().for_each(output::note);
                list(found.entries)
            }
            Action::List => list(memory.list().await?),
            Action::Forget { id } => forget(global, &engine, &memory, &id).await,
            Action::Consolidate => {
                tally(engine.consolidate_memory(self.flags.options()?).await?, "summary", "made")
            }
            Action::Reindex => tally(memory.reindex().await?, "entry", "indexed"),
        }?;
        Ok(Exit::Success)
    }
}

/// As runs know it. It may have been deleted since.
fn named_folder(folder: &Path) -> io::Result<PathBuf> {
    folder.canonicalize().or_else(|_| Ok(path::absolute(folder)?.components().collect()))
}

async fn forget(
    global: &GlobalFlags,
    engine: &Engine,
    memory: &taskloom_memory::Memory,
    id: &str,
) -> anyhow::Result<()> {
    let runs = engine.runs().holding(&memory.get(id).await?.text).await?;
    let removed = memory.forget(id).await?;
    output::json_or_lines(global.json, &json!({"count": removed, "runs": runs}), || {
        let ids = Vec::from_iter(runs.iter().map(|run| run.as_str())).join(" ");
        let advice = format!(
            "Its text is still in {}. To delete: taskloom prune {ids}",
            count(runs.len(), "stored run")
        );
        [format!("{} removed", count(removed, "entry"))]
            .into_iter()
            .chain((!runs.is_empty()).then_some(advice))
    })
}

fn row(entry: &Entry) -> String {
    let date = entry.time.split('T').next().unwrap_or_default();
    let marks = [(entry.superseded_by.is_some(), "[superseded] "), (entry.stale, "[stale] ")];
    let mark: String =
        marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect();
    let folder = entry.folder.iter().map(|folder| format!("  (in {folder})")).collect::<String>();
    format!("{}  {date}  {mark}{}{folder}", entry.id, entry.text.replace('\n', "\n    "))
}
