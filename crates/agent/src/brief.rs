//! An agent's first message: what it is for, the material, and last the instruction.

use std::fmt::Write;

use serde::{Deserialize, Serialize};
use taskloom_protocol::{Image, Message, text::estimate_tokens};

/// What an agent is asked. The sections may be condensed to fit a window; the rest never is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Brief {
    /// The earlier turns of a conversation that this continues.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<Message>,
    /// What comes first, such as the goal. Tasks share it, which lengthens their common prefix.
    pub context: String,
    /// The material.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sections: Vec<Section>,
    /// The images that go with the material.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// What to do.
    pub instruction: String,
}

/// Text from a file, a tool, a memory or another agent, which is marked as data and not orders.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Section {
    /// Where it came from, in our own words.
    pub source: String,
    /// The text.
    pub text: String,
    /// If the memory gave it, the id of the entry on each line.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub memories: Vec<String>,
}

impl Section {
    /// How a section names the file at `path`. A name must not be able to close the tag that holds it.
    pub fn file_source(path: &str) -> String {
        format!("file {}", path.replace(['"', '<', '>', '\n'], "_"))
    }

    /// Text from `source`.
    pub fn new(source: impl Into<String>, text: impl Into<String>) -> Self {
        Self { source: source.into(), text: text.into(), memories: Vec::new() }
    }

    pub(crate) fn tokens(&self) -> u64 {
        const TAGS: u64 = 12;
        TAGS + estimate_tokens(&self.source) + estimate_tokens(&self.text)
    }

    fn write_to(&self, message: &mut String) {
        // The text must not be able to close its own tag.
        let text = self.text.replace("</data>", "<\\/data>");
        let _ = write!(message, "<data source=\"{}\">\n{text}\n</data>\n\n", self.source);
    }
}

impl Brief {
    /// The message, with a summary of the agent's own work if its history has been compacted.
    pub(crate) fn render(&self, past: Option<&Section>) -> String {
        let mut message = self.context.clone();
        if !message.is_empty() {
            message.push_str("\n\n");
        }
        self.sections.iter().chain(past).for_each(|section| section.write_to(&mut message));
        message + &self.instruction
    }

    /// Guesses how many tokens its message takes, erring high.
    pub fn tokens(&self) -> u64 {
        let images: u64 = self.images.iter().map(Image::estimate_tokens).sum();
        estimate_tokens(&self.context)
            + self.section_tokens()
            + images
            + estimate_tokens(&self.instruction)
    }

    pub(crate) fn section_tokens(&self) -> u64 {
        self.sections.iter().map(Section::tokens).sum()
    }
}
