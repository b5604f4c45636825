//! Merging material that outgrows a window, in a tree. Every part reaches some request, and whatever
//! has to be cut instead is marked.

use std::collections::{BTreeMap, VecDeque};

use futures::{StreamExt, TryStreamExt, stream};
use taskloom_journal::Tape;
use taskloom_protocol::{
    Digest, Doubt, DoubtKind,
    text::{estimate_tokens, prefix_within},
};

use crate::{Agent, Brief, Section, Stop};

const SYSTEM: &str = include_str!("prompts/merge.txt");
/// Room for a section's tags and source.
const LABEL: u64 = 60;
/// Below this, a request holds too little for merging to make progress.
const SMALLEST_BATCH: u64 = 8 * LABEL;
/// Each request fills a window, and is held in memory several times over while it is under way.
const MERGES_AT_ONCE: usize = 8;

/// Takes the sections out of `brief` and shrinks them to `target` tokens, with requests of at most `capacity`.
pub(crate) async fn condense(
    agent: &Agent<'_>,
    tape: &Tape,
    brief: &mut Brief,
    target: u64,
    capacity: u64,
) -> Result<Vec<Section>, Stop> {
    let merger = agent.helper(SYSTEM);
    let purpose = format!("{}\n\n{}", brief.context, brief.instruction);
    let purpose = format!("The other agent's task:\n{}", clip(purpose.trim(), capacity / 8));
    let batch_tokens =
        capacity.saturating_sub(merger.preamble.tokens + estimate_tokens(&purpose) + 2 * LABEL);
    if batch_tokens < SMALLEST_BATCH || target < 2 * LABEL {
        return Err(Stop::failed("the model's context window is too small for this task's inputs"));
    }
    let mut sections = std::mem::take(&mut brief.sections);
    while sections.iter().map(Section::tokens).sum::<u64>() > target {
        let batches = pack(sections, batch_tokens);
        // At most a quarter of a batch, so that each level is smaller than the last.
        let share = match batches.len() {
            1 => target - LABEL,
            _ => (batch_tokens / 4).min(target) - LABEL,
        };
        let merges = batches.into_iter().enumerate().map(|(index, sections)| {
            // Named by its content too, since another version of this code may batch otherwise.
            let name = format!("{index}.{:.12}", Digest::of_serialized(&sections));
            let instruction = format!("Condense the data above to at most {} words.", share / 3);
            let brief =
                Brief { context: purpose.clone(), sections, instruction, ..Brief::default() };
            let merging = merge(merger.clone(), tape.branch(&name), brief, share);
            async move { Ok::<_, Stop>((index, merging.await?)) }
        });
        let merges = stream::iter(Vec::from_iter(merges)).buffer_unordered(MERGES_AT_ONCE);
        let merged: BTreeMap<_, _> = merges.try_collect().await?;
        sections = merged.into_values().collect();
    }
    Ok(sections)
}

async fn merge(merger: Agent<'_>, tape: Tape, brief: Brief, tokens: u64) -> Result<Section, Stop> {
    let parts = brief.sections.len();
    // No more is kept than could be used: no token has more than four bytes.
    let mut original = String::new();
    for part in &brief.sections {
        if original.len() as u64 > 4 * tokens {
            break;
        }
        original.extend([&part.source, ": ", &part.text, "\n"]);
    }
    let merged = Stop::tolerate(merger.clone().ask(tape.clone(), brief).await)?;
    let is_unmerged = merged.is_none();
    let text = merged.unwrap_or(original);
    if is_unmerged || estimate_tokens(&text) > tokens {
        let message = "Some inputs could not be condensed enough, and were cut to fit the window.";
        merger.trail.doubt(Doubt::new(DoubtKind::Incomplete, message));
    }
    Ok(Section::new(format!("{parts} inputs, condensed"), clip(&text, tokens)))
}

/// Fills batches in order, splitting a section that is too large for one. A batch ends where the
/// content says, so that one changed section leaves the batches further on as they were.
fn pack(sections: Vec<Section>, tokens: u64) -> Vec<Vec<Section>> {
    let parts = sections.into_iter().flat_map(|section| split(section, tokens));
    let mut parts: VecDeque<_> =
        parts.map(|part| (part.tokens(), Digest::of_serialized(&part), part)).collect();
    let mut batches = Vec::new();
    while !parts.is_empty() {
        let totals = parts.iter().scan(0, |total, (size, ..)| {
            *total += size;
            Some(*total)
        });
        let fitting = totals.take_while(|&total| total <= tokens).count().max(1);
        let ends = (fitting.div_ceil(2)..=fitting).rev();
        let end = ends.min_by_key(|end| &parts[end - 1].1).filter(|_| fitting < parts.len());
        batches.push(parts.drain(..end.unwrap_or(fitting)).map(|(.., part)| part).collect());
    }
    batches
}

fn split(section: Section, tokens: u64) -> Vec<Section> {
    if section.tokens() <= tokens {
        return vec![section];
    }
    let source = prefix_within(&section.source, LABEL / 2);
    let mut rest = &*section.text;
    let mut parts = Vec::new();
    while !rest.is_empty() {
        let most = prefix_within(rest, tokens - LABEL);
        // Best between pages, so that they can still be cited, and better between words than in one.
        let is_useful = |at: &usize| most.len() < rest.len() && *at > most.len() / 2;
        let page = most.rfind("\n--- page ").filter(is_useful);
        let boundary = page.or_else(|| most.rfind(['\n', ' ', ',']).filter(is_useful));
        let (part, after) = rest.split_at(boundary.map_or(most.len(), |at| at + 1));
        parts.push(Section::new(format!("{source}, part {}", parts.len() + 1), part));
        rest = after;
    }
    parts
}

/// At most `tokens` of `text`, marked if that is not all.
pub(crate) fn clip(text: &str, tokens: u64) -> String {
    const MARK: &str = "\n[The rest was cut to fit.]";
    if estimate_tokens(text) <= tokens {
        return text.to_owned();
    }
    format!("{}{MARK}", prefix_within(text, tokens.saturating_sub(estimate_tokens(MARK))))
}
