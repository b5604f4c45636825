//! What the slides of an OpenDocument presentation say, or hide, by their shapes.

use std::collections::HashMap;

use crate::documents::{
    colour,
    packed::{
        placement::{EMU_PER_POINT, points},
        slide_looks::{Patch, Place, is_clear_of, is_off_slide, make_a_chart},
        xml::Element,
    },
};

const WHITE: &str = "#ffffff";
const LONGEST_STYLE_CHAIN: usize = 32;

struct Styles(HashMap<String, Element>);

impl Styles {
    /// The value that the style of `element`, or one that it is based on, gives a property.
    fn get(&self, element: &Element, property: &str) -> Option<&str> {
        let style = |name: Option<&str>| self.0.get(name?);
        let own = style(element.get("style-name"));
        let chain = std::iter::successors(own, |it| style(it.get("parent-style-name")));
        chain.take(LONGEST_STYLE_CHAIN).flat_map(Element::elements).find_map(|it| it.get(property))
    }

    /// Whether white words could be seen on it.
    fn is_ground(&self, shape: &Element) -> bool {
        let fill = self.get(shape, "fill");
        match shape.name() {
            "notes" | "forms" | "par" | "line" | "connector" | "layer-set" | "theme" => false,
            "frame" if shape.child("text-box").is_some() => fill.is_some_and(|it| it != "none"),
            "frame" | "g" => true,
            _ => fill != Some("none"),
        }
    }

    fn add_patches(&self, group: &Element, patches: &mut Vec<Patch>) {
        for shape in group.elements() {
            match shape.name() {
                "g" => self.add_patches(shape, patches),
                "rect" | "circle" | "ellipse" | "custom-shape"
                    if self.is_ground(shape) && shape.text().trim().is_empty() =>
                {
                    let hue = self.get(shape, "fill-color").and_then(colour::hue);
                    patches.extend(place(shape).map(|place| Patch { place, hue }));
                }
                _ => {}
            }
        }
    }
}

/// Removes what lies off its slide or is white on white, and tells for each slide whether it has a
/// chart of loose shapes. `templates` is the part with the master slides.
pub(super) fn examine(content: &mut Element, templates: &Element) -> Vec<bool> {
    let styles = [templates, content].into_iter().flat_map(|part| part.find_all("style"));
    let styles =
        Styles(styles.filter_map(|it| Some((it.get("name")?.into(), it.clone()))).collect());
    let masters = templates.find_all("master-page");
    let layouts = templates.find_all("page-layout");
    let mut has_charts = Vec::new();
    content.visit(&mut |slide| {
        if slide.name() != "page" {
            return;
        }
        let master = masters.iter().find(|it| it.get("name") == slide.get("master-page-name"));
        if let Some(size) = master.and_then(|it| slide_size(it, &layouts)) {
            // What is turned has its place elsewhere.
            let is_off = |it: &Element| place(it).is_some_and(|it| is_off_slide(it, size));
            slide.retain(|it| it.get("transform").is_some() || !is_off(it));
        }
        let mut patches = Vec::new();
        styles.add_patches(slide, &mut patches);
        has_charts.push(make_a_chart(&patches));

        let layers = || [&*slide].into_iter().chain(master.copied());
        let is_white = |layer: &Element| match styles.get(layer, "fill") {
            Some("solid") => styles.get(layer, "fill-color") == Some(WHITE),
            fill => fill.is_none_or(|it| it == "none"),
        };
        if !layers().all(is_white) {
            return;
        }
        let shapes = layers().flat_map(Element::elements);
        let grounds = Vec::from_iter(shapes.filter(|it| styles.is_ground(it)).map(place));
        let is_unseen = |span: &Element| {
            span.name() == "span"
                && styles.get(span, "color") == Some(WHITE)
                && styles.get(span, "background-color").is_none_or(|it| it == "transparent")
        };
        let is_on_white =
            |it: &&mut Element| it.name() != "notes" && is_clear_of(place(it), &grounds);
        for shape in slide.elements_mut().filter(is_on_white) {
            shape.visit(&mut |it| it.retain(|span| !is_unseen(span)));
        }
    });
    has_charts
}

fn slide_size(master: &Element, layouts: &[&Element]) -> Option<[i64; 2]> {
    let layout = layouts.iter().find(|it| it.get("name") == master.get("page-layout-name"))?;
    lengths(layout.child("page-layout-properties")?, ["page-width", "page-height"])
}

fn place(shape: &Element) -> Option<Place> {
    Some([lengths(shape, ["x", "y"])?, lengths(shape, ["width", "height"])?])
}

fn lengths(element: &Element, names: [&str; 2]) -> Option<[i64; 2]> {
    let [a, b] = names.map(|name| Some((points(element.get(name)?)? * EMU_PER_POINT) as i64));
    Some([a?, b?])
}
