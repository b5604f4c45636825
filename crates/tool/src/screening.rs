//! What the gate does to every result: it takes the user's keys out, and bounds the size. Each
//! passage stays on its words.

use std::{collections::BTreeMap, mem::take};

use taskloom_folder::Surroundings;
use taskloom_protocol::{Doubt, DoubtKind};

use crate::ToolOutput;

const MAX_RESULT_BYTES: usize = 4_000_000;

pub(crate) fn screen(mut output: ToolOutput, surroundings: &Surroundings) -> ToolOutput {
    output.passages.retain(|passage| output.text.get(passage.range.clone()).is_some());
    redact_text(&mut output, surroundings);
    let names = output.images.iter_mut().map(|image| &mut image.name);
    let files = output.passages.iter_mut().map(|passage| &mut passage.file);
    let messages =
        output.doubts.iter_mut().flat_map(|it| it.files.iter_mut().chain([&mut it.message]));
    for text in names.chain(files).chain(messages) {
        *text = surroundings.redact(take(text));
    }
    output.data = output.data.map(|data| surroundings.redact_value(data));
    cut_to_size(&mut output);
    output
}

fn redact_text(ToolOutput { text, passages, .. }: &mut ToolOutput, surroundings: &Surroundings) {
    if surroundings.secrets_in(text).is_empty() {
        return;
    }
    // Redacting from edge to edge tells where each edge ends up.
    let edges = passages.iter().flat_map(|passage| [passage.range.start, passage.range.end]);
    let mut moved = BTreeMap::from_iter(edges.chain([text.len()]).map(|edge| (edge, 0)));
    let mut in_pieces = String::new();
    let mut start = 0;
    for (&edge, new_edge) in &mut moved {
        in_pieces += &surroundings.redact(text[start..edge].to_owned());
        *new_edge = in_pieces.len();
        start = edge;
    }
    *text = surroundings.redact(take(text));
    if in_pieces != *text {
        // A key lay across an edge.
        passages.clear();
    }
    for passage in passages {
        passage.range = moved[&passage.range.start]..moved[&passage.range.end];
    }
}

fn cut_to_size(ToolOutput { text, passages, doubts, .. }: &mut ToolOutput) {
    if text.len() <= MAX_RESULT_BYTES {
        return;
    }
    let kept = text.floor_char_boundary(MAX_RESULT_BYTES);
    let lost = text.len() - kept;
    text.truncate(kept);
    *text += &format!("\n[Cut: {lost} more bytes. Ask for a smaller part to get the rest.]");
    for passage in passages {
        passage.range = passage.range.start.min(kept)..passage.range.end.min(kept);
    }
    let message = format!("A tool's result was too large, and its last {lost} bytes were cut.");
    doubts.push(Doubt::new(DoubtKind::Incomplete, message));
}
