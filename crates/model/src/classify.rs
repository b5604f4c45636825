//! Sorts a server's error by its words first and its status second: a 200 can be an error, a 500
//! can be permanent, and a 429 that speaks of billing can pass in a minute.

use crate::error_report::ErrorReport;

const GARBLED_CALL: &str = "tool_use_failed|output_parse_failed|error parsing tool call|\
    failed to parse tool call|malformed_function_call";
const FILTERED: &str = "content_filter|responsibleaipolicyviolation|content_policy_violation|\
    content management policy|data_inspection_failed|content exists risk|input was flagged|\
    prompt was flagged|_policy_violation|cyber_policy|bio_policy";
const NO_CREDIT: &str = "insufficient balance|insufficient credit|credit balance is too low|\
    billing_hard_limit|billing_not_active|exceeded_current_quota|arrearage|spending limit|\
    budget_exceeded|api usage limits|perday";
const QUOTA: &str = "insufficient_quota|exceeded your current quota|per day|per-day";
const PER_MINUTE: &str = "token-limit|per min|perminute";
const THROTTLED: &str = "rate_limit|rate limit|ratelimit|too many requests|too many tokens|\
    too_many_tokens|throttl|resource_exhausted";
const OVERFLOW: &str = "context_length_exceeded|context length|context window|context size|\
    context limit|exceed_context_size|prompt is too long|input is too long|input token count|\
    maximum model length|range of input length|prompt exceeds max length|model token limit|\
    reduce the length of the messages|maximum prompt length|request_too_large|\
    context_window_exceeded|`inputs` tokens +";
/// Every request has a user message, so a template that finds none was given a truncated prompt.
const LOST_PROMPT: &str = "no user query found";
const BEFORE_WINDOW: &str = "maximum context length is |context length of only |\
    maximum model length of |maximum prompt length is |maximum number of tokens allowed (|\
    exceeds the maximum (|tokens > |should be [1, |model token limit: |for model with |\
    context size (|context length is only |context length of |context length (|must be <= | > ";
const BAD_KEY: &str = "invalid_api_key|invalid api key|incorrect api key|api key not valid|\
    api_key_invalid|valid api key|authentication_error";
const NO_NATIVE_TOOLS: &str = "enable-auto-tool-choice|requires --jinja|does not support tools|\
    support tool use|support function calling|tools is not supported|tool calling is not supported";
const UNKNOWN_MODEL: &str = "model_not_found|deploymentnotfound|invalid model|invalid_model|\
    not a valid model|unknown model|model not exist|model not found|no models loaded";
const WRONG_URL: &str = "unexpected endpoint|invalid url|unknown_url";
const PERMANENT: &str = "system message must be|must alternate|jinja|system role not supported|\
    invalid_request_error|unsupportedparams|schema conversion failed|unsupported param|\
    invalid_prompt|invalid_image|invalid_base64_image|image_too_|image_parse_error|\
    image_file_|empty_image_file|unsupported_image|failed_to_download_image";
/// Credit that requests under way have set aside, and will give back.
const HELD_CREDIT: &str = "in_flight_budget|in-flight";
const TOO_MANY: &str = "array too long|array_above_max_length|too many tools|too many functions|\
    maximum number of|maximum of|at most|more than|limit of";
const IMAGES: &str = "image|vision|multimodal|multi-modal|multi_modal";
const UNSUPPORTED: &str = "not support|n't support|unsupported|only supported|no endpoints found|\
    unknown variant|not a multimodal|not a vision|not enabled|text-only|missing data required";
/// Signs that the server takes images, and refuses only this one.
const BAD_IMAGE: &str = "image format|image_format|mime|media type|media_type|too large|dimension|pixel|decode|\
    failed to load image|unsupported image|invalid image|could not process image";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    Unreachable,
    /// Its certificate is not trusted.
    Untrusted,
    Timeout,
    /// A cut stream, an internal error, or anything else that may pass.
    Transient,
    /// The same, once it is seen to be the server's state and not the request's fault.
    Outage,
    Throttled,
    /// The server asks for a longer wait than the settings allow.
    LongWait,
    Quota,
    Key,
    /// `api_key_command` failed.
    NoKey,
    UnknownModel,
    WrongUrl,
    NoNativeTools,
    Overflow(Option<u64>),
    Filtered,
    /// The server could not read the model's own tool call.
    GarbledCall,
    Oversized,
    TooManyTools,
    Invalid,
}

pub(crate) fn classify(report: &ErrorReport) -> Cause {
    let status = report.status;
    let is_missing = status == 404 || report.says("does not exist");
    let is_web_page = status == 200 && report.message.starts_with('<');
    if report.says(GARBLED_CALL) {
        Cause::GarbledCall
    } else if report.says(FILTERED) {
        Cause::Filtered
    } else if let Some(limit) = unreachable_rate(report) {
        Cause::Overflow(Some(limit))
    } else if report.status == 402 && report.says(HELD_CREDIT) {
        Cause::Throttled
    } else if is_out_of_quota(report) {
        Cause::Quota
    } else if status == 429 || report.says(THROTTLED) {
        Cause::Throttled
    } else if status == 413 || report.says(OVERFLOW) || report.says(LOST_PROMPT) {
        Cause::Overflow(window(report))
    } else if has_too_many_tools(report) {
        Cause::TooManyTools
    } else if image_limit(report).is_some() || report.says("image") && report.says(BAD_IMAGE) {
        Cause::Invalid
    } else if report.says(NO_NATIVE_TOOLS) {
        Cause::NoNativeTools
    } else if report.says(UNKNOWN_MODEL) || (is_missing && report.names("model")) {
        Cause::UnknownModel
    } else if matches!(status, 401 | 403) || report.says(BAD_KEY) {
        Cause::Key
    } else if matches!(status, 300..400 | 404 | 405 | 501) || report.says(WRONG_URL) || is_web_page
    {
        Cause::WrongUrl
    } else if matches!(status, 200 | 408 | 409 | 425 | 498 | 500..) && !report.says(PERMANENT) {
        Cause::Transient
    } else {
        Cause::Invalid
    }
}

/// How many images the model takes in a request, if that is what the error is about.
pub(crate) fn image_limit(report: &ErrorReport) -> Option<usize> {
    if !IMAGES.split('|').any(|stem| report.has_word_starting(stem)) {
        return None;
    }
    let named = report.number_after("at most |supports up to |maximum of |more than ");
    match named.filter(|_| report.says("image(s)|images")) {
        _ if report.says("pixel|dimension|bytes|too large") => None,
        Some(limit) => limit.try_into().ok(),
        None => (report.says(UNSUPPORTED) && !report.says(BAD_IMAGE)).then_some(0),
    }
}

fn has_too_many_tools(report: &ErrorReport) -> bool {
    let is_about_the_list = report.names("tools") && !report.says("tools[|tools.")
        || report.says("function declarations");
    is_about_the_list && report.says(TOO_MANY)
}

/// A limit on tokens per minute that this one request is over, so that no wait can help.
fn unreachable_rate(report: &ErrorReport) -> Option<u64> {
    let limit = report.number_after("limit |limit: ").filter(|_| report.says("tokens per min"))?;
    (report.number_after("requested |requested: ")? > limit).then_some(limit)
}

fn is_out_of_quota(report: &ErrorReport) -> bool {
    let passes =
        report.wait.is_some() && !report.says("insufficient_quota") || report.says(PER_MINUTE);
    report.status == 402
        || report.says(NO_CREDIT)
        || (report.status == 429 && report.names("1113"))
        || (report.says(QUOTA) && !passes)
}

fn window(report: &ErrorReport) -> Option<u64> {
    let window = report.error["n_ctx"].as_u64().or_else(|| report.number_after(BEFORE_WINDOW));
    window.filter(|&tokens| tokens > 0)
}
