//! The few things that a page's own styles say about its words: whether they are hidden, set apart,
//! raised or struck out. The page is taken to be on a wide screen.

use std::sync::LazyLock;

use regex::Regex;
use scraper::{ElementRef, Html, Selector};

use super::tracks::{self, Place};
use crate::documents::colour;

const PROPERTIES: [&str; 17] = [
    "content",
    "display",
    "flex",
    "flex-direction",
    "flex-wrap",
    "grid-area",
    "grid-column",
    "grid-row",
    "grid-template-columns",
    "list-style",
    "list-style-type",
    "text-decoration",
    "text-decoration-line",
    "vertical-align",
    "visibility",
    "white-space",
    "width",
];
/// A script, an animation or a style sheet that we lack may show what these hide.
const PROPERTIES_OF_A_STILL_PAGE: [&str; 12] = [
    "background",
    "background-color",
    "background-image",
    "color",
    "font",
    "font-size",
    "left",
    "max-height",
    "opacity",
    "overflow",
    "position",
    "top",
];

/// How an element stands among its neighbours.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Display {
    None,
    Inline,
    /// In the line, and apart from the words around it.
    InlineBlock,
    Block,
    /// A block whose children stand apart from each other.
    Flex,
    /// A block whose children are cells.
    Row,
    /// A block whose children count as its parent's.
    Contents,
}

/// How an element sets its children side by side.
#[derive(Clone, Copy)]
pub(super) enum Columns {
    /// In a grid, with so many to a row.
    Grid(usize),
    /// In one row.
    Flex,
}

/// What an element has from those around it, unless it says otherwise.
#[derive(Clone, Copy, Default)]
pub(super) struct Inherited {
    pub is_struck: bool,
    pub keeps_spacing: bool,
    /// What sets its words apart.
    pub mark: colour::Hue,
    is_invisible: bool,
    is_tiny: bool,
    is_white: bool,
    has_ground: bool,
}

impl Inherited {
    /// A table is read without what is around it, which may be what white words stand on.
    #[cfg(feature = "documents")]
    pub fn in_a_table(self) -> Self {
        Self { has_ground: true, ..self }
    }

    pub fn hides_words(self) -> bool {
        self.is_invisible || self.is_tiny || self.is_white && !self.has_ground
    }
}

#[derive(Clone)]
pub(super) struct Style {
    pub display: Display,
    pub inherited: Inherited,
    pub is_raised: bool,
    /// The hue of its own background.
    pub fill: Option<&'static str>,
    /// How a list is numbered, as HTML's `type` says it, or `none`.
    pub numbering: Option<&'static str>,
    /// The text that a rule puts before the element's own, and after it.
    pub added: [String; 2],
    pub columns: Option<Columns>,
    /// In a grid, unless that cannot be worked out.
    pub place: Option<Place>,
    /// Whether it has a width of its own, as a cell has.
    pub is_sized: bool,
}

struct Declaration {
    name: String,
    value: String,
    is_important: bool,
}

struct Rule {
    /// The ids, classes and elements that its selector names.
    rank: [usize; 3],
    selector: Selector,
    /// 0 if it is for `::before`, and 1 for `::after`.
    side: Option<usize>,
    declarations: Vec<Declaration>,
}

pub(super) struct StyleSheet {
    /// From the weakest to the strongest.
    rules: Vec<Rule>,
    is_still: bool,
}

impl StyleSheet {
    pub fn of(page: &Html) -> Self {
        static COMMENT: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?s)/\*.*?\*/|<!--|-->").expect("the pattern is valid"));
        let (mut css, mut is_still) = (String::new(), true);
        for element in page.root_element().descendent_elements() {
            match element.value().name() {
                "style" if element.attr("media").is_none_or(is_wide_screen) => {
                    css.extend(element.text());
                }
                "link" if element.attr("rel") != Some("stylesheet") => {}
                "script" | "link" => is_still = false,
                _ => {}
            }
        }
        is_still &= !css.contains("keyframes") && !css.contains("@import");
        let mut sheet = Self { rules: Vec::new(), is_still };
        sheet.add(&COMMENT.replace_all(&css, ""));
        sheet.rules.sort_by_key(|rule| rule.rank);
        sheet
    }

    fn add(&mut self, css: &str) {
        // For each open block, what stands before it, and whether its rules apply.
        let mut open: Vec<(&str, bool)> = Vec::new();
        for piece in css.split_inclusive(['{', '}']) {
            if let Some(before) = piece.strip_suffix('{') {
                let prelude = before.rsplit(';').next().unwrap_or_default().trim();
                let outer_applies =
                    open.last().is_none_or(|(it, applies)| *applies && it.starts_with('@'));
                let applies = !prelude.starts_with('@') || is_wide_screen(prelude);
                open.push((prelude, outer_applies && applies));
            } else if let Some((selectors, true)) = open.pop() {
                for selector in selectors.split(',') {
                    self.rules.extend(self.rule(selector.trim(), piece.trim_end_matches('}')));
                }
            }
        }
    }

    fn rule(&self, selector: &str, block: &str) -> Option<Rule> {
        let mut declarations = Vec::from_iter(declarations(block));
        declarations.retain(|Declaration { name, .. }| {
            PROPERTIES.contains(&&**name)
                || self.is_still && PROPERTIES_OF_A_STILL_PAGE.contains(&&**name)
        });
        declarations.first()?;
        let side = [":before", ":after"].iter().position(|it| selector.ends_with(it));
        let selector = match side {
            Some(_) => selector.rsplit_once(':')?.0.trim_end_matches(':'),
            None => selector,
        };
        let count = |marks: &[char]| selector.matches(marks).count();
        let elements = selector.split_whitespace().filter(|it| it.starts_with(char::is_alphabetic));
        let rank = [count(&['#']), count(&['.', '[', ':']), elements.count()];
        Some(Rule { rank, selector: Selector::parse(selector).ok()?, side, declarations })
    }

    pub fn style_of(&self, element: ElementRef<'_>, outer: Inherited) -> Style {
        let own = Vec::from_iter(declarations(element.attr("style").unwrap_or_default()));
        let (mut declared, mut added) = (Vec::new(), <[String; 2]>::default());
        for rule in self.rules.iter().filter(|rule| rule.selector.matches(&element)) {
            let content = rule.declarations.iter().find(|it| it.name == "content");
            match (rule.side, content) {
                (Some(side), Some(content)) => added[side] = literal(&content.value),
                (Some(_), None) => {}
                (None, _) => declared.extend(&rule.declarations),
            }
        }
        declared.extend(&own);
        declared.sort_by_key(|it| it.is_important);
        let declared = Declared(declared);
        let name = element.value().name();
        let display = match declared.get("display") {
            // Scripts show a page's frame once it has loaded.
            _ if matches!(name, "html" | "body") => Display::Block,
            _ if self.is_still && declared.is_out_of_sight() => Display::None,
            Some(value) => display(value),
            None => default_display(element),
        };
        let is_lifted = declared.get("position") == Some("relative")
            && display == Display::Inline
            && declared.get("top").is_some_and(|it| it.starts_with('-'))
            && declared.get("font-size").is_some()
            && element.text().map(str::len).sum::<usize>() <= 4;
        let is_raised = declared.get("vertical-align") == Some("super") || is_lifted;
        Style {
            display,
            inherited: self.inherited(element, &declared, outer),
            is_raised: name == "sup" || is_raised,
            fill: declared
                .get("background")
                .or(element.attr("bgcolor"))
                .or(element.attr("fill").filter(|_| name == "circle"))
                .map_or((name == "mark").then_some("yellow"), colour::hue),
            numbering: declared.get("list-style").and_then(numbering),
            added,
            columns: declared.columns(),
            place: match declared.get("grid-area").or(declared.get("grid-row")) {
                Some(_) => None,
                None => Place::of(declared.get("grid-column").unwrap_or("auto")),
            },
            is_sized: declared.get("width").or(declared.get("flex")).is_some(),
        }
    }

    fn inherited(
        &self,
        element: ElementRef<'_>,
        own: &Declared<'_>,
        outer: Inherited,
    ) -> Inherited {
        let name = element.value().name();
        let is_white = |it: &str| matches!(it, "white" | "#fff" | "#ffffff");
        let colour = own.get("color").or(element.attr("color"));
        let ground = own.get("background").or(element.attr("bgcolor"));
        let is_line = |it: &str| it.contains("line-through");
        let is_hidden = |it: &str| it == "hidden" && !matches!(name, "html" | "body");
        let marker = ground.map_or((name == "mark").then_some("yellow"), colour::hue);
        Inherited {
            mark: match name {
                // A listing's colours follow from its syntax.
                "a" | "code" | "h1" | "h2" | "h3" | "h4" | "th" => None,
                _ if outer.keeps_spacing => None,
                // A badge or a button has other colours than a marker's.
                "mark" | "span" | "font" | "b" | "strong" | "i" | "em" | "u" | "p" | "li"
                | "td" => {
                    let marker =
                        marker.filter(|it| name == "mark" || *it == "yellow" && name != "td");
                    colour::mark(marker, colour.and_then(colour::hue)).or(outer.mark)
                }
                _ => outer.mark,
            },
            is_struck: outer.is_struck
                || own
                    .get("text-decoration")
                    .map_or(matches!(name, "s" | "del" | "strike"), is_line),
            keeps_spacing: (own.get("white-space"))
                .map_or(outer.keeps_spacing || name == "pre", |it| it.starts_with("pre")),
            is_invisible: own.get("visibility").map_or(outer.is_invisible, is_hidden),
            is_tiny: self.is_still && own.get("font").map_or(outer.is_tiny, is_zero),
            is_white: self.is_still && colour.map_or(outer.is_white && name != "a", is_white),
            // What is positioned may stand on a picture.
            has_ground: outer.has_ground
                || ground.is_some_and(|it| !is_white(it))
                || element.attr("background").or(own.get("position")).is_some(),
        }
    }
}

/// An element's declarations, from the weakest to the strongest.
struct Declared<'a>(Vec<&'a Declaration>);

impl Declared<'_> {
    /// The value of a property, or of one of its parts, as `font-size` is of `font`.
    fn get(&self, property: &str) -> Option<&str> {
        let parts = ["", "-color", "-image", "-line", "-size", "-type"];
        let is_it = |name: &str| name.strip_prefix(property).is_some_and(|it| parts.contains(&it));
        self.0.iter().rfind(|it| is_it(&it.name)).map(|it| it.value.as_str())
    }

    fn columns(&self) -> Option<Columns> {
        let is_one_row = self.get("flex-direction").is_none_or(|it| it == "row")
            && self.get("flex-wrap").is_none_or(|it| it == "nowrap");
        match self.get("display")?.trim_start_matches("inline-") {
            "grid" => tracks::count(self.get("grid-template-columns")?).map(Columns::Grid),
            "flex" if is_one_row => Some(Columns::Flex),
            _ => None,
        }
    }

    fn is_out_of_sight(&self) -> bool {
        let is_far = |it: &str| amount(it).is_some_and(|it| it <= -999.0);
        self.get("opacity").is_some_and(is_zero)
            || self.get("max-height").is_some_and(is_zero) && self.get("overflow") == Some("hidden")
            || self.get("position").is_some()
                && ["left", "top"].iter().any(|side| self.get(side).is_some_and(is_far))
    }
}

fn amount(length: &str) -> Option<f32> {
    length.trim_end_matches(|it: char| it.is_alphabetic() || it == '%').parse().ok()
}

fn is_zero(length: &str) -> bool {
    amount(length) == Some(0.0)
}

fn is_wide_screen(condition: &str) -> bool {
    let others = ["print", "max-", "prefers-", "keyframes"];
    !others.iter().any(|word| condition.contains(word))
}

fn declarations(block: &str) -> impl Iterator<Item = Declaration> {
    block.split(';').filter_map(|declaration| {
        let (name, value) = declaration.split_once(':')?;
        let name = name.trim().to_ascii_lowercase();
        let (value, flag) = value.split_once('!').unwrap_or((value, ""));
        let value =
            if name == "content" { value.trim().into() } else { value.trim().to_lowercase() };
        Some(Declaration { name, value, is_important: flag.contains("important") })
    })
}

/// The text of a `content` that is one string. An icon font's characters mean nothing.
fn literal(value: &str) -> String {
    let quoted =
        |mark| value.strip_prefix(mark)?.strip_suffix(mark).filter(|it| !it.contains(mark));
    let mut pieces = quoted('"').or(quoted('\'')).unwrap_or_default().split('\\');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (code, rest) = piece.split_at(piece.bytes().take_while(u8::is_ascii_hexdigit).count());
        text.extend(u32::from_str_radix(code, 16).ok().and_then(char::from_u32));
        text += rest.strip_prefix(' ').unwrap_or(rest);
    }
    text.replace(|it| ('\u{e000}'..='\u{f8ff}').contains(&it), "")
}

fn numbering(list_style: &str) -> Option<&'static str> {
    let kinds = [
        ("lower-alpha", "a"),
        ("lower-latin", "a"),
        ("upper-alpha", "A"),
        ("upper-latin", "A"),
        ("lower-roman", "i"),
        ("upper-roman", "I"),
        ("decimal", "1"),
        ("none", "none"),
    ];
    kinds.into_iter().find(|(name, _)| list_style.contains(name)).map(|(_, kind)| kind)
}

fn display(value: &str) -> Display {
    match value {
        "none" => Display::None,
        "inline" => Display::Inline,
        "inline-block" | "table-cell" => Display::InlineBlock,
        "table-row" => Display::Row,
        "contents" => Display::Contents,
        _ if value.ends_with("flex") || value.ends_with("grid") => Display::Flex,
        _ => Display::Block,
    }
}

fn default_display(element: ElementRef<'_>) -> Display {
    match element.value().name() {
        _ if element.attr("hidden").is_some() => Display::None,
        "dialog" if element.attr("open").is_none() => Display::None,
        "address" | "article" | "aside" | "blockquote" | "caption" | "center" | "dd"
        | "details" | "dialog" | "div" | "dl" | "dt" | "fieldset" | "figcaption" | "figure"
        | "footer" | "form" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "header" | "hr"
        | "legend" | "li" | "main" | "menu" | "nav" | "ol" | "p" | "pre" | "section"
        | "summary" | "table" | "ul" => Display::Block,
        "button" | "input" | "select" | "text" | "textarea" => Display::InlineBlock,
        _ => Display::Inline,
    }
}
