//! A page's elements as text: a line for each paragraph, list item or table row.

mod rows;

use std::{collections::HashMap, mem, time::Instant};

use base64::{Engine, prelude::BASE64_STANDARD};
use scraper::{ElementRef, Node};

use super::{
    TOO_SLOW,
    style::{Display, Inherited, Style, StyleSheet},
};
use crate::{
    documents::{colour, highlights::Highlights, notation, pictures::Pictures},
    images,
};

/// Browsers stop nesting at about this depth too.
const MAX_DEPTH: usize = 512;

const NEVER_SHOWN: [&str; 10] = [
    "head",
    "script",
    "style",
    "template",
    "noscript",
    "title",
    "desc",
    "datalist",
    "iframe",
    "annotation",
];

pub(super) struct Writer<'a> {
    styles: &'a StyleSheet,
    pictures: &'a mut Pictures,
    deadline: Instant,
    text: String,
    /// The number of each address that is linked to.
    links: HashMap<&'a str, usize>,
    tables_written: usize,
    /// The hue of the last element without words, such as a dot that tells a status.
    swatch: colour::Hue,
    /// The lines for the filled cells, which follow the text.
    remarks: String,
    highlights: Highlights,
}

/// An element that is shown.
struct Shown<'a> {
    element: ElementRef<'a>,
    style: Style,
    context: Context,
}

#[derive(Clone, Copy, Default)]
struct Context {
    depth: usize,
    is_in_cell: bool,
    inherited: Inherited,
}

impl<'a> Writer<'a> {
    pub fn text_of(
        root: ElementRef<'a>,
        styles: &'a StyleSheet,
        pictures: &'a mut Pictures,
        deadline: Instant,
    ) -> Result<String, String> {
        let (text, links, tables_written, swatch, remarks, highlights) = Default::default();
        let mut writer = Self {
            styles,
            pictures,
            deadline,
            text,
            links,
            tables_written,
            swatch,
            remarks,
            highlights,
        };
        writer.element(root, Context::default(), "")?;
        writer.text.extend([writer.remarks, writer.highlights.lines()]);
        let mut links = Vec::from_iter(writer.links);
        links.sort_by_key(|(_, number)| *number);
        writer
            .text
            .extend(links.iter().map(|(address, number)| format!("[link {number}]: {address}\n")));
        Ok(notation::with_subscripts(writer.text))
    }

    fn enter(&self, element: ElementRef<'a>, outer: Context) -> Result<Option<Shown<'a>>, String> {
        if outer.depth > MAX_DEPTH || Instant::now() > self.deadline {
            return Err(TOO_SLOW.into());
        }
        let style = self.styles.style_of(element, outer.inherited);
        let is_in_cell = outer.is_in_cell || matches!(element.value().name(), "td" | "th");
        let context = Context { depth: outer.depth + 1, is_in_cell, inherited: style.inherited };
        let is_shown =
            style.display != Display::None && !NEVER_SHOWN.contains(&element.value().name());
        Ok(is_shown.then_some(Shown { element, style, context }))
    }

    /// Gives whether it is shown. `label` is the bullet or the number of a list's item.
    fn element(
        &mut self,
        element: ElementRef<'a>,
        outer: Context,
        label: &str,
    ) -> Result<bool, String> {
        let Some(shown) = self.enter(element, outer)? else { return Ok(false) };
        let Shown { context, style: Style { display, is_raised, .. }, .. } = shown;
        self.set_apart(display);
        if shown.style.fill.is_some() && element.text().all(|it| it.trim().is_empty()) {
            self.swatch = shown.style.fill;
        }
        match element.value().name() {
            "br" => self.end_line(),
            "img" => self.picture(element),
            "input" | "select" | "progress" | "meter" => self.words(&shown_value(element), context),
            "table" => self.table(element, context)?,
            "mfrac" => self.formula(&shown, "/")?,
            "msup" => self.formula(&shown, "^")?,
            "msub" => self.formula(&shown, "_")?,
            "msqrt" => self.labelled("√", &shown)?,
            _ if is_raised => {
                let mark = self.inside(&shown)?;
                self.text += &if mark.starts_with("[^") { mark } else { notation::raised(&mark) };
            }
            "sub" => {
                let low = self.inside(&shown)?;
                self.text += &notation::lowered(&low);
            }
            // Labels tell a chart or a diagram from an icon.
            "svg" => {
                let labels = element.descendent_elements().filter(|it| it.value().name() == "text");
                self.pictures.has_untold_looks |= labels.count() > 1;
                self.children(&shown)?;
            }
            "a" => self.link(&shown)?,
            "blockquote" if is_earlier_mail(element) => {
                self.text += notation::QUOTED[0];
                self.children(&shown)?;
                self.end_line();
                self.text += notation::QUOTED[1];
            }
            name @ ("h1" | "h2" | "h3" | "h4" | "h5" | "h6") => {
                self.labelled(&"#".repeat(usize::from(name.as_bytes()[1] - b'0')), &shown)?;
            }
            "li" if !label.is_empty() => self.labelled(label, &shown)?,
            _ if display == Display::Row => self.lone_row(&shown)?,
            _ => self.columns_or_children(&shown)?,
        }
        self.set_apart(display);
        Ok(true)
    }

    fn children(&mut self, parent: &Shown<'a>) -> Result<(), String> {
        let Shown { element: parent, ref style, context } = *parent;
        let is_item = |it: &ElementRef<'_>| it.value().name() == "li";
        let number_in = |element: ElementRef<'_>, name| element.attr(name)?.trim().parse().ok();
        let (first, step) = match parent.attr("reversed") {
            Some(_) => (parent.child_elements().filter(is_item).count() as u32, -1),
            None => (1, 1),
        };
        let mut number: u32 = number_in(parent, "start").unwrap_or(first);
        self.words(&style.added[0], context);
        for child in parent.children() {
            if let Node::Text(text) = child.value() {
                self.words(text, context);
            } else if let Some(child) = ElementRef::wrap(child) {
                number = number_in(child, "value").filter(|_| is_item(&child)).unwrap_or(number);
                let label = match (parent.value().name(), style.numbering.or(parent.attr("type"))) {
                    ("ol", Some("none")) | ("ul", _) => "*".into(),
                    ("ol", kind) => notation::numeral(number, kind.unwrap_or("1")) + ".",
                    _ => String::new(),
                };
                if self.element(child, context, &label)? && is_item(&child) {
                    number = number.saturating_add_signed(step);
                }
            }
            if style.display == Display::Flex {
                self.set_apart(Display::InlineBlock);
            }
        }
        self.words(&style.added[1], context);
        Ok(())
    }

    /// The text of an element's children, which is not yet written.
    fn inside(&mut self, parent: &Shown<'a>) -> Result<String, String> {
        let before = mem::take(&mut self.text);
        self.children(parent)?;
        Ok(mem::replace(&mut self.text, before))
    }

    fn labelled(&mut self, label: &str, shown: &Shown<'a>) -> Result<(), String> {
        let text = self.inside(shown)?;
        if !text.trim().is_empty() {
            self.text.extend([label, " ", text.trim()]);
        }
        Ok(())
    }

    /// The parts of a fraction or a power in MathML, with a `sign` between them.
    fn formula(&mut self, formula: &Shown<'a>, sign: &str) -> Result<(), String> {
        for (index, part) in formula.element.child_elements().enumerate() {
            let (open, close) = part.child_elements().next().map_or(("", ""), |_| ("(", ")"));
            self.text.extend([if index > 0 { sign } else { "" }, open]);
            self.element(part, formula.context, "")?;
            self.text += close;
        }
        Ok(())
    }

    fn words(&mut self, text: &str, Context { inherited, .. }: Context) {
        if inherited.hides_words() && !text.trim().is_empty() {
            return self.set_apart(Display::InlineBlock);
        }
        let text = text.replace(['\u{ad}', '\u{200b}'], "").replace('\u{2011}', "-");
        if !inherited.is_struck {
            self.highlights.push(&text, inherited.mark);
        }
        let text = if inherited.is_struck { notation::struck(&text) } else { text };
        for character in text.chars() {
            match character.is_whitespace() && !inherited.keeps_spacing {
                true => self.set_apart(Display::InlineBlock),
                false => self.text.push(character),
            }
        }
    }

    fn set_apart(&mut self, display: Display) {
        match display {
            Display::Block | Display::Flex | Display::Row | Display::Contents => self.end_line(),
            Display::InlineBlock if self.text.ends_with(|it: char| !it.is_whitespace()) => {
                self.text.push(' ')
            }
            _ => {}
        }
    }

    fn end_line(&mut self) {
        self.highlights.end_line();
        self.text.truncate(self.text.trim_end().len());
        self.text.extend((!self.text.is_empty()).then_some('\n'));
    }

    fn link(&mut self, shown: &Shown<'a>) -> Result<(), String> {
        let link = shown.element;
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
        self.children(shown)?;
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
        } else if let Some(address) = address_of_undescribed(image) {
            self.text += &format!("[Picture at {address}]");
        }
    }
}

/// An empty description says that a picture is an ornament, and so does a small size.
fn address_of_undescribed(image: ElementRef<'_>) -> Option<&str> {
    let is_small =
        |side| image.attr(side).and_then(|it| it.parse().ok()).is_some_and(|it: u32| it < 100);
    let is_content = image.attr("alt").is_none() && !is_small("width") && !is_small("height");
    image.attr("src").filter(|it| is_content && !it.starts_with("cid:") && !it.starts_with("data:"))
}

fn is_earlier_mail(quote: ElementRef<'_>) -> bool {
    quote.attr("type") == Some("cite")
        || quote.attr("class").is_some_and(|it| it.contains("mail_quote"))
}

/// What a form's control shows.
pub(super) fn shown_value(control: ElementRef<'_>) -> String {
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
