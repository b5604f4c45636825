//! What anydoc passes over in an XLSX file.

use std::sync::LazyLock;

use super::{chart, conditions, hidden_parts, margins, remark};
use crate::documents::packed::{
    Budget, archive::Archive, colours::Theme, office, pictures::Pictures, placement, shapes,
    xml::Element,
};

static HIDDEN: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
    let pattern = r#"(?-u)<(?:\w+:)?(?:row|col) [^>]*hidden="(?:1|true)"#;
    regex::bytes::Regex::new(pattern).expect("the pattern is valid")
});

/// The name and the part of each.
pub(super) fn visible_sheets(archive: &mut Archive<'_>) -> Result<Vec<(String, String)>, String> {
    let links = office::relationships(archive, "xl/workbook.xml")?;
    let visible = |sheet: &Element| {
        let is_visible = sheet.get("state").is_none_or(|state| state == "visible");
        let link = links.iter().find(|it| is_visible && sheet.get("id") == Some(&it.id))?;
        Some((sheet.get("name").unwrap_or_default().to_owned(), link.part.clone()))
    };
    let workbook = office::tree(archive, "xl/workbook.xml")?;
    Ok(workbook.find_all("sheet").into_iter().filter_map(visible).collect())
}

/// A line for each comment, text box, chart and header on the visible sheets. Notes their pictures.
pub(super) fn beside_cells(
    archive: &mut Archive<'_>,
    pictures: &mut Pictures,
    mut budget: Budget,
) -> Result<String, String> {
    let mut text = String::new();
    let links = office::relationships(archive, "xl/workbook.xml")?;
    let styles = links.iter().find(|it| it.kind == "styles");
    let styles = styles.map(|it| office::tree(archive, &it.part)).transpose()?.unwrap_or_default();
    let theme = Theme::of(archive, "xl");
    for (name, own) in &visible_sheets(archive)? {
        let mut links = office::relationships(archive, own)?;
        for drawing in
            Vec::from_iter(links.iter().filter(|it| it.kind == "drawing").map(|it| it.part.clone()))
        {
            links.extend(office::relationships(archive, &drawing)?);
        }
        let cells = office::part(archive, own)?;
        budget.spend(cells.len() as u64)?;
        text += &margins::of_xlsx(name, &cells);
        text += &conditions::of_xlsx(name, &cells, &styles, &theme);
        text += &hidden_parts(name, HIDDEN.is_match(&cells));
        for link in links.iter().filter(|it| matches!(&*it.kind, "comments" | "drawing" | "chart"))
        {
            let part = office::part(archive, &link.part)?;
            budget.spend(part.len() as u64)?;
            let tree = Element::parse(&encoding_rs::UTF_8.decode(&part).0)?;
            for comment in tree.find_all("comment") {
                let cell = comment.get("ref").unwrap_or_default();
                text += &remark(&format!("Comment on {name}!{cell}"), &comment.text());
            }
            if link.kind == "chart" {
                text += &chart(name, tree.find_all("t").into_iter().map(Element::text));
            }
            for shape in tree.find_all("txBody") {
                let lines = Vec::from_iter(shape.elements().map(Element::text));
                text += &remark(&format!("Text box on {name}"), &lines.join(" "));
            }
            pictures.has_untold_looks |=
                link.kind == "drawing" && shapes::in_office_xml(&tree, "sp");
            let images = office::relationships(archive, &link.part)?;
            pictures.expect(placement::pictures_in(&tree, &images, archive, &mut budget)?);
        }
    }
    Ok(text)
}
