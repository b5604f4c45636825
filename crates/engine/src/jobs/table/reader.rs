//! Putting a question about some of a document to a model, and sending its reply back once.

use serde_json::{Map, Value, json};
use taskloom_agent::{Agent, Brief, Section, Session, Stop};
use taskloom_journal::Tape;
use taskloom_protocol::{Column, ColumnType, text::embedded_json};

use super::document::{Document, Excerpt};

/// A part is not made smaller than this. Its reply gets a higher cap instead.
pub(super) const SMALLEST_PART: u64 = 200;
/// How many defects one message names.
const NAMED: usize = 12;

pub(super) struct Reader<'a> {
    pub agent: Agent<'a>,
    pub document: &'a Document,
    /// What the task's own instruction adds.
    pub instruction: &'a str,
    /// How many tokens of the document one request may hold.
    pub room: u64,
    /// How many tokens a reply may have.
    pub reply_cap: u64,
    /// How many characters a server is to allow in each string, if the model may never stop.
    pub longest_text: Option<u64>,
    /// Whether it finds values better than it copies words.
    pub quotes_poorly: bool,
    pub tape: Tape,
    pub requests: usize,
}

pub(super) struct Question {
    /// What the model should know that is not to be quoted.
    pub background: Option<Section>,
    pub text: String,
    pub schema: Value,
    /// Whether the caller can ask for less, if the request or its reply is too long.
    pub can_shrink: bool,
    /// Whether its values stand so close together that less text would not shorten the reply.
    pub is_dense: bool,
}

impl Reader<'_> {
    /// What `judge` makes of the reply and of what the model saw. If it names defects, the reply goes back once, and `judge` is
    /// given its first result with the second reply. None if something was too long.
    pub(super) async fn ask<T>(
        &mut self,
        excerpt: &Excerpt,
        question: Question,
        mut judge: impl FnMut(&Value, &Excerpt, Option<T>) -> (T, Vec<String>),
    ) -> Result<Option<T>, Stop> {
        self.requests += 1;
        let tape = self.tape.branch(&format!("read{}", self.requests));
        let text = Section::new(Section::file_source(&self.document.path), excerpt.text.trim_end());
        // The document comes first, so that providers' caches serve the questions after the first.
        let brief = Brief {
            sections: question.background.into_iter().chain([text]).collect(),
            images: excerpt.images.clone(),
            instruction: format!("{}\n{}", self.instruction, question.text).trim().to_owned(),
            ..Brief::default()
        };
        let agent = Agent { schema: Some(&question.schema), ..self.agent.clone() };
        let mut session = Session::open(agent, tape, brief, None)?;
        let mut reply = match question.can_shrink {
            true => session.answer_if_it_fits().await?,
            false => Some(session.answer().await?),
        };
        if reply.is_none() && question.is_dense && session.raise_cap() {
            reply = session.answer_if_it_fits().await?;
        }
        let Some(reply) = reply else { return Ok(None) };
        let unseen =
            (!excerpt.images.is_empty() && !session.saw_images()).then(|| excerpt.without_images());
        let seen = unseen.as_ref().unwrap_or(excerpt);
        let (found, mut defects) = judge(&json_in(&reply), seen, None);
        if defects.is_empty() {
            return Ok(Some(found));
        }
        defects.truncate(NAMED);
        session.send_back(&format!(
            "Correct this, and reply in full again:\n- {}",
            defects.join("\n- ")
        ))?;
        Ok(Some(match session.answer_if_it_fits().await? {
            Some(reply) => judge(&json_in(&reply), seen, Some(found)).0,
            None => found,
        }))
    }

    pub(super) fn text_schema(&self) -> Value {
        match self.longest_text {
            Some(longest) => json!({"type": "string", "maxLength": longest}),
            None => json!({"type": "string"}),
        }
    }

    /// The schema of one of the column's values.
    pub(super) fn value_schema(&self, column: &Column) -> Value {
        match column.kind {
            ColumnType::Boolean => json!({"type": "boolean"}),
            ColumnType::Number => json!({"type": ["number", "string"]}),
            _ if column.options.is_empty() => self.text_schema(),
            _ => json!({"type": "string", "enum": column.options}),
        }
    }
}

/// A line that says what the column holds.
pub(super) fn describe(column: &Column) -> String {
    let kind = match column.kind {
        ColumnType::Name if column.options.is_empty() => Some("a name".to_owned()),
        ColumnType::Number => Some("a number".to_owned()),
        ColumnType::Date => Some("a date, as it is written".to_owned()),
        ColumnType::Boolean => Some("true or false".to_owned()),
        _ => (!column.options.is_empty()).then(|| format!("one of {}", json!(column.options))),
    };
    let form = Vec::from_iter(column.list.then(|| "a list".to_owned()).into_iter().chain(kind));
    let mut line = format!("\n- {}", column.name);
    line.extend((!form.is_empty()).then(|| format!(" ({})", form.join(", each "))));
    line.extend((!column.description.is_empty()).then(|| format!(": {}", column.description)));
    line
}

/// The schema of an object that has all of these fields, and no other.
pub(crate) fn object(fields: impl IntoIterator<Item = (impl Into<String>, Value)>) -> Value {
    let properties = Map::from_iter(fields.into_iter().map(|(name, it)| (name.into(), it)));
    let required = Vec::from_iter(properties.keys().cloned());
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

pub(super) fn or_null(schema: Value) -> Value {
    json!({"anyOf": [schema, {"type": "null"}]})
}

/// The schema of a text that may also be empty.
pub(super) fn or_blank(mut schema: Value) -> Value {
    if let Some(Value::Array(options)) = schema.get_mut("enum") {
        options.push("".into());
    }
    schema
}

/// The largest object in `reply`, or null.
pub(super) fn json_in(reply: &str) -> Value {
    let whole = serde_json::from_str(reply).ok().filter(Value::is_object);
    let objects = || embedded_json(reply).filter(Value::is_object);
    whole.or_else(|| objects().max_by_key(|json| json.to_string().len())).unwrap_or_default()
}
