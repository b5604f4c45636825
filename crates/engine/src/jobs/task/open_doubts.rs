//! The doubts that an agent's calls raised, and that its later calls did not settle.

use std::{collections::HashSet, convert::identity, path::Path};

use taskloom_agent::MadeCall;
use taskloom_protocol::{Denial, Doubt, DoubtKind, Effect, ToolSpec, text::excerpt};
use taskloom_tools::QUERY_TABLE;

use crate::jobs::check::wording;

/// The types of files that somebody meant to be read.
const DOCUMENTS: &str = "pdf doc docx odt rtf pptx xlsx xls ods eml msg csv zip";
/// A shorter value of a result may be in a reply by chance.
const SHORTEST_TEXT: usize = 4;

/// Those that stand when the agent gives `reply` to `question`. `denials` are of these `calls` of its `tools`.
pub(super) fn open_doubts(
    calls: &[MadeCall],
    tools: &[ToolSpec],
    denials: &[Denial],
    (question, reply): (&str, &str),
) -> Vec<Doubt> {
    let has_effect =
        |call: &MadeCall| tools.iter().any(|it| it.name == call.tool && it.effect != Effect::Read);
    let mut open = Vec::new();
    for (position, call) in calls.iter().enumerate() {
        let later = Vec::from_iter(calls[position + 1..].iter().filter(|it| it.ok));
        let unreadable = unreadable(call);
        let raised = call.doubts.iter().chain(&unreadable).filter(|doubt| {
            !is_settled(doubt, call, &later, reply) && !is_beside_the_point(doubt, calls, question)
        });
        let denial = denials.iter().find(|it| it.tool == call.tool && !call.has_run);
        let undone = match denial {
            // The person has looked, and found it done.
            Some(denial) if denial.is_repeat => None,
            // A reason is often what to do in its place.
            Some(denial) if denial.reason.is_empty() || later.is_empty() => {
                Some(format!("A call of {} was denied.", call.tool))
            }
            None if has_effect(call) && has_failed(call) => {
                let is_made_up = later.iter().any(|it| has_effect(it) && makes_up_for(it, call));
                let cause = excerpt(call.text.trim_start_matches("Error: "), 300);
                (!is_made_up).then(|| format!("A call of {} failed: {cause}", call.tool))
            }
            _ => None,
        };
        for doubt in raised.cloned().chain(undone.map(|it| Doubt::new(DoubtKind::Undone, it))) {
            if !open.contains(&doubt) {
                open.push(doubt);
            }
        }
    }
    open
}

/// The doubt of a call that opened a document and could not read it.
fn unreadable(call: &MadeCall) -> Option<Doubt> {
    let is_document = |path: &String| {
        let extension = Path::new(path).extension().unwrap_or_default();
        DOCUMENTS.split(' ').any(|it| extension.eq_ignore_ascii_case(it))
    };
    let has_opened = !call.ok && call.tool == "read_file";
    let path = call.seen.keys().find(|path| has_opened && is_document(path))?;
    let cause = excerpt(call.text.trim_start_matches("Error: "), 300);
    Some(
        Doubt::new(DoubtKind::Unread, format!("A file was not read: {cause}"))
            .about(vec![path.clone()]),
    )
}

/// Whether the question is about a file that was read, and the doubt about others.
fn is_beside_the_point(doubt: &Doubt, calls: &[MadeCall], question: &str) -> bool {
    let is_named = |path: &String| question.contains(path.rsplit('/').next().unwrap_or(path));
    !doubt.files.is_empty()
        && !doubt.files.iter().any(is_named)
        && calls.iter().filter(|call| call.ok).flat_map(|call| call.seen.keys()).any(is_named)
        && !wording::asks_for_all(question)
}

/// A command's exit code is a result like any other, and a note for the memory is no part of a goal.
fn has_failed(call: &MadeCall) -> bool {
    !call.ok && call.tool != "remember" && !(call.tool == "run_command" && call.has_run)
}

/// Whether `later` may have done what `failed` did not. A file may end up in another folder or format.
fn makes_up_for(later: &MadeCall, failed: &MadeCall) -> bool {
    let Some(wanted) = failed.argument("path") else { return true };
    let mut written = later.changed.iter().cloned().chain(later.argument("path"));
    written.any(|path| Path::new(&path).file_stem() == Path::new(&wanted).file_stem())
}

fn is_settled(doubt: &Doubt, call: &MadeCall, later: &[&MadeCall], reply: &str) -> bool {
    if !doubt.files.is_empty() {
        return doubt.files.iter().all(|file| later.iter().any(|it| it.seen.contains_key(file)));
    }
    // No other call gives a damaged page, or makes an old result new.
    if doubt.kind == DoubtKind::Stale || doubt.kind == DoubtKind::Unread && call.globs.is_empty() {
        return false;
    }
    let is_peek = |it: &MadeCall| it.tool == QUERY_TABLE && it.argument("sql").is_none();
    // To settle what is ambiguous may be to leave a file out.
    let covers = |other: &MadeCall| {
        let mut read_again = call.seen.keys().map(|file| other.seen.contains_key(file));
        read_again.clone().all(identity)
            || doubt.kind == DoubtKind::Ambiguous && read_again.any(identity)
    };
    let mut retries = later.iter().filter(|it| !it.doubts.contains(doubt));
    let is_superseded = match is_peek(call) {
        true => later.iter().any(|it| !is_peek(it) && it.tool.ends_with("_table")),
        false => retries.any(|it| it.tool == call.tool && !is_peek(it) && covers(it)),
    };
    is_superseded && !rests_on(reply, call, later)
}

/// Whether `reply` has a value that `call` gave, and that none of the `later` calls gave again.
fn rests_on(reply: &str, call: &MadeCall, later: &[&MadeCall]) -> bool {
    let digits = |text: &str| {
        let runs = text.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty());
        HashSet::<String>::from_iter(runs.map(str::to_owned))
    };
    let (in_reply, ungrouped) = (digits(reply), digits(&reply.replace([',', '\'', '\u{a0}'], "")));
    let is_in_reply = |value: &str| match value.parse::<f64>() {
        Ok(_) => {
            let whole = value.trim_start_matches('-').split('.').next().unwrap_or_default();
            in_reply.contains(whole) || ungrouped.contains(whole)
        }
        Err(_) => value.len() >= SHORTEST_TEXT && reply.contains(value),
    };
    let confirmed = HashSet::<_>::from_iter(
        later.iter().flat_map(|it| values(&it.text)).map(str::to_lowercase),
    );
    let is_new = |value: &&str| {
        !confirmed.contains(&value.to_lowercase()) && !call.arguments.contains(*value)
    };
    values(&call.text).filter(is_new).any(is_in_reply)
}

/// The cells of a table, without its header and the notes after it.
fn values(result: &str) -> impl Iterator<Item = &str> {
    let rows = result.lines().skip(1).take_while(|line| !line.starts_with("Note: "));
    rows.flat_map(|row| row.split(',')).map(|cell| cell.trim_matches(['"', ' ']))
}
