//! Which answers are held to the data, and what they may rest on: the files and the tools, and not
//! what the model itself wrote.

use std::{collections::BTreeMap, path::Path};

use serde_json::Value;
use taskloom_agent::{MadeCall, Session};
use taskloom_protocol::{Doubt, DoubtKind, RunState, TaskId, TaskState, text::plain};
use taskloom_tools::{Attachment, QUERY_TABLE};

use super::{
    days,
    figures::{self, Scrutiny},
    numerals,
    sources::in_words,
    wording,
};

const CALCULATOR: &str = "calculator";
const COMPUTING_TOOLS: [&str; 2] = [CALCULATOR, QUERY_TABLE];
/// Any other tool may bring data.
const DATALESS_TOOLS: &str = "calculator current_time remember recall ask_user list_files \
                              write_file edit_file load_skill";
/// The files whose figures are a part of the answer, as those of code are not.
const REPORTS: [&str; 9] = ["txt", "md", "log", "html", "csv", "tsv", "json", "jsonl", "xlsx"];

/// An answer, as the check of its figures sees it.
pub(crate) struct Claim<'a> {
    pub reply: &'a str,
    /// The instruction or the goal that it answers.
    pub question: &'a str,
    /// The task that gives it. The run's own answer has none.
    pub task: Option<&'a TaskId>,
    /// Whether it is a record in JSON, whose values may be converted from a document's.
    pub is_typed: bool,
    /// Whether its model makes figures up so often that each of them needs a source.
    pub is_distrusted: bool,
}

impl Claim<'_> {
    /// The first figure that has no source in what `session` was given, if the claim needs one.
    pub(crate) fn unfounded_figure(&self, session: &Session<'_>) -> Option<String> {
        let calls = session.trail().calls();
        let mut reply = spaced_out(self.reply);
        if calls.iter().any(|call| call.tool == QUERY_TABLE)
            && !reply.contains(|c: char| c.is_ascii_digit())
        {
            // A count is as often given in words.
            let least = if self.question.to_lowercase().contains("how many") { 2.0 } else { 100.0 };
            let spelled = in_words(self.reply).into_iter();
            let figures = spelled.filter(|it| it.is_whole && it.value > least);
            reply.extend(figures.map(|it| format!(" {}", it.value)));
        }
        let reports = reports_written(&calls);
        let has_figures = !reports.is_empty() || reply.contains(|c: char| c.is_ascii_digit());
        if !has_figures || session.saw_images() {
            return None;
        }
        let state = session.tape().log().state();
        let (sources, results) = sources_in(session, &calls);
        let handed_down = self.handed_down(&state);
        let results = Vec::from_iter(results.into_iter().chain(handed_down.iter().map(|it| &**it)));
        let is_computed = calls.iter().any(is_computation) || !handed_down.is_empty();
        let mut texts = [&reply].into_iter().chain(reports.values());
        let ignores_results = is_computed && !texts.any(|it| figures::restates_any(it, &results));

        let is_queried = state.tools_used.contains(QUERY_TABLE);
        let is_draft = wording::asks_to_invent(self.question);
        let scrutiny = match (ignores_results, is_draft) {
            (true, false) if is_queried && figures::has_few(&reply) => Scrutiny::Every,
            (true, false) => Scrutiny::Strict,
            _ if self.is_distrusted => Scrutiny::Strict,
            _ if is_queried && is_computed => Scrutiny::Queried,
            _ => Scrutiny::Usual,
        };
        let in_file = |(path, text): (&String, &String)| {
            Some(format!("{} in {path}", unfounded(text, &sources, Scrutiny::Usual)?))
        };
        let figure = unfounded(&reply, &sources, scrutiny);
        let figure =
            figure.or_else(|| figures::with_flipped_sign(&reply, &results)).map(str::to_owned);
        let figure = figure.or_else(|| reports.iter().find_map(in_file))?;
        let may_read =
            session.tools().iter().any(|tool| tool.name == "read_file" || tool.name == QUERY_TABLE);
        let skipped_the_data = may_read && calls.is_empty() && wording::names_data(self.question);
        let is_held = ignores_results
            || self.is_distrusted && !self.is_typed
            || !is_draft && (self.has_read_data(&state, &calls) || skipped_the_data);
        is_held.then_some(figure)
    }

    /// The outputs of the tasks before it that a tool worked out.
    fn handed_down(&self, state: &RunState) -> Vec<String> {
        let givers = match self.task.and_then(|id| state.task(id.as_str())) {
            Some(task) => {
                Vec::from_iter(task.spec.depends_on.iter().filter_map(|id| state.task(id.as_str())))
            }
            None => state.planned().collect(),
        };
        let has_computed =
            |task: &&TaskState| COMPUTING_TOOLS.iter().any(|it| task.tool_calls.contains_key(*it));
        let outputs = givers.into_iter().filter(has_computed).filter_map(TaskState::output);
        outputs.map(|output| plain(output).into_owned()).collect()
    }

    fn has_read_data(&self, state: &RunState, calls: &[MadeCall]) -> bool {
        let brings_data = |tool: &str| DATALESS_TOOLS.split(' ').all(|it| it != tool);
        let has_read = |(_, task): (TaskId, &TaskState)| {
            task.tool_calls.keys().any(|tool| brings_data(tool)) || !task.spec.attach.is_empty()
        };
        let has_tree_read = |id: &TaskId| {
            state.task(id.as_str()).is_some_and(|it| state.tree_of(id.clone(), it).any(has_read))
        };
        // It takes the place of a task that failed to read.
        let is_patch = |id: &TaskId| state.replans.iter().any(|(_, patch)| patch.contains(id));
        calls.iter().any(|call| brings_data(&call.tool))
            || self.task.is_some_and(is_patch)
            || match self.task {
                Some(id) => state.upstream_of(id).into_iter().chain([id]).any(has_tree_read),
                None => state.tasks().any(has_read),
            }
    }
}

/// What a model is told of a figure that has no source.
pub(crate) fn reminder(figure: &str) -> String {
    format!(
        "Nothing that you were given has the figure {figure}. Correct it, get it with a tool, or \
         leave it out. Then give your whole answer again."
    )
}

/// What the user is told, if the figure stays.
pub(crate) fn doubt(figure: &str) -> Doubt {
    Doubt::new(DoubtKind::Unfounded, format!("No file or tool gave the figure {figure}."))
}

/// The first figure or date of `text` that does not follow from `sources`.
fn unfounded<'a>(text: &'a str, sources: &[&str], scrutiny: Scrutiny) -> Option<&'a str> {
    figures::first_unfounded(text, sources, scrutiny)
        .or_else(|| days::first_unfounded(text, sources))
}

fn is_computation(call: &MadeCall) -> bool {
    call.ok && COMPUTING_TOOLS.contains(&&*call.tool)
}

/// The texts that a figure may come from, and those of them that a tool worked out.
fn sources_in<'a>(session: &'a Session<'_>, calls: &'a [MadeCall]) -> (Vec<&'a str>, Vec<&'a str>) {
    let mut sources = Vec::from_iter(session.prompts());
    let mut results = Vec::new();
    let mut written = Vec::new();
    // With no data, a calculation can only start from what the model knows.
    let has_data = calls.iter().any(|call| !call.seen.is_empty());
    for call in calls.iter().filter(|call| call.tool != Attachment::TOOL) {
        let is_its_own_writing =
            call.tool == "read_file" && call.seen.keys().any(|file| written.contains(&file));
        if call.tool == "write_file" {
            written.extend(call.seen.keys());
        }
        // What it says of code that it has changed is true by that change.
        let writes = call.ok && ["write_file", "edit_file"].contains(&&*call.tool);
        if writes && call.argument("path").is_some_and(|path| report_type(&path).is_none()) {
            sources.push(&call.arguments);
        }
        if !is_computation(call) {
            // The error of a calculation repeats its arguments.
            let is_result = call.ok || call.has_run && !COMPUTING_TOOLS.contains(&&*call.tool);
            let is_echo = call.tool == "run_command"
                && call
                    .argument("command")
                    .is_some_and(|it| it.starts_with("echo ") && !it.contains(['$', '|', '`']));
            sources.extend((is_result && !is_its_own_writing && !is_echo).then_some(&*call.text));
            continue;
        }
        let is_made_up = call.tool == CALCULATOR
            && has_data
            && figures::first_unfounded(&spaced_sum(call), &sources, Scrutiny::Operands).is_some();
        let is_echo = call.seen.is_empty() && figures::only_repeats(&call.text, &call.arguments);
        if !is_made_up && !is_echo {
            sources.extend([&*call.text, &*call.arguments]);
            results.push(&*call.text);
        }
    }
    (sources, results)
}

/// In a calculation, a comma stands between two operands.
fn spaced_sum(call: &MadeCall) -> String {
    call.arguments.replace(',', "; ")
}

/// What the calls last wrote to each of the [`REPORTS`].
fn reports_written(calls: &[MadeCall]) -> BTreeMap<String, String> {
    let mut reports = BTreeMap::new();
    for call in calls.iter().filter(|call| call.ok) {
        if call.tool == "run_command" {
            reports.retain(|path, _| !call.changed.contains(path));
        }
        let content = match &*call.tool {
            "write_file" => call.argument("content"),
            "edit_file" => call.argument("new"),
            // A query of no table saves only what it was given.
            "write_table" => {
                call.argument("sql").filter(|sql| !sql.to_lowercase().contains("from"))
            }
            _ => None,
        };
        // A rerun changes no file that is right already.
        if let Some((path, content)) = call.argument("path").zip(content) {
            let text = match report_type(&path) {
                Some("html") => without_markup(&content),
                Some("csv") => cells_apart(&content),
                Some(_) => spaced_out(&content),
                None => continue,
            };
            reports.insert(path, text);
        }
    }
    reports
}

fn report_type(path: &str) -> Option<&str> {
    Path::new(path).extension()?.to_str().filter(|kind| REPORTS.contains(kind))
}

fn without_markup(html: &str) -> String {
    static MARKUP: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        numerals::pattern(r"(?is)<style.*?</style>|<script.*?</script>|<[^>]*>|&#\w+;")
    });
    MARKUP.replace_all(html, "; ").into_owned()
}

/// `text` with room after each comma that separates, if it is JSON.
fn spaced_out(text: &str) -> String {
    match serde_json::from_str::<Value>(text) {
        Ok(json @ (Value::Array(_) | Value::Object(_))) => format!("{json:#}"),
        _ => text.to_owned(),
    }
}

/// The same for CSV, in which a comma between quotation marks is no separator.
fn cells_apart(csv: &str) -> String {
    let apart = |(index, part): (usize, &str)| match index % 2 {
        0 => part.replace(',', "; "),
        _ => part.to_owned(),
    };
    csv.split('"').enumerate().map(apart).collect()
}
