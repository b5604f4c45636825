//! A whole run as one JSON document, for a bug report, a regression test or another store.

use std::io::Write;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use taskloom_protocol::{Event, RunId};

use crate::{JournalError, Record, recording::encode};

const FORMAT: u32 = 1;

/// Everything that the journal holds of one run.
#[derive(Debug, Serialize, Deserialize)]
pub struct Archive {
    taskloom_run: u32,
    /// The run's id.
    pub run_id: RunId,
    /// What the run was started with.
    pub settings: Value,
    /// Its events, in order.
    pub events: Vec<Event>,
    /// Its effects, in order.
    pub records: Vec<Record>,
}

impl Archive {
    pub(crate) fn new(
        run_id: RunId,
        settings: Value,
        events: Vec<Event>,
        records: Vec<Record>,
    ) -> Self {
        Self { taskloom_run: FORMAT, run_id, settings, events, records }
    }

    /// Reads what [`Journal::export`](crate::Journal::export) wrote, in this version or an earlier one.
    pub fn from_json(text: &str) -> Result<Self, JournalError> {
        #[derive(Deserialize)]
        struct Header {
            taskloom_run: u32,
        }
        let text = text.trim_start_matches('\u{feff}');
        let found = serde_json::from_str::<Header>(text)
            .map_err(|error| JournalError::Damaged(format!("this is no exported run ({error})")))?
            .taskloom_run;
        if found > FORMAT {
            return Err(JournalError::Newer {
                what: "the exported run".into(),
                found,
                known: FORMAT,
            });
        }
        Ok(serde_json::from_str(text)?)
    }
}

/// An [`Archive`] as it is written piece by piece.
pub(crate) struct Export<W> {
    out: W,
    /// What goes before the next entry of the open list.
    separator: &'static str,
}

impl<W: Write> Export<W> {
    pub(crate) fn begin(out: W, run: &RunId, settings: &Value) -> Result<Self, JournalError> {
        let (mut export, run) = (Self { out, separator: "" }, encode(run));
        export.write(&format!(
            r#"{{"taskloom_run":{FORMAT},"run_id":{run},"settings":{settings},"events":["#
        ))?;
        Ok(export)
    }

    pub(crate) fn add(&mut self, entry: &impl Serialize) -> Result<(), JournalError> {
        self.write(self.separator)?;
        self.separator = ",";
        self.write(&encode(entry))
    }

    pub(crate) fn begin_records(&mut self) -> Result<(), JournalError> {
        self.separator = "";
        self.write(r#"],"records":["#)
    }

    pub(crate) fn end(mut self) -> Result<(), JournalError> {
        self.write("]}")
    }

    fn write(&mut self, text: &str) -> Result<(), JournalError> {
        let failed =
            |error| JournalError::storage(format!("its export cannot be written: {error}"));
        self.out.write_all(text.as_bytes()).map_err(failed)
    }
}
