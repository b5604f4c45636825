//! The few things that a page's own styles say about its words: whether they are hidden, set apart
//! or struck out. The page is taken to be on a wide screen.

use std::sync::LazyLock;

use regex::Regex;
use scraper::{ElementRef, Html, Selector};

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
}

pub(super) struct Style {
    pub display: Display,
    pub is_struck: bool,
}

#[derive(Clone, Copy)]
enum Property {
    Display(Display),
    Struck(bool),
}

/// Whether it is important, and the ids, classes and elements that its selector names.
type Rank = (bool, usize, usize, usize);

/// From the weakest rule to the strongest.
pub(super) struct StyleSheet(Vec<(Rank, Selector, Property)>);

impl StyleSheet {
    pub fn of(page: &Html) -> Self {
        static COMMENT: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?s)/\*.*?\*/|<!--|-->").expect("the pattern is valid"));
        let mut sheet = Self(Vec::new());
        for element in page.root_element().descendent_elements() {
            if element.value().name() == "style" && element.attr("media").is_none_or(is_wide_screen)
            {
                sheet.add(&COMMENT.replace_all(&String::from_iter(element.text()), ""));
            }
        }
        sheet.0.sort_by_key(|(rank, ..)| *rank);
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
                open.push((
                    prelude,
                    outer_applies && (!prelude.starts_with('@') || is_wide_screen(prelude)),
                ));
            } else if let Some((selectors, true)) = open.pop() {
                for (property, is_important) in properties(piece.trim_end_matches('}')) {
                    self.0.extend(selectors.split(',').filter_map(|selector| {
                        let count = |marks: &[char]| selector.matches(marks).count();
                        let elements = selector
                            .split_whitespace()
                            .filter(|it| it.starts_with(char::is_alphabetic));
                        let rank = (
                            is_important,
                            count(&['#']),
                            count(&['.', '[', ':']),
                            elements.count(),
                        );
                        Some((rank, Selector::parse(selector).ok()?, property))
                    }));
                }
            }
        }
    }

    pub fn style_of(&self, element: ElementRef<'_>) -> Style {
        let name = element.value().name();
        let mut style = Style {
            display: default_display(element),
            is_struck: matches!(name, "s" | "del" | "strike"),
        };
        let matching = self.0.iter().filter(|(_, selector, _)| selector.matches(&element));
        let mut declared = Vec::from_iter(matching.map(|(rank, _, property)| (*property, rank.0)));
        let own = element.attr("style").unwrap_or_default();
        declared.extend(properties(own));
        declared.sort_by_key(|(_, is_important)| *is_important);
        for (property, _) in declared {
            match property {
                Property::Display(display) => style.display = display,
                Property::Struck(is_struck) => style.is_struck = is_struck,
            }
        }
        // Scripts show a page's frame once it has loaded.
        if matches!(name, "html" | "body") {
            style.display = Display::Block;
        } else if own.replace(' ', "").contains("visibility:hidden") {
            style.display = Display::None;
        }
        style
    }
}

fn is_wide_screen(condition: &str) -> bool {
    let others = ["print", "max-", "prefers-", "keyframes"];
    !others.iter().any(|word| condition.contains(word))
}

/// Each with whether it is important.
fn properties(declarations: &str) -> impl Iterator<Item = (Property, bool)> {
    declarations.split(';').filter_map(|declaration| {
        let declaration = declaration.to_ascii_lowercase();
        let (name, value) = declaration.split_once(':')?;
        let property = match (name.trim(), value.split('!').next()?.trim()) {
            ("display", "none") => Property::Display(Display::None),
            ("display", "inline") => Property::Display(Display::Inline),
            ("display", "inline-block" | "table-cell") => Property::Display(Display::InlineBlock),
            ("display", it) if it.ends_with("flex") || it.ends_with("grid") => {
                Property::Display(Display::Flex)
            }
            ("display", _) => Property::Display(Display::Block),
            ("text-decoration" | "text-decoration-line", it) => {
                Property::Struck(it.contains("line-through"))
            }
            _ => return None,
        };
        Some((property, value.contains("important")))
    })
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
