//! A page's elements as text: a line for each paragraph, list item or table row.

use std::{collections::HashMap, mem, time::Instant};

use base64::{Engine, prelude::BASE64_STANDARD};
use scraper::{ElementRef, Node};

use super::{
    TOO_SLOW,
    style::{Display, StyleSheet},
};
use crate::{
    documents::{notation, pictures::Pictures},
    images,
};

/// Browsers stop nesting at about this depth too.
const MAX_DEPTH: usize = 512;
const MOST_COLUMNS_SPANNED: usize = 50;
/// A cell with more is a part of the page's layout.
const MOST_LINES_OF_A_CELL: usize = 8;

pub(super) struct Writer<'a> {
    styles: &'a StyleSheet,
    pictures: &'a mut Pictures,
    deadline: Instant,
    text: String,
    /// The number of each address that is linked to.
    links: HashMap<&'a str, usize>,
    tables_written: usize,
}

/// What an element has from those around it.
#[derive(Clone, Copy, Default)]
struct Context {
    depth: usize,
    is_struck: bool,
    keeps_spacing: bool,
}

impl<'a> Writer<'a> {
    pub fn text_of(
        root: ElementRef<'a>,
        styles: &'a StyleSheet,
        pictures: &'a mut Pictures,
        deadline: Instant,
    ) -> Result<String, String> {
        let (text, links, tables_written) = Default::default();
        let mut writer = Self { styles, pictures, deadline, text, links, tables_written };
        writer.element(root, Context::default(), "")?;
        let mut links = Vec::from_iter(writer.links);
        links.sort_by_key(|(_, number)| *number);
        writer
            .text
            .extend(links.iter().map(|(address, number)| format!("[link {number}]: {address}\n")));
        Ok(writer.text)
    }

    /// How `element` is displayed and what its children have from it, unless it is hidden.
    fn enter(
        &self,
        element: ElementRef<'a>,
        outer: Context,
    ) -> Result<Option<(Display, Context)>, String> {
        if outer.depth > MAX_DEPTH || Instant::now() > self.deadline {
            return Err(TOO_SLOW.into());
        }
        let (name, style) = (element.value().name(), self.styles.style_of(element));
        let is_code = matches!(
            name,
            "head"
                | "script"
                | "style"
                | "template"
                | "noscript"
                | "title"
                | "desc"
                | "datalist"
                | "iframe"
        );
        let context = Context {
            depth: outer.depth + 1,
            is_struck: outer.is_struck || style.is_struck,
            keeps_spacing: outer.keeps_spacing || name == "pre",
        };
        Ok((!is_code && style.display != Display::None).then_some((style.display, context)))
    }

    /// Gives whether it is shown. `label` is the bullet or the number of a list's item.
    fn element(
        &mut self,
        element: ElementRef<'a>,
        outer: Context,
        label: &str,
    ) -> Result<bool, String> {
        let Some((display, context)) = self.enter(element, outer)? else { return Ok(false) };
        self.set_apart(display);
        match element.value().name() {
            "br" => self.end_line(),
            "img" => self.picture(element),
            "input" | "select" => self.words(&shown_value(element), context),
            "table" => self.table(element, context)?,
            "a" => self.link(element, display, context)?,
            "sup" => {
                let mark = self.inside(element, display, context)?;
                self.text += &if mark.starts_with("[^") { mark } else { notation::raised(&mark) };
            }
            name @ ("h1" | "h2" | "h3" | "h4" | "h5" | "h6") => {
                let marks = "#".repeat(usize::from(name.as_bytes()[1] - b'0'));
                self.labelled(&marks, element, display, context)?;
            }
            "li" if !label.is_empty() => self.labelled(label, element, display, context)?,
            _ => self.children(element, display, context)?,
        }
        self.set_apart(display);
        Ok(true)
    }

    fn children(
        &mut self,
        parent: ElementRef<'a>,
        display: Display,
        context: Context,
    ) -> Result<(), String> {
        let number_in = |element: ElementRef<'_>, name| element.attr(name)?.trim().parse().ok();
        let mut number: u32 = number_in(parent, "start").unwrap_or(1);
        for child in parent.children() {
            if let Node::Text(text) = child.value() {
                self.words(text, context);
            } else if let Some(child) = ElementRef::wrap(child) {
                let is_item = child.value().name() == "li";
                number = number_in(child, "value").filter(|_| is_item).unwrap_or(number);
                let label = match parent.value().name() {
                    "ol" => notation::numeral(number, parent.attr("type").unwrap_or("1")) + ".",
                    "ul" => "*".into(),
                    _ => String::new(),
                };
                if self.element(child, context, &label)? && is_item {
                    number = number.saturating_add(1);
                }
            }
            if display == Display::Flex {
                self.set_apart(Display::InlineBlock);
            }
        }
        Ok(())
    }

    /// The text of an element's children, which is not yet written.
    fn inside(
        &mut self,
        element: ElementRef<'a>,
        display: Display,
        context: Context,
    ) -> Result<String, String> {
        let before = mem::take(&mut self.text);
        self.children(element, display, context)?;
        Ok(mem::replace(&mut self.text, before))
    }

    fn labelled(
        &mut self,
        label: &str,
        element: ElementRef<'a>,
        display: Display,
        context: Context,
    ) -> Result<(), String> {
        let text = self.inside(element, display, context)?;
        if !text.trim().is_empty() {
            self.text.extend([label, " ", text.trim()]);
        }
        Ok(())
    }

    fn words(&mut self, text: &str, context: Context) {
        let text = text.replace(['\u{ad}', '\u{200b}'], "").replace('\u{2011}', "-");
        let text = if context.is_struck { notation::struck(&text) } else { text };
        for character in text.chars() {
            match character.is_whitespace() && !context.keeps_spacing {
                true => self.set_apart(Display::InlineBlock),
                false => self.text.push(character),
            }
        }
    }

    fn set_apart(&mut self, display: Display) {
        match display {
            Display::Block | Display::Flex => self.end_line(),
            Display::InlineBlock if self.text.ends_with(|it: char| !it.is_whitespace()) => {
                self.text.push(' ')
            }
            _ => {}
        }
    }

    fn end_line(&mut self) {
        self.text.truncate(self.text.trim_end().len());
        self.text.extend((!self.text.is_empty()).then_some('\n'));
    }

    fn link(
        &mut self,
        link: ElementRef<'a>,
        display: Display,
        context: Context,
    ) -> Result<(), String> {
        let address = link.attr("href").unwrap_or_default().trim();
        let number = || {
            let text = String::from_iter(link.text());
            text.trim_matches(['[', ']', ' ']).parse::<u16>().ok()
        };
        let is_sup = |it: ElementRef<'_>| it.value().name() == "sup";
        let is_note_mark = link.attr("role") == Some("doc-noteref")
            || address.starts_with('#')
                && (link.parent().and_then(ElementRef::wrap).is_some_and(is_sup)
                    || link.child_elements().any(is_sup));
        if let Some(number) = is_note_mark.then(number).flatten() {
            self.text += &format!("[^{number}]");
            return Ok(());
        }
        let start = self.text.len();
        self.children(link, display, context)?;
        let label = self.text.get(start..).unwrap_or_default().trim();
        let leads_away = !["#", "javascript:", "data:"].iter().any(|it| address.starts_with(it));
        if leads_away
            && !address.is_empty()
            && !label.is_empty()
            && address.trim_start_matches("mailto:") != label
        {
            let next = self.links.len() + 1;
            let number = self.links.entry(address).or_insert(next);
            self.text.insert_str(self.text.trim_end().len(), &format!("[link {number}]"));
        }
        Ok(())
    }

    fn picture(&mut self, image: ElementRef<'_>) {
        let description = image.attr("alt").unwrap_or_default();
        let data =
            image.attr("src").and_then(|it| it.strip_prefix("data:")?.split_once(";base64,"));
        let file = data.and_then(|(_, it)| {
            BASE64_STANDARD.decode(String::from_iter(it.split_whitespace())).ok()
        });
        let file = file.filter(|file| images::format_of(file).is_some());
        if file.is_some() || !description.trim().is_empty() {
            self.text += &self.pictures.add(&file.unwrap_or_default(), description);
        }
    }

    /// A head comes first and a foot last, wherever they are written.
    fn table(&mut self, table: ElementRef<'a>, context: Context) -> Result<(), String> {
        self.tables_written += 1;
        let mut groups = Vec::from_iter(table.child_elements());
        groups.sort_by_key(|it| {
            ["caption", "thead", "tbody", "tfoot"]
                .iter()
                .position(|name| *name == it.value().name())
        });
        for group in groups {
            if group.value().name() == "caption" {
                self.element(group, context, "")?;
            } else if let Some((_, context)) = self.enter(group, context)? {
                let mut rows_spanned = Vec::new();
                for row in group.child_elements() {
                    if let Some((_, context)) = self.enter(row, context)? {
                        self.row(row, context, &mut rows_spanned)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// `rows_spanned` tells for each column for how many more rows it is taken.
    fn row(
        &mut self,
        row: ElementRef<'a>,
        context: Context,
        rows_spanned: &mut Vec<usize>,
    ) -> Result<(), String> {
        let tables_before = self.tables_written;
        let mut cells = Vec::new();
        for cell in row.child_elements() {
            let Some((display, context)) = self.enter(cell, context)? else { continue };
            let span = |name| cell.attr(name).and_then(|it| it.trim().parse().ok()).unwrap_or(1);
            let start = cells.len()
                + rows_spanned.iter().skip(cells.len()).take_while(|&&rows| rows > 0).count();
            let end = start + span("colspan").clamp(1, MOST_COLUMNS_SPANNED);
            cells.resize(end, String::new());
            cells[start] = self.inside(cell, display, context)?;
            rows_spanned.resize(rows_spanned.len().max(end), 0);
            rows_spanned[start..end].fill(span("rowspan"));
        }
        rows_spanned.iter_mut().for_each(|rows| *rows = rows.saturating_sub(1));
        let is_long = |cell: &String| cell.lines().nth(MOST_LINES_OF_A_CELL).is_some();
        if self.tables_written > tables_before || cells.len() == 1 || cells.iter().any(is_long) {
            for cell in cells {
                self.text += &cell;
                self.end_line();
            }
        } else {
            self.text += &notation::table_row(cells.iter().map(String::as_str));
        }
        Ok(())
    }
}

/// What a form's control shows.
fn shown_value(control: ElementRef<'_>) -> String {
    if control.value().name() == "select" {
        let options = || control.descendent_elements().filter(|it| it.value().name() == "option");
        let mut chosen = Vec::from_iter(options().filter(|it| it.attr("selected").is_some()));
        chosen.extend(
            options().next().filter(|_| chosen.is_empty() && control.attr("multiple").is_none()),
        );
        return Vec::from_iter(chosen.iter().map(|it| String::from_iter(it.text()))).join(", ");
    }
    match control.attr("type").unwrap_or_default().to_ascii_lowercase().as_str() {
        "checkbox" | "radio" => notation::tick_box(control.attr("checked").is_some()).into(),
        "hidden" | "password" => String::new(),
        _ => control.attr("value").unwrap_or_default().into(),
    }
}
