//! The tables of an HTML page. Tags are streamed and no tree is built, so that time and memory
//! grow with the tables and not with the depth of the page.

mod cell;
mod table;

use std::cell::RefCell;

use html5ever::tokenizer::{
    BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer, TokenizerOpts,
    states::RawKind,
};

use self::table::{OpenTable, Size};
use super::choice::Candidate;
use crate::documents::html::with_tables_as_shown;

const DEEPEST_NESTING: usize = 100;

/// The tables that have any text, numbered in the order in which they start.
pub(super) fn tables(html: &str) -> Result<Vec<Candidate>, String> {
    let input = BufferQueue::default();
    input.push_back(with_tables_as_shown(html)?.as_ref().into());
    let tokenizer = Tokenizer::new(Sink::default(), TokenizerOpts::default());
    // Only a sink that runs scripts pauses the tokenizer.
    let _ = tokenizer.feed(&input);
    tokenizer.end();

    let mut page = tokenizer.sink.0.into_inner();
    if let Some(failure) = page.failure {
        return Err(failure);
    }
    while !page.open.is_empty() {
        page.close_table()?;
    }
    page.closed.sort_by_key(|table| table.position);
    let tables = page.closed.into_iter().filter(|table| !table.is_empty());
    Ok(tables.zip(1..).map(|(table, number)| table.into_candidate(number)).collect())
}

#[derive(Default)]
struct Sink(RefCell<Page>);

impl TokenSink for Sink {
    type Handle = ();

    fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
        let mut page = self.0.borrow_mut();
        match token {
            _ if page.failure.is_some() => {}
            Token::TagToken(tag) => {
                page.in_code = tag.kind == TagKind::StartTag
                    && !tag.self_closing
                    && matches!(&*tag.name, "script" | "style" | "textarea");
                if page.in_code {
                    return TokenSinkResult::RawData(RawKind::Rawtext);
                }
                page.failure = page.tag(&tag).err();
            }
            Token::CharacterTokens(text) if !page.in_code => {
                if let Some(cell) = page.open.last_mut().and_then(OpenTable::cell) {
                    cell.push(&text);
                }
            }
            _ => {}
        }
        TokenSinkResult::Continue
    }
}

#[derive(Default)]
struct Page {
    /// The outermost first. Text belongs to the last.
    open: Vec<OpenTable>,
    closed: Vec<OpenTable>,
    size: Size,
    in_code: bool,
    failure: Option<String>,
}

impl Page {
    fn tag(&mut self, tag: &Tag) -> Result<(), String> {
        match (&*tag.name, tag.kind) {
            ("table", TagKind::StartTag) if self.open.len() == DEEPEST_NESTING => {
                Err(format!("its tables are nested more than {DEEPEST_NESTING} deep"))
            }
            ("table", TagKind::StartTag) => {
                self.open.push(OpenTable::new(self.open.len() + self.closed.len()));
                // An empty table takes as much memory as several cells.
                self.size.add(10, 0)
            }
            ("table", TagKind::EndTag) => self.close_table(),
            _ => self.open.last_mut().map_or(Ok(()), |table| table.tag(tag, &mut self.size)),
        }
    }

    fn close_table(&mut self) -> Result<(), String> {
        let Some(mut table) = self.open.pop() else { return Ok(()) };
        table.close_row(&mut self.size)?;
        self.closed.push(table);
        Ok(())
    }
}
