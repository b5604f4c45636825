//! Entries as JSON Lines. Whatever [`write`] gives, [`read`] takes back unchanged.

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Cause, Entry, Kind, MemoryError};

pub(crate) fn write(entries: &[Entry]) -> Result<String, MemoryError> {
    let lines = entries.iter().map(|entry| {
        let mut fields = serde_json::to_value(entry)?;
        // It is worked out anew wherever the entry is read.
        fields.as_object_mut().map(|fields| fields.shift_remove("stale"));
        Ok(format!("{fields}\n"))
    });
    lines.collect::<serde_json::Result<_>>().map_err(MemoryError::store)
}

pub(crate) fn read(text: &str) -> Result<Vec<Entry>, MemoryError> {
    let lines = text.lines().flat_map(|line| line.trim_end().split('\r'));
    // Files that were joined have a byte order mark in the middle too.
    let lines = lines.map(|line| line.trim_start_matches('\u{feff}').trim());
    (1..)
        .zip(lines)
        .filter(|(_, json)| !json.is_empty())
        .map(|(line, json)| entry(json).map_err(|problem| Cause::BadLine { line, problem }.into()))
        .collect()
}

fn entry(json: &str) -> Result<Entry, String> {
    let fields = Fields::parse(json)?;
    let text = fields.text("text")?.ok_or("\"text\" is missing")?;
    let kind = fields.text("kind")?.and_then(|name| Kind::named(&name)).unwrap_or_default();
    let blank = Entry::new(kind, &text).map_err(|error| error.to_string())?;
    let given_time = fields.label("time")?.as_deref().map(in_utc).transpose()?;
    // Other programs have a `folder` of their own, such as a mail's.
    let is_exported = fields.0.contains_key("run_id") || fields.0.contains_key("made_of");
    let entry = Entry {
        id: fields.label("id")?.unwrap_or_default(),
        key: fields.label("key")?,
        time: given_time.clone().unwrap_or(blank.time),
        source: fields.label("source")?,
        run_id: fields.label("run_id")?.map(Into::into),
        folder: fields.label("folder")?.filter(|_| is_exported),
        task: fields.label("task")?.map(Into::into),
        subject: fields.label("subject")?,
        value: fields.label("value")?,
        superseded_by: fields.label("superseded_by")?,
        folded_into: fields.label("folded_into")?,
        made_of: fields.list("made_of", "ids")?,
        overrides: fields.list("overrides", "ids")?,
        origins: fields.list("origins", "folders with their files")?,
        ..blank
    };
    Ok(entry.identified(&given_time.unwrap_or_default()))
}

/// A time with no offset is taken as UTC, so a file means the same on every machine.
fn in_utc(time: &str) -> Result<String, String> {
    time.parse::<Timestamp>()
        .or_else(|_| TimeZone::UTC.to_timestamp(time.parse::<DateTime>()?))
        .map(|time| time.to_string())
        .map_err(|_| "\"time\" must look like 2024-05-08 or 2024-05-08T13:56:00Z".into())
}

/// The fields of one line, by lower-case name.
struct Fields(Map<String, Value>);

impl Fields {
    fn parse(json: &str) -> Result<Self, String> {
        const SHAPE: &str = r#"each line must be one JSON object, such as {"text": "..."}"#;
        match serde_json::from_str(&taskloom_protocol::json::mended(json)) {
            Ok(Value::Object(fields)) => {
                Ok(Self(fields.into_iter().map(|(name, v)| (name.to_lowercase(), v)).collect()))
            }
            Ok(_) => Err(SHAPE.into()),
            Err(error) => Err(format!("bad JSON at column {} ({SHAPE})", error.column())),
        }
    }

    fn text(&self, name: &str) -> Result<Option<String>, String> {
        match self.0.get(name) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) => Ok(Some(text.clone())),
            Some(_) => Err(format!("{name:?} must be a string")),
        }
    }

    /// A field that other programs may write as a number, or leave empty.
    fn label(&self, name: &str) -> Result<Option<String>, String> {
        match self.0.get(name) {
            Some(Value::Number(number)) => Ok(Some(number.to_string())),
            _ => Ok(self.text(name)?.filter(|label| !label.is_empty())),
        }
    }

    fn list<T: DeserializeOwned>(&self, name: &str, of: &str) -> Result<Vec<T>, String> {
        serde_json::from_value::<Option<_>>(self.0.get(name).cloned().unwrap_or_default())
            .map(Option::unwrap_or_default)
            .map_err(|_| format!("{name:?} must be an array of {of}"))
    }
}
