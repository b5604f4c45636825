//! Finding the tasks in a planner's reply, whole or as it streams.
//!
//! Both ways run one scanner that takes a byte at a time, so they cannot disagree.

mod lenient;

use std::collections::BTreeSet;

use serde_json::Value;
use taskloom_protocol::{TaskSpec, text::embedded_json};

use crate::PlanError;

/// The tasks of the first plan in `text`, which may stand inside prose or a code fence.
///
/// They are not validated, and there may be none.
pub fn parse_reply(text: &str) -> Result<Vec<TaskSpec>, PlanError> {
    let mut stream = TaskStream::default();
    let tasks = stream.push(text);
    stream.finish().map(|()| tasks)
}

/// The files that a planner says must exist when the run ends.
pub fn deliverables_in(text: &str) -> Vec<String> {
    let lists = embedded_json(text).filter_map(|json| json["deliverables"].as_array().cloned());
    let paths = lists.flatten().filter_map(|path| Some(path.as_str()?.trim().to_owned()));
    // Some planners describe the answer there.
    paths
        .filter(|path| {
            path.ends_with('/') || std::path::Path::new(path).extension().is_some_and(is_extension)
        })
        .collect()
}

fn is_extension(text: &std::ffi::OsStr) -> bool {
    !text.is_empty() && text.as_encoded_bytes().iter().all(u8::is_ascii_alphanumeric)
}

/// The keys of a reply's tasks that a planner may not set, or that do not exist.
pub fn ignored_keys(text: &str) -> BTreeSet<String> {
    let mut stream = TaskStream::default();
    stream.push(text);
    stream.ignored_keys
}

/// Why the goal cannot be met, if the reply says that in place of giving tasks.
pub fn refusal_in(text: &str) -> Option<String> {
    let has_tasks = |json: &Value| json["tasks"].as_array().is_some_and(|tasks| !tasks.is_empty());
    let reason = embedded_json(text)
        .filter(|json| !has_tasks(json))
        .find_map(|json| Some(json["cannot"].as_str()?.trim().to_owned()));
    reason.filter(|reason| !reason.is_empty())
}

/// Reads a planner's reply as it arrives. It falls silent at a defect, which [`parse_reply`] names.
#[derive(Debug, Default)]
pub struct TaskStream {
    text: String,
    state: State,
    /// How many tasks have been given out. From the first on, the list is known to be the plan.
    given: usize,
    /// What to conclude if nothing better follows: an empty list, or one that began with bad JSON.
    fallback: Option<Result<(), PlanError>>,
    ignored_keys: BTreeSet<String>,
}

#[derive(Debug, Default)]
enum State {
    /// Nothing but white space yet.
    #[default]
    Start,
    Prose,
    /// Inside `<think>`, where plans are only drafts.
    Thinking,
    /// In a list, outside its elements. A `named` list is the value of a `tasks` key.
    List {
        named: bool,
    },
    Element {
        named: bool,
        span: Span,
    },
    /// In a string that may hold the whole list.
    Quoted(Span),
    Done(Result<(), PlanError>),
}

impl TaskStream {
    /// Takes the next part of the reply, and returns the tasks that it completes.
    pub fn push(&mut self, chunk: &str) -> Vec<TaskSpec> {
        let mut tasks = Vec::new();
        let scanned = self.text.len();
        self.text.push_str(chunk);
        for (at, byte) in (scanned..).zip(chunk.bytes()) {
            if let Some(next) = self.step(at, byte, &mut tasks) {
                self.state = next;
            }
        }
        tasks
    }

    /// The state after `byte`, if that changes it.
    fn step(&mut self, at: usize, byte: u8, tasks: &mut Vec<TaskSpec>) -> Option<State> {
        match &mut self.state {
            State::Start if byte.is_ascii_whitespace() => None,
            State::Start if byte == b'"' => Some(State::Quoted(Span::opening(at, byte))),
            State::Start => self.step_in_prose(at, byte).or(Some(State::Prose)),
            State::Prose => self.step_in_prose(at, byte),
            State::Thinking => self.has_read(at, "</think>").then_some(State::Prose),
            &mut State::List { named } => self.step_in_list(at, byte, named),
            State::Element { named, span } => {
                let named = *named;
                let start = span.start;
                span.ends_with(byte).then(|| self.end_element(start, at, named, tasks))
            }
            State::Quoted(span) => {
                let start = span.start;
                span.ends_with(byte).then(|| self.end_quoted(start, at, tasks))
            }
            State::Done(_) => None,
        }
    }

    fn has_read(&self, at: usize, ending: &str) -> bool {
        self.text.as_bytes()[..=at].ends_with(ending.as_bytes())
    }

    fn step_in_prose(&self, at: usize, byte: u8) -> Option<State> {
        let named = || {
            let key = self.text[..at].trim_end().strip_suffix(':');
            key.is_some_and(|key| key.trim_end().ends_with("\"tasks\""))
        };
        match byte {
            b'[' => Some(State::List { named: named() }),
            b'"' if named() => Some(State::Quoted(Span::opening(at, byte))),
            b'>' if self.has_read(at, "<think>") => Some(State::Thinking),
            _ => None,
        }
    }

    fn step_in_list(&mut self, at: usize, byte: u8, named: bool) -> Option<State> {
        let element = State::Element { named, span: Span::opening(at, byte) };
        match byte {
            b',' | b' ' | b'\t' | b'\r' | b'\n' => None,
            b'{' => Some(element),
            b'"' if named => Some(element),
            b']' if self.given > 0 => Some(State::Done(Ok(()))),
            _ if self.given > 0 => {
                Some(State::Done(Err(self.in_next_task("expected a JSON object or `]`"))))
            }
            b']' if named => {
                self.fallback.get_or_insert(Ok(()));
                Some(State::Prose)
            }
            _ => self.step_in_prose(at, byte).or(Some(State::Prose)),
        }
    }

    fn end_element(
        &mut self,
        start: usize,
        end: usize,
        named: bool,
        tasks: &mut Vec<TaskSpec>,
    ) -> State {
        let value = match serde_json::from_str(&self.text[start..=end]) {
            Ok(value) => lenient::unquoted(value),
            Err(error) => {
                let defect = Err(self.in_next_task(&format!("invalid JSON: {error} of the task")));
                if self.given > 0 {
                    return State::Done(defect);
                }
                // It may be a sketch such as `{...}`, with the plan still to come.
                if named {
                    self.fallback = Some(defect);
                }
                return State::Prose;
            }
        };
        if !named && self.given == 0 && !lenient::resembles_task(&value) {
            return State::Prose;
        }
        self.ignored_keys.extend(lenient::ignored_keys(&value).map(str::to_owned));
        match lenient::task(value, self.given + 1) {
            Ok(task) => {
                tasks.push(task);
                self.given += 1;
                State::List { named: true }
            }
            Err(defect) => State::Done(Err(defect)),
        }
    }

    /// Recurses, but each level of quoting doubles the backslashes, so never deeply.
    fn end_quoted(&mut self, start: usize, end: usize, tasks: &mut Vec<TaskSpec>) -> State {
        let Ok(Value::String(text)) = serde_json::from_str(&self.text[start..=end]) else {
            return State::Prose;
        };
        let mut inner = Self::default();
        tasks.extend(inner.push(&text));
        if inner.given > 0 || matches!(inner.state, State::Done(_)) {
            return State::Done(inner.finish());
        }
        if inner.fallback.is_some() || is_empty_list(&text) {
            self.fallback.get_or_insert(inner.finish());
        }
        State::Prose
    }

    fn in_next_task(&self, cause: &str) -> PlanError {
        PlanError::new(cause).at(format!("task {}", self.given + 1))
    }

    /// Whether the reply, if it ends here, is a whole list of tasks.
    fn finish(self) -> Result<(), PlanError> {
        match self.state {
            State::Done(result) => result,
            State::List { named: true } | State::Element { named: true, .. } => Err(self
                .in_next_task("the JSON is cut off, or has an unclosed quote or bracket")),
            _ if is_empty_list(&self.text) => Ok(()),
            _ => self.fallback.unwrap_or_else(|| {
                Err(PlanError::new(
                    r#"no plan found; expected JSON like {"tasks": [{"id": "a", "instruction": "..."}]}"#,
                ))
            }),
        }
    }
}

fn is_empty_list(text: &str) -> bool {
    serde_json::from_str::<[(); 0]>(text).is_ok()
}

/// Finds where a JSON object or string ends, without parsing it.
#[derive(Debug)]
struct Span {
    start: usize,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Span {
    fn opening(start: usize, byte: u8) -> Self {
        let in_string = byte == b'"';
        Self { start, depth: usize::from(!in_string), in_string, escaped: false }
    }

    /// Takes the next byte, and says whether it is the last.
    fn ends_with(&mut self, byte: u8) -> bool {
        match byte {
            _ if self.escaped => self.escaped = false,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => self.escaped = byte == b'\\',
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth -= 1,
            _ => {}
        }
        self.depth == 0 && !self.in_string
    }
}
