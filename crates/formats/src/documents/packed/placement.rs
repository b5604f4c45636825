//! Which pictures a part of an Office or OpenDocument file shows, and how large.

use super::{
    Budget,
    archive::Archive,
    office::{self, Relationship},
    xml::Element,
};

use crate::documents::{drawing::Region, pictures::Picture};

pub(super) const EMU_PER_POINT: f64 = 12_700.0;

/// The pictures in `tree`, which names their parts by `links` or by their paths.
pub(super) fn pictures_in(
    tree: &Element,
    links: &[Relationship],
    archive: &mut Archive<'_>,
    budget: &mut Budget,
) -> Result<Vec<Picture>, String> {
    let mut references = Vec::new();
    collect(tree, None, &mut references);
    let mut pictures: Vec<(&str, Picture)> = Vec::new();
    for (reference, usage) in references {
        let link = links.iter().find(|link| reference.has_value(&link.id));
        let Some(part) = link.map(|link| link.part.as_str()).or(reference.get("href")) else {
            continue;
        };
        if let Some((_, known)) = pictures.iter_mut().find(|(name, _)| *name == part) {
            known.merge(&usage);
        } else if archive.index_for_name(part).is_some() {
            let file = office::part(archive, part)?;
            budget.spend(file.len() as u64)?;
            pictures.push((part, Picture { file: file.into(), ..usage }));
        }
    }
    Ok(pictures.into_iter().map(|(_, picture)| picture).collect())
}

/// The elements that refer to an image file, each with the area of the outermost frame around it.
fn collect<'a>(element: &'a Element, area: Option<f64>, found: &mut Vec<(&'a Element, Picture)>) {
    match element.name() {
        "blip" | "imagedata" | "image" => {
            found.push((element, Picture { area, ..Picture::of(&[]) }))
        }
        "blipFill" => {
            let region = element.child("srcRect").and_then(uncropped);
            found.extend(
                element.child("blip").map(|it| (it, Picture { area, region, ..Picture::of(&[]) })),
            );
        }
        // An embedded object is read itself, and not by its preview.
        "Fallback" | "del" | "tracked-changes" | "object" => {}
        name => {
            // A letterhead or a backdrop counts as small, however far it spreads.
            let is_margin = matches!(name, "hdr" | "ftr" | "master-page" | "bg");
            let area = area.or(is_margin.then_some(0.0)).or_else(|| area_of(element));
            element.elements().for_each(|child| collect(child, area, found));
        }
    }
}

/// What is left by a crop, which is given in thousandths of a percent from each edge.
fn uncropped(crop: &Element) -> Option<Region> {
    let cut = |edge| {
        crop.get(edge).and_then(|it| it.parse::<f64>().ok()).map_or(0.0, |it| it.max(0.0) / 1e5)
    };
    let [left, top, right, bottom] = ["l", "t", "r", "b"].map(cut);
    (left + top + right + bottom > 0.0).then_some(Region {
        left,
        top,
        right: 1.0 - right,
        bottom: 1.0 - bottom,
    })
}

/// In square points.
fn area_of(frame: &Element) -> Option<f64> {
    let shape = || frame.child("spPr")?.child("xfrm")?.child("ext");
    if let Some(extent) = frame.child("extent").or_else(shape).or(frame.child("ext")) {
        let side = |name| Some(extent.get(name)?.parse::<f64>().ok()? / EMU_PER_POINT);
        return Some(side("cx")? * side("cy")?);
    }
    let side = |name: &str| {
        let declarations = frame.get("style").unwrap_or_default().split(';');
        let mut styled =
            declarations.filter_map(|it| it.trim().strip_prefix(name)?.strip_prefix(':'));
        points(frame.get(name).or_else(|| styled.next())?)
    };
    Some(side("width")? * side("height")?)
}

pub(super) fn points(length: &str) -> Option<f64> {
    let units = [("pt", 1.0), ("in", 72.0), ("cm", 72.0 / 2.54), ("mm", 72.0 / 25.4)];
    let of_unit = |(unit, points): (&str, f64)| {
        Some(length.strip_suffix(unit)?.trim().parse::<f64>().ok()? * points)
    };
    units.into_iter().find_map(of_unit)
}
