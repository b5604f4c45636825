//! Effects as they were read back from a run, ready to be looked up.

use std::{collections::HashMap, fmt, str::FromStr, sync::Arc};

use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IntoDeserializer},
};

use crate::{JournalError, TapeId};

/// One effect. It is found by where it happened in our own code, never by a provider's id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// The tape of the job that made it.
    #[serde(rename = "scope")]
    pub tape: TapeId,
    /// The position on that tape.
    pub place: String,
    /// What it is.
    pub kind: RecordKind,
    /// The effect, as JSON.
    pub body: String,
}

impl Record {
    /// A record that holds `effect`.
    pub fn new(tape: TapeId, place: &str, kind: RecordKind, effect: &impl Serialize) -> Self {
        Self { tape, place: place.to_owned(), kind, body: encode(effect) }
    }

    /// The effect.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, JournalError> {
        Ok(serde_json::from_str(&self.body)?)
    }
}

/// Our own types have string keys only, so they always serialise.
pub(crate) fn encode(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("journalled types serialise")
}

/// What a [`Record`] holds. The names are part of the journal's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RecordKind {
    /// How an agent began.
    Prompt,
    /// What it was told later.
    Note,
    /// A model's reply, or its error.
    Model,
    /// A tool call and its result.
    Tool,
    /// That a call which must not happen twice is about to start.
    ToolIntent,
    /// What a read gave at the end of a run that wrote. Only version 0.1.0 recorded this.
    ToolSettled,
    /// Something of the world that a job looked at once.
    Input,
    /// What decides a job's result before it runs.
    Recipe,
    /// Results that a later run may take one by one, such as a table's cells.
    Kept,
    /// What the memory gave a job.
    Recall,
    /// Something that many jobs refer to.
    Shared,
}

impl RecordKind {
    /// The kind of step that a record of this kind is part of.
    pub(crate) fn step(self) -> Self {
        match self {
            Self::ToolIntent | Self::ToolSettled => Self::Tool,
            other => other,
        }
    }
}

impl fmt::Display for RecordKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for RecordKind {
    type Err = JournalError;

    fn from_str(name: &str) -> Result<Self, JournalError> {
        let kind: serde_json::Result<Self> = Self::deserialize(name.into_deserializer());
        Ok(kind?)
    }
}

/// The records of one tape.
#[derive(Debug, Default)]
pub(crate) struct Track {
    records: Vec<Record>,
    by_place: HashMap<String, Vec<usize>>,
}

impl Track {
    pub(crate) fn at(&self, place: &str) -> impl DoubleEndedIterator<Item = &Record> {
        self.by_place.get(place).into_iter().flatten().map(|&index| &self.records[index])
    }
}

/// Some or all of a run's effects.
#[derive(Clone, Debug, Default)]
pub struct Recording {
    tracks: HashMap<TapeId, Arc<Track>>,
}

impl Recording {
    /// The records of one tape, in the order that they were made.
    pub fn of(&self, tape: &TapeId) -> &[Record] {
        self.tracks.get(tape).map_or(&[], |track| &track.records)
    }

    /// The latest record of this kind in this place.
    pub fn find(&self, tape: &TapeId, place: &str, kind: RecordKind) -> Option<&Record> {
        self.tracks.get(tape)?.at(place).rfind(|record| record.kind == kind)
    }

    pub(crate) fn track(&self, tape: &TapeId) -> Option<Arc<Track>> {
        self.tracks.get(tape).cloned()
    }
}

impl FromIterator<Record> for Recording {
    fn from_iter<I: IntoIterator<Item = Record>>(records: I) -> Self {
        let mut tracks: HashMap<TapeId, Track> = HashMap::new();
        for record in records {
            let track = tracks.entry(record.tape.clone()).or_default();
            track.by_place.entry(record.place.clone()).or_default().push(track.records.len());
            track.records.push(record);
        }
        Self { tracks: tracks.into_iter().map(|(tape, track)| (tape, Arc::new(track))).collect() }
    }
}
