//! Whether a reply will do as a task's output: its schema, and then its check.

mod arithmetic;
mod days;
pub(crate) mod evidence;
mod figures;
pub(crate) mod grounds;
pub(crate) mod numerals;
pub(crate) mod sources;
pub(crate) mod wording;

use serde_json::{Value, json};
use taskloom_agent::{Brief, Recheck, Section, Session, Stop};
use taskloom_formats::QuoteIndex;
use taskloom_journal::Tape;
use taskloom_protocol::{
    Check, Doubt, DoubtKind, Outcome, Role, TaskId, ToolCall,
    text::{embedded_json, excerpt, plain},
};
use taskloom_tool::Schema;

use self::evidence::Quotes;
use super::context::JobContext;

/// How often an answer that will not do goes back.
pub(crate) const MAX_SEND_BACKS: u32 = 2;

const VERIFIER: &str = include_str!("prompts/verifier.txt");
const EVIDENCE_BYTES: usize = 12_000;

/// What is wrong with a reply, in words for the model that gave it.
type Defect = String;

pub(crate) enum Verdict {
    /// The reply will do, and this is what it comes to.
    Accepted(Box<Outcome>),
    Rejected(Defect),
    /// It has `quotes` that are in nothing that the task was shown.
    Misquoted {
        defect: Defect,
        quotes: String,
    },
}

/// What a task may quote from.
pub(crate) struct Shown<'a> {
    pub text: &'a QuoteIndex,
    pub pictures: Pictures,
    /// Whether an invented quote becomes null, where it would otherwise fail the whole reply.
    pub strikes_invented: bool,
}

/// How much of the material a quote that is in no text may have been read off.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pictures {
    None,
    /// Such a quote is in doubt.
    Some,
    /// Such a quote cannot be checked.
    All,
}

/// What a task asks of its output.
pub(crate) struct Demands<'a> {
    pub task: &'a TaskId,
    pub instruction: &'a str,
    pub inputs: &'a [Section],
    pub schema: Option<&'a Value>,
    pub check: Option<&'a Check>,
}

/// Judges the replies to one task.
pub(crate) struct Checker<'a> {
    context: JobContext<'a>,
    demands: Demands<'a>,
    pub schema: Option<Schema>,
}

impl<'a> Checker<'a> {
    pub(crate) fn new(context: JobContext<'a>, demands: Demands<'a>) -> Result<Self, Stop> {
        Ok(Self { context, schema: compile(demands.schema)?, demands })
    }

    pub(crate) async fn judge(
        &self,
        tape: &Tape,
        reply: &str,
        shown: Option<Shown<'_>>,
    ) -> Result<Verdict, Stop> {
        let mut output = match self.schema.as_ref().map(|schema| typed(schema, reply)) {
            Some(Err(defect)) => return Ok(Verdict::Rejected(defect)),
            Some(Ok(output)) => output,
            None => reply.into(),
        };
        let mut evidence = Vec::new();
        let mut doubt = None;
        if let (Some(schema), Some(shown)) = (self.demands.schema, shown) {
            let quotes = Quotes::check(schema, &output, shown.text);
            match quotes.defect() {
                Some(defect) if shown.pictures == Pictures::None => {
                    let struck = quotes.struck_from(&output).filter(|_| shown.strikes_invented);
                    let Some((struck, fields)) = struck else {
                        return Ok(Verdict::Misquoted { defect, quotes: quotes.listed() });
                    };
                    output = struck;
                    doubt = Some(format!(
                        "{fields} is left empty, since the model gave no true quote."
                    ));
                }
                Some(_) if shown.pictures == Pictures::Some => {
                    doubt = Some("Some quotes are in no text that the model was shown.".to_owned());
                }
                Some(_) => tape.log().warn(format!(
                    "task {}: some quotes are in no text that it was shown. They may come from \
                     images, and have no evidence",
                    self.demands.task
                )),
                None => {}
            }
            evidence = quotes.found;
        }
        let defect = match self.demands.check {
            Some(Check::Command(command)) => {
                Box::pin(self.run_command(tape.branch("check"), command)).await?
            }
            Some(Check::Rubric(rubric)) => {
                Box::pin(self.ask_verifier(tape.branch("check"), rubric, &output)).await?
            }
            _ => None,
        };
        let mut outcome = Outcome::completed(output);
        outcome.evidence = evidence;
        outcome.doubts.extend(doubt.map(|message| Doubt::new(DoubtKind::Unfounded, message)));
        Ok(defect.map_or(Verdict::Accepted(outcome.into()), Verdict::Rejected))
    }

    async fn run_command(&self, mut tape: Tape, command: &str) -> Result<Option<Defect>, Stop> {
        let call = ToolCall::new("check", "run_command", json!({"command": command}).to_string());
        let (mut caller, _) = self.context.group_caller("shell", &tape).await?;
        caller.is_check = true;
        let records = caller.call(&mut tape, &[&call]).await?;
        match records.into_iter().find(|record| !record.output.ok) {
            None => Ok(None),
            Some(refused) if refused.recheck == Recheck::Exempt => Err(Stop::failed(format!(
                "the check `{command}` was not run. {}",
                refused.output.text
            ))),
            Some(failed) => Ok(Some(format!(
                "The check `{command}` failed:\n{}",
                excerpt(&failed.output.text, EVIDENCE_BYTES)
            ))),
        }
    }

    async fn ask_verifier(
        &self,
        tape: Tape,
        rubric: &str,
        output: &Value,
    ) -> Result<Option<Defect>, Stop> {
        let schema = json!({
            "type": "object",
            "properties": {"reason": {"type": "string"}, "pass": {"type": "boolean"}},
            "required": ["reason", "pass"],
            "additionalProperties": false,
        });
        let backend = self.context.agents.backend(Role::Verifier);
        let mut agent = self.context.agents.without_tools(Role::Verifier, &backend, VERIFIER);
        agent.schema = Some(&schema);
        let mut sections = self.demands.inputs.to_vec();
        sections.push(Section::new("the task", self.demands.instruction));
        sections.push(Section::new("the output to judge", plain(output)));
        let brief =
            Brief { sections, instruction: format!("The rubric: {rubric}"), ..Brief::default() };
        let mut session = Session::open(agent, tape, brief, None)?;
        for _ in 0..MAX_SEND_BACKS {
            let reply = session.answer().await?;
            match ruling(&reply) {
                Some((true, _)) => return Ok(None),
                Some((false, reason)) => {
                    return Ok(Some(format!(
                        "The check failed. The rubric: {rubric}\nThe verifier says: {reason}"
                    )));
                }
                None => session.send_back(
                    r#"Reply with JSON alone: {"reason": "...", "pass": true or false}"#,
                )?,
            }
        }
        Err(Stop::failed("the verifier gave no verdict"))
    }
}

/// Whether the verifier passed the output, and why. Without a schema some models say it in a word.
fn ruling(reply: &str) -> Option<(bool, String)> {
    let in_json = embedded_json(reply)
        .find_map(|json| Some((json["pass"].as_bool()?, plain(&json["reason"]).into_owned())));
    let word = reply.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty());
    in_json.or_else(|| match word? {
        "PASS" => Some((true, String::new())),
        "FAIL" => Some((false, reply.to_owned())),
        _ => None,
    })
}

pub(crate) fn compile(schema: Option<&Value>) -> Result<Option<Schema>, Stop> {
    schema.map(Schema::with_formats).transpose().map_err(Stop::failed)
}

/// The JSON in a reply that meets the schema.
pub(crate) fn typed(schema: &Schema, reply: &str) -> Result<Value, Defect> {
    let mut candidates: Vec<_> = match serde_json::from_str(reply) {
        Ok(whole) => vec![whole],
        Err(_) => embedded_json(reply).collect(),
    };
    // Prose may cite a small piece of JSON, such as [1], beside the real one.
    candidates.sort_by_cached_key(|json| std::cmp::Reverse(json.to_string().len()));
    let fault = match candidates.into_iter().next().map(|json| schema.check(json)) {
        Some(Ok(output)) => return Ok(output),
        Some(Err(fault)) => fault,
        None => "it holds no valid JSON".to_owned(),
    };
    let defect = format!("The reply does not meet the output schema: {fault}");
    schema.check(reply.trim().into()).map_err(|_| defect)
}

/// What a prompt says of the schema, since not every server enforces one.
pub(crate) fn describe(schema: Option<&Value>) -> String {
    let Some(schema) = schema else { return String::new() };
    let rule = if evidence::asks_for_quotes(schema) {
        ["\n", evidence::RULE].concat()
    } else {
        String::new()
    };
    format!("Your final reply must be JSON alone, meeting this schema: {schema}{rule}\n\n")
}

/// The reason, if the executor says that it could not do its task.
pub(crate) fn admitted_failure(reply: &str) -> Option<&str> {
    let markup = |c: char| c.is_whitespace() || "*_#`\"".contains(c);
    if wording::gives_up(reply) {
        return Some(reply.trim());
    }
    let rest = reply.trim_start_matches(markup).strip_prefix("FAILED")?;
    Some(
        rest.trim_start_matches(markup)
            .strip_prefix([':', '：'])?
            .trim_start_matches(markup)
            .trim_end(),
    )
}

/// The failure of a task whose last answer had `quotes` that are not in its attached `files`.
pub(crate) fn misquoted(quotes: &str, files: &[String]) -> Stop {
    let source = if files.is_empty() { "what it read".to_owned() } else { files.join(", ") };
    rejected(&format!("The model quoted words that are not in {source}:{quotes}"))
}

/// The failure of a job whose answers were all sent back.
pub(crate) fn rejected(defect: &str) -> Stop {
    Stop::failed(format!("all {} answers were rejected. {defect}", MAX_SEND_BACKS + 1))
}
