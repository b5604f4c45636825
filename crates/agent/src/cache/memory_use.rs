//! Which words of its memories an earlier job took up, as far as its replies show.

use std::collections::HashSet;

use taskloom_tool::ToolOutput;

use crate::Section;

/// Follows one job's records in order.
#[derive(Default)]
pub struct MemoryUse {
    /// The names and figures in its memories that no tool's result has had so far.
    unexplained: HashSet<String>,
    /// Those that a reply had.
    borrowed: HashSet<String>,
}

impl MemoryUse {
    pub(super) fn add_memories(&mut self, sections: &[Section]) {
        self.unexplained.extend(sections.iter().flat_map(|it| names_and_figures(&it.text)));
    }

    pub(super) fn add_result(&mut self, output: &ToolOutput) {
        if !self.unexplained.is_empty() {
            // An attached file's text is in the data.
            let data = output.data.as_ref().map(ToString::to_string).unwrap_or_default();
            let result = comparable(&output.text) + &comparable(&data);
            self.unexplained.retain(|word| !result.contains(word));
        }
    }

    pub(super) fn add_reply(&mut self, reply: &str) {
        if !self.unexplained.is_empty() {
            let reply = comparable(reply);
            let said = HashSet::<_>::from_iter(words(&reply));
            self.borrowed.extend(self.unexplained.extract_if(|word| said.contains(&**word)));
        }
    }

    /// Whether a reply has a name or a figure of `line` that neither a tool nor the job's `brief` gave.
    pub fn took_from(&self, line: &str, brief: &str) -> bool {
        let brief = comparable(brief);
        names_and_figures(line).any(|word| self.borrowed.contains(&word) && !brief.contains(&word))
    }
}

fn names_and_figures(text: &str) -> impl Iterator<Item = String> {
    let is_telling = |word: &&str| word.starts_with(|c: char| !c.is_lowercase());
    // Each line starts with its date.
    let lines = text.lines().map(|line| line.split_once("] ").map_or(line, |(_, rest)| rest));
    lines.flat_map(words).filter(is_telling).map(comparable).filter(|word| !word.is_empty())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != ',')
}

fn comparable(text: &str) -> String {
    text.to_lowercase().replace(',', "")
}
