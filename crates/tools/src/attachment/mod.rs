//! A whole file, to be put in a task's first request. It is read by a call through the gate, so it
//! is confined, redacted, recorded and checked by a rerun as any read is.

mod lengths;
mod list;
mod read;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::json;
use taskloom_formats::documents::{continued_heading, heading};
use taskloom_protocol::{
    Image,
    text::{estimate_tokens, prefix_within},
};
use taskloom_tool::{Output, ToolOutput};

pub(crate) use self::read::group;
pub use self::{lengths::MEASURE_DOCUMENTS, list::DocumentList};

/// Parts smaller than this would be mostly headings.
const MIN_PART_TOKENS: u64 = 100;
const HEADING_TOKENS: u64 = 20;

/// All the text of a file, and an image of each page whose text cannot be relied on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attachment {
    /// The file's path in the working folder.
    pub path: String,
    pages: Vec<AttachedPage>,
    /// They are stored beside a result's data, not in it.
    #[serde(skip)]
    images: Vec<Image>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct AttachedPage {
    /// None in a format that has no pages.
    number: Option<usize>,
    text: String,
    /// Where in `text` the file's own words are, between any notices.
    #[serde(default)]
    words: Option<Range<usize>>,
    /// An index into the images.
    image: Option<usize>,
}

/// Some or all of an [`Attachment`]. Each page in its text is under a heading with its number.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AttachmentPart {
    /// The text.
    pub text: String,
    /// The images of the pages that start in it.
    pub images: Vec<Image>,
}

impl AttachmentPart {
    /// Guesses how many tokens of a request it takes, erring high.
    pub fn estimate_tokens(&self) -> u64 {
        estimate_tokens(&self.text) + self.images.iter().map(Image::estimate_tokens).sum::<u64>()
    }

    fn append(&mut self, other: Self) {
        self.text += &other.text;
        self.images.extend(other.images);
    }
}

impl Attachment {
    /// The tool in [`Toolbox::private_scope`](taskloom_tool::Toolbox::private_scope).
    pub const TOOL: &str = "attach";

    /// The arguments of a call that reads `path`.
    pub fn arguments(path: &str) -> String {
        json!({ "path": path }).to_string()
    }

    /// What such a call read, or else its error.
    pub fn from_output(output: &ToolOutput) -> Result<Self, String> {
        let attachment = output.data.as_ref().and_then(|data| Self::deserialize(data).ok());
        let error = || output.failure().unwrap_or(&output.text).to_owned();
        Ok(Self { images: output.images.clone(), ..attachment.ok_or_else(error)? })
    }

    /// Each page's number, text and picture, as far as it has those.
    pub fn pages(&self) -> impl Iterator<Item = (Option<usize>, &str, Option<&Image>)> {
        let image = |page: &AttachedPage| self.images.get(page.image?);
        self.pages.iter().map(move |page| (page.number, &*page.text, image(page)))
    }

    /// Whether each of its pages goes as an image.
    pub fn is_all_images(&self) -> bool {
        self.pages.iter().all(|page| page.image.is_some())
    }

    /// Its text with a passage for each page, for looking up quotes.
    pub fn quotable(&self) -> Output {
        let mut output = Output::default();
        for AttachedPage { number, text, words, .. } in &self.pages {
            let words = words.clone().and_then(|words| text.get(words));
            output.cite(&self.path, *number, words.unwrap_or(text));
        }
        output.passages.iter_mut().skip(1).for_each(|passage| passage.continues = true);
        output
    }

    /// All of it, however long.
    pub fn whole(&self) -> AttachmentPart {
        let mut whole = AttachmentPart::default();
        self.pieces(u64::MAX).for_each(|piece| whole.append(piece));
        whole
    }

    /// All of it, in parts of at most `max_tokens` and 16 images. It is cut between pages, and a
    /// page that is too long between lines. Only an image can make a part larger.
    pub fn parts(&self, max_tokens: u64) -> Vec<AttachmentPart> {
        let max_tokens = max_tokens.max(MIN_PART_TOKENS);
        let mut parts: Vec<AttachmentPart> = Vec::new();
        let mut left = 0;
        for piece in self.pieces(max_tokens) {
            let tokens = piece.estimate_tokens();
            let has_room = |part: &&mut AttachmentPart| {
                tokens <= left
                    && part.images.len() + piece.images.len() <= Image::MAX_PER_RESULT
                    && Image::fit_one_request(part.images.iter().chain(&piece.images))
            };
            if let Some(part) = parts.last_mut().filter(has_room) {
                part.append(piece);
            } else {
                parts.push(piece);
                left = max_tokens;
            }
            left = left.saturating_sub(tokens);
        }
        parts
    }

    /// The pages, each cut into pieces that fit in a part.
    fn pieces(&self, max_tokens: u64) -> impl Iterator<Item = AttachmentPart> {
        self.pages.iter().flat_map(move |page| {
            let mut image = page.image.and_then(|index| self.images.get(index)).cloned();
            let mut title = page.number.map(heading);
            let mut rest = page.text.as_str();
            std::iter::from_fn(move || {
                if rest.is_empty() {
                    return None;
                }
                let taken = HEADING_TOKENS + image.as_ref().map_or(0, Image::estimate_tokens);
                let room = max_tokens.saturating_sub(taken).max(MIN_PART_TOKENS - HEADING_TOKENS);
                let (text, after) = rest.split_at(end_of_piece(rest, room));
                rest = after;
                let title = std::mem::replace(&mut title, page.number.map(continued_heading));
                let text = title.map_or_else(|| text.into(), |title| format!("{title}\n{text}"));
                Some(AttachmentPart { text, images: Vec::from_iter(image.take()) })
            })
        })
    }
}

/// Where to cut `text` so that its start fits: after a line if possible, or else after a word.
fn end_of_piece(text: &str, tokens: u64) -> usize {
    let fitting = prefix_within(text, tokens);
    if fitting.len() == text.len() {
        return text.len();
    }
    fitting.rfind('\n').or_else(|| fitting.rfind(' ')).map_or(fitting.len(), |last| last + 1)
}
