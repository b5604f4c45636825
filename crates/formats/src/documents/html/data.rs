//! A page for the reader of tables, which streams its tags and so knows nothing of style sheets.

use std::{borrow::Cow, sync::LazyLock, time::Instant};

use regex::Regex;
use scraper::{ElementRef, Node, node::Text};

use super::{
    TOO_SLOW, parse,
    style::{Display, Inherited, StyleSheet},
    writer::shown_value,
};

/// `html` with only those words in its tables that are shown and not struck, and with feet last.
pub(crate) fn with_tables_as_shown(html: &str) -> Result<Cow<'_, str>, String> {
    // A tree takes many times the memory of its page, so one is built only if it may matter.
    static MAY_MATTER: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i-u)<(?:tfoot|input|select)|line-through|display\s*:\s*none|visibility\s*:|content\s*:|:\s*super";
        Regex::new(pattern).expect("the pattern is valid")
    });
    if !MAY_MATTER.is_match(html) {
        return Ok(html.into());
    }
    let (mut page, deadline) = parse(html)?;
    let styles = StyleSheet::of(&page);
    let (mut replaced, mut removed, mut feet, mut added) = (vec![], vec![], vec![], vec![]);
    // What is hidden around a table is a tab or a panel, which a click shows.
    let mut open = vec![(*page.root_element(), None::<Inherited>)];
    while let Some((node, outer)) = open.pop() {
        if Instant::now() > deadline {
            return Err(TOO_SLOW.into());
        }
        let is_no_data = |it: Inherited| it.is_struck || it.hides_words();
        let Some(element) = ElementRef::wrap(node) else {
            removed.extend(outer.is_some_and(is_no_data).then_some(node.id()));
            continue;
        };
        let name = element.value().name();
        let style = styles.style_of(element, outer.unwrap_or_default());
        let inherited = (outer.is_some() || name == "table").then(|| style.inherited.in_a_table());
        open.extend(node.children().map(|child| (child, inherited)));
        let [before, after] = style.added;
        match name {
            _ if outer.is_none() => {}
            _ if style.display == Display::None => removed.push(node.id()),
            "input" | "select" => replaced.push((node.id(), shown_value(element))),
            "tfoot" => feet.extend(node.parent().map(|table| (table.id(), node.id()))),
            _ if style.is_raised && name != "sup" => added.push((node.id(), "^".into(), after)),
            _ if inherited.is_some_and(is_no_data) || before.is_empty() && after.is_empty() => {}
            _ => added.push((node.id(), before, after)),
        }
    }
    let text = |text: String| Node::Text(Text { text: text.into() });
    for (id, value) in replaced {
        page.tree
            .get_mut(id)
            .into_iter()
            .for_each(|mut it| _ = it.insert_before(text(value.clone())));
        removed.push(id);
    }
    for (id, before, after) in added {
        if let Some(mut element) = page.tree.get_mut(id) {
            element.prepend(text(before));
            element.append(text(after));
        }
    }
    for (table, foot) in feet {
        page.tree.get_mut(table).into_iter().for_each(|mut table| _ = table.append_id(foot));
    }
    for id in removed {
        page.tree.get_mut(id).into_iter().for_each(|mut node| node.detach());
    }
    Ok(page.html().into())
}
