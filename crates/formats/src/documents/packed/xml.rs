//! A part of an Office file as a tree that can be edited and written back.

use std::fmt::{self, Display};

use quick_xml::{
    Reader,
    escape::{escape, unescape},
    events::{BytesStart, Event},
};

use super::damaged;

const MAX_DEPTH: usize = 256;
const MAX_ELEMENTS: usize = 2_000_000;

#[derive(Clone)]
pub(super) enum Node {
    Element(Element),
    Text(String),
}

/// Elements and attributes are looked up by their names without a prefix.
#[derive(Clone, Default)]
pub(super) struct Element {
    name: String,
    attributes: Vec<(String, String)>,
    pub children: Vec<Node>,
}

impl Element {
    pub fn parse(xml: &str) -> Result<Self, String> {
        let mut reader = Reader::from_str(xml);
        let mut open: Vec<Self> = Vec::new();
        let mut count = 0;
        loop {
            let node = match reader.read_event().map_err(damaged)? {
                Event::Start(tag) => {
                    open.push(Self::of_tag(&tag));
                    None
                }
                Event::Empty(tag) => Some(Node::Element(Self::of_tag(&tag))),
                Event::End(_) => open.pop().map(Node::Element),
                Event::Text(text) => Some(Node::Text(String::from(&*text))),
                Event::CData(text) => Some(Node::Text(String::from(&*text))),
                Event::GeneralRef(name) => Some(Node::Text(unescaped(&format!("&{};", &*name)))),
                Event::Eof => return Err(damaged("a part is cut short")),
                _ => None,
            };
            count += usize::from(matches!(node, Some(Node::Element(_))));
            if open.len() > MAX_DEPTH || count > MAX_ELEMENTS {
                return Err(format!("it has over {MAX_ELEMENTS} elements or {MAX_DEPTH} levels"));
            }
            match (open.last_mut(), node) {
                (Some(parent), Some(node)) => parent.children.push(node),
                (None, Some(Node::Element(root))) => return Ok(root),
                _ => {}
            }
        }
    }

    fn of_tag(tag: &BytesStart<'_>) -> Self {
        let attributes = tag.attributes().flatten();
        let attributes = attributes.map(|it| (it.key.as_ref().to_owned(), unescaped(&it.value)));
        Self { attributes: attributes.collect(), ..Self::new(tag.name().as_ref()) }
    }

    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    /// An empty element in the same namespace.
    pub fn sibling(&self, name: &str) -> Self {
        Self::new(&format!("{}{name}", self.prefix()))
    }

    pub fn with(mut self, child: Self) -> Self {
        self.children.push(Node::Element(child));
        self
    }

    pub fn with_text(mut self, text: impl Into<String>) -> Self {
        self.set("xml:space", "preserve");
        self.children.push(Node::Text(text.into()));
        self
    }

    pub fn name(&self) -> &str {
        local(&self.name)
    }

    pub fn rename(&mut self, name: &str) {
        self.name = format!("{}{name}", self.prefix());
    }

    fn prefix(&self) -> &str {
        &self.name[..self.name.len() - self.name().len()]
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| local(key) == name).map(|(_, value)| &**value)
    }

    /// Whether any of its attributes is `value`.
    pub fn has_value(&self, value: &str) -> bool {
        self.attributes.iter().any(|(_, it)| it == value)
    }

    pub fn remove(&mut self, name: &str) {
        self.attributes.retain(|(key, _)| local(key) != name);
    }

    /// `key` has its prefix.
    pub fn set(&mut self, key: &str, value: &str) {
        self.remove(local(key));
        self.attributes.push((key.to_owned(), value.to_owned()));
    }

    /// Sets the attribute `val` of its own namespace.
    pub fn set_value(&mut self, value: &str) {
        self.set(&format!("{}val", self.prefix()), value);
    }

    pub fn elements(&self) -> impl Iterator<Item = &Self> {
        self.children.iter().filter_map(|node| match node {
            Node::Element(element) => Some(element),
            Node::Text(_) => None,
        })
    }

    pub fn elements_mut(&mut self) -> impl Iterator<Item = &mut Self> {
        self.children.iter_mut().filter_map(|node| match node {
            Node::Element(element) => Some(element),
            Node::Text(_) => None,
        })
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.elements().find(|child| child.name() == name)
    }

    pub fn child_mut(&mut self, name: &str) -> Option<&mut Self> {
        self.elements_mut().find(|child| child.name() == name)
    }

    /// The attribute `val` of a child.
    pub fn value_of(&self, child: &str) -> Option<&str> {
        self.child(child)?.get("val")
    }

    /// The outermost elements of this name inside it.
    pub fn find_all(&self, name: &str) -> Vec<&Self> {
        let found =
            self.elements().map(|it| if it.name() == name { vec![it] } else { it.find_all(name) });
        found.flatten().collect()
    }

    pub fn retain(&mut self, is_kept: impl Fn(&Self) -> bool) {
        self.children.retain(|node| !matches!(node, Node::Element(it) if !is_kept(it)));
    }

    /// Calls `edit` on every element, a parent before its children.
    pub fn visit(&mut self, edit: &mut impl FnMut(&mut Self)) {
        edit(self);
        self.elements_mut().for_each(|child| child.visit(edit));
    }

    /// All the text inside it.
    pub fn text(&self) -> String {
        let text = |node: &Node| match node {
            Node::Element(element) => element.text(),
            Node::Text(text) => text.clone(),
        };
        self.children.iter().map(text).collect()
    }
}

impl Display for Element {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "<{}", self.name)?;
        for (key, value) in &self.attributes {
            write!(out, " {key}=\"{}\"", escape(value))?;
        }
        out.write_str(">")?;
        for node in &self.children {
            match node {
                Node::Element(element) => element.fmt(out)?,
                Node::Text(text) => out.write_str(&escape(text))?,
            }
        }
        write!(out, "</{}>", self.name)
    }
}

fn local(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}

fn unescaped(text: &str) -> String {
    unescape(text).map_or_else(|_| text.to_owned(), Into::into)
}
