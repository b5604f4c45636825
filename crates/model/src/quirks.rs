//! What a model's server has refused, and what is sent in its place.
//!
//! Each adjustment moves one way only, so a server that refuses everything runs out of them.
//!
//! | Refused | Sent in its place |
//! |---|---|
//! | `max_tokens` | `max_completion_tokens`, or the largest value that the server names |
//! | `temperature`, `stream`, `stream_options`, a field of `extra_body` | nothing |
//! | A schema that is no object | the same, inside an object |
//! | One schema | JSON mode, for that schema alone |
//! | A schema without `strict`, or with it | the other kind. One that requires all its fields, as a table's does, is strict at first. |
//! | All schemas | JSON mode, then the prompt alone |
//! | `cache_control` | nothing |
//! | Tools with reasoning | `reasoning_effort = "none"` |
//! | A turn with no reasoning or signature | a placeholder |
//! | Reasoning that is sent back | nothing |
//! | A call id | nine letters and digits |
//! | `null` content | `""` |
//! | The system role | the system prompt in the first user message |
//! | One tool's schema | the other tools |

use std::{collections::BTreeSet, fmt};

use serde_json::Value;
use taskloom_protocol::Digest;

use crate::{classify::image_limit, error_report::ErrorReport};

/// A cap is not lowered to less than this.
const SMALLEST_CAP: u64 = 256;
/// Signs that the server takes schemas, and refuses only this one.
const FAULT_IN_SCHEMA: &str = "invalid schema|invalid json schema|invalid_json_schema|schema is invalid|\
    schema conversion|schema must|schema contains|unsupported schema|too complex|too many|too large|recursi|\
    circular|keyword|in context=|properties|$ref|oneof|anyof|allof|pattern|items|parse grammar|\
    compile|json_validate_failed|features not supported";

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Quirks(BTreeSet<Adjustment>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Adjustment {
    /// Leave out this field of the body.
    Omit(String),
    /// Do not offer the tool that has this name on the wire.
    Withhold(String),
    LimitCap(u64),
    /// Send only so many of the latest images, which may be none.
    LimitImages(usize),
    TurnAfterResults,
    ReasoningOff,
    /// Put a schema for anything but an object into one.
    WrapRoots,
    StrictSchemas,
    /// Do not call the schema with this digest strict.
    LooseSchema(Digest),
    /// Do not enforce the schema with this digest.
    SkipSchema(Digest),
    NoJsonSchema,
    NoCacheControl,
    NoJsonObject,
    FillReasoning,
    StripReasoning,
    FillSignatures,
    ShortIds,
    EmptyContent,
    NoSystemRole,
}

/// The parts of a request that a server may object to.
pub(crate) struct Sent<'a> {
    /// The optional fields of the body.
    pub fields: Vec<&'a str>,
    pub tools: Vec<&'a str>,
    pub cap: Option<u64>,
    pub images: usize,
    pub format: Option<SentFormat>,
}

/// How a reply's form was constrained.
pub(crate) enum SentFormat {
    Schema { digest: Digest, is_object: bool, is_strict: bool },
    AnyObject,
}

impl Quirks {
    pub fn has(&self, adjustment: &Adjustment) -> bool {
        self.0.contains(adjustment)
    }

    pub fn omits(&self, field: &str) -> bool {
        self.0.iter().any(|known| matches!(known, Adjustment::Omit(name) if name == field))
    }

    pub fn withholds(&self, tool: &str) -> bool {
        self.0.iter().any(|known| matches!(known, Adjustment::Withhold(name) if name == tool))
    }

    pub fn refuses_as_strict(&self, schema: &Value) -> bool {
        let is_about_it = |known: &Adjustment| matches!(known, Adjustment::LooseSchema(digest) if *digest == Digest::of_serialized(schema));
        self.0.iter().any(is_about_it)
    }

    pub fn refuses_schema(&self, schema: &Value) -> bool {
        self.0.iter().any(|known| match known {
            Adjustment::SkipSchema(digest) => *digest == Digest::of_serialized(schema),
            other => *other == Adjustment::NoJsonSchema,
        })
    }

    /// `cap`, or the largest one that the model takes.
    pub fn limit(&self, cap: u64) -> u64 {
        self.0.iter().fold(cap, |cap, known| match known {
            Adjustment::LimitCap(limit) => cap.min(*limit),
            _ => cap,
        })
    }

    /// How many images a request may hold.
    pub fn image_limit(&self) -> usize {
        self.0.iter().fold(usize::MAX, |most, known| match known {
            Adjustment::LimitImages(limit) => most.min(*limit),
            _ => most,
        })
    }

    /// Returns whether the adjustment is new.
    pub fn adopt(&mut self, adjustment: Adjustment) -> bool {
        self.0.insert(adjustment)
    }

    /// A change that answers `report` and has not been tried.
    pub fn remedy(&self, report: &ErrorReport, sent: &Sent<'_>) -> Option<Adjustment> {
        use Adjustment::*;
        let is_missing = report.says("missing|must be passed back|required");
        let reasoning_state = report.says("reasoning_content|reasoning_details|extra_content")
            || report.names("reasoning") && report.says("messages|assistant|item");
        let needs_none = report.names("reasoning_effort") && report.says("tools");
        let bad_id = report.says("tool call id|tool_call_id|tool_use.id|].id|ids must be unique");
        let bad_null = report.names("content") && report.says("null|none|string|required|missing");
        let no_system =
            report.says("system role|role 'system'|'system' with|developer instruction");
        let by_phrase = [
            (needs_none && !sent.tools.is_empty(), ReasoningOff),
            (is_missing && report.says("thought_signature"), FillSignatures),
            (is_missing && report.says("reasoning_content"), FillReasoning),
            (reasoning_state && !report.says("missing|must be passed back"), StripReasoning),
            (bad_id, ShortIds),
            (report.says("cache_control"), NoCacheControl),
            (no_system, NoSystemRole),
            (report.says("role 'user' after role 'tool'"), TurnAfterResults),
        ];
        let bad_format = report
            .says("response_format|json_schema|json_object|json mode|text.format|output_config")
            || report.says("schema|grammar|json_validate_failed|response mime type");
        let fewer_images = image_limit(report).filter(|&limit| limit < sent.images);
        (fewer_images.map(LimitImages).into_iter())
            .chain(
                by_phrase
                    .into_iter()
                    .filter_map(|(applies, adjustment)| applies.then_some(adjustment)),
            )
            .chain(sent.cap.and_then(|cap| named_limit(report, cap)).map(LimitCap))
            .chain(blamed_tool(report, &sent.tools).map(|tool| Withhold(tool.to_owned())))
            .chain(
                sent.format.iter().filter(|_| bad_format).flat_map(|it| looser_formats(report, it)),
            )
            .chain(blamed_field(report, &sent.fields).map(|field| Omit(field.to_owned())))
            .chain(bad_null.then_some(EmptyContent))
            .find(|adjustment| !self.has(adjustment))
    }
}

/// Whether the reasoning that was sent back no longer holds, as after its conversation was shortened.
/// That says nothing of other conversations.
pub(crate) fn refuses_earlier_reasoning(report: &ErrorReport) -> bool {
    report.says("signature|encrypted") && report.says("invalid|corrupt|verified")
        || report.says("thinking") && report.says("cannot be modified")
}

/// The ways to give way to a refused format, from the one that loses least.
fn looser_formats(report: &ErrorReport, sent: &SentFormat) -> Vec<Adjustment> {
    let SentFormat::Schema { digest, is_object, is_strict } = sent else {
        return vec![Adjustment::NoJsonObject];
    };
    let wants_strict = report.names("strict") && report.says("required|missing|should be true");
    let blames_this_one = report.says(FAULT_IN_SCHEMA);
    let ways = [
        (wants_strict && !is_strict, Adjustment::StrictSchemas),
        (*is_strict && report.names("strict"), Adjustment::LooseSchema(digest.clone())),
        (!is_object, Adjustment::WrapRoots),
        (blames_this_one, Adjustment::SkipSchema(digest.clone())),
        (!blames_this_one, Adjustment::NoJsonSchema),
    ];
    ways.into_iter().filter_map(|(applies, way)| applies.then_some(way)).collect()
}

fn blamed_field<'a>(report: &ErrorReport, fields: &[&'a str]) -> Option<&'a str> {
    let is_named = |field: &str| match field {
        "stream_options" => report.names(field) || report.names("include_usage"),
        // The word also turns up in advice, such as "use stream mode".
        "stream" => report.says("not support|unsupported|verified") && report.says("stream"),
        _ => report.names(field),
    };
    let as_param = fields.iter().find(|field| report.error["param"] == **field);
    as_param.or_else(|| fields.iter().find(|field| is_named(field))).copied()
}

fn blamed_tool<'a>(report: &ErrorReport, tools: &[&'a str]) -> Option<&'a str> {
    if !report.says("schema|parameters") {
        return None;
    }
    let position = report.number_after("function_declarations[|tools[|tools.");
    let by_position = position.and_then(|position| tools.get(usize::try_from(position).ok()?));
    let is_quoted = |tool: &&&str| {
        ['\'', '"', '`']
            .iter()
            .any(|quote| report.message.contains(&format!("{quote}{tool}{quote}")))
    };
    tools.iter().find(is_quoted).or(by_position).copied()
}

/// The largest cap that the model takes, if that is what the error is about.
fn named_limit(report: &ErrorReport, cap: u64) -> Option<u64> {
    let is_about_cap = report.says("max_tokens|max_completion_tokens|max_output_tokens")
        && report.says("too large|at most|range|maximum|less than|exceed|>|<=");
    // Smaller numbers are statuses and lower bounds.
    report.numbers().filter(|number| is_about_cap && (512..cap).contains(number)).max()
}

/// A lower cap for this request alone, if the cap and not the prompt overflowed the window.
pub(crate) fn cap_that_fits(report: &ErrorReport, window: u64, cap: u64) -> Option<u64> {
    if !report.says("output tokens|in the completion|for the completion|max_tokens|max_new_tokens")
    {
        return None;
    }
    let lower = match report
        .number_after("request has |context limit: |prompt contains |tokens (|given: ")
    {
        Some(prompt) => window.checked_sub(prompt)?,
        // Only a lower bound on the prompt is known, so a modest cap is not the one to blame.
        None => (cap > window / 4).then_some((cap / 2).min(window / 2))?,
    };
    (SMALLEST_CAP..cap).contains(&lower).then_some(lower)
}

/// A lower cap for this request alone, if the credit that is left pays for no more.
pub(crate) fn affordable_cap(report: &ErrorReport, cap: Option<u64>) -> Option<u64> {
    let affordable = report.number_after("can only afford |can afford ")?;
    (SMALLEST_CAP..cap.unwrap_or(u64::MAX)).contains(&affordable).then_some(affordable)
}

impl Adjustment {
    /// Whether the user gets less than they asked for.
    pub fn is_a_loss(&self, configured: impl Fn(&str) -> bool) -> bool {
        match self {
            Self::Withhold(_) | Self::ReasoningOff => true,
            Self::Omit(field) => {
                matches!(&**field, "max_completion_tokens" | "max_output_tokens")
                    || configured(field)
            }
            _ => false,
        }
    }
}

impl fmt::Display for Adjustment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Omit(field) => return write!(f, "`{field}` is no longer sent"),
            Self::Withhold(tool) => return write!(f, "the tool `{tool}` is no longer offered"),
            Self::LimitCap(limit) => return write!(f, "replies are capped at {limit} tokens"),
            Self::LimitImages(0) => "images are no longer sent",
            Self::LimitImages(limit) => {
                return write!(f, "only the latest {limit} images are sent");
            }
            Self::TurnAfterResults => "a turn is put between results and a user message",
            Self::ReasoningOff => {
                "reasoning is off while tools are offered; set `api = \"responses\"` to have both"
            }
            Self::WrapRoots => "a schema for anything but an object is wrapped in one",
            Self::StrictSchemas => "schemas are sent as strict",
            Self::LooseSchema(_) => "one JSON schema is not sent as strict",
            Self::SkipSchema(_) => "one JSON schema is not enforced",
            Self::NoCacheControl => "prompts are no longer marked for caching",
            Self::NoJsonSchema => "JSON schemas are no longer enforced",
            Self::NoJsonObject => "JSON mode is no longer used",
            Self::FillReasoning => "turns without reasoning get a blank one",
            Self::StripReasoning => "reasoning is no longer sent back",
            Self::FillSignatures => "calls without a signature get a placeholder",
            Self::ShortIds => "call ids are rewritten to nine characters",
            Self::EmptyContent => "turns without text get an empty one",
            Self::NoSystemRole => "the system prompt goes into the first user message",
        })
    }
}
