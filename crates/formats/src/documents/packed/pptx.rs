//! A presentation's text, a page for each slide, with its charts, diagrams and speaker's notes.
//! anydoc does not tell where a slide ends, which a citation needs.

use super::{
    Budget, Reading,
    archive::Archive,
    damaged,
    office::{self, Relationship},
    pictures::Pictures,
    xml::Element,
};
use crate::documents::{
    Document, Format, Page,
    grid::{Grid, GridCell},
    notation,
};

pub(super) fn read(bytes: &[u8], budget: Budget) -> Result<Reading, String> {
    let mut archive = office::open(bytes, budget)?;
    let main = office::main_part(&mut archive, "ppt/presentation.xml")?;
    let links = office::relationships(&mut archive, &main)?;
    let presentation = office::tree(&mut archive, &main)?;
    let mut deck = Deck { archive, budget, pictures: Pictures::default(), tables: Vec::new() };
    let mut pages = Vec::new();
    // The parts' names do not tell the order in which slides are shown.
    for entry in presentation.child("sldIdLst").into_iter().flat_map(Element::elements) {
        let link = links.iter().find(|link| entry.has_value(&link.id));
        pages.push(deck.slide(&link.ok_or_else(|| damaged("a slide is missing"))?.part)?);
    }
    if pages.is_empty() {
        return Err("it is a presentation with no slides".into());
    }
    pages.extend(deck.pictures.into_pages());
    Ok(Reading { document: Document::paged(Format::Slides, pages), tables: deck.tables })
}

struct Deck<'a> {
    archive: Archive<'a>,
    budget: Budget,
    pictures: Pictures,
    tables: Vec<Grid>,
}

impl Deck<'_> {
    fn slide(&mut self, name: &str) -> Result<Page, String> {
        let links = office::relationships(&mut self.archive, name)?;
        let mut text = self.part_text(name, &links)?;
        for link in &links {
            let label = match link.kind.as_str() {
                "chart" => "Chart",
                "diagramData" => "Diagram",
                "notesSlide" => "Notes",
                "comments" => "Comments",
                _ => continue,
            };
            let linked = self.part_text(&link.part, &[])?;
            if !linked.trim().is_empty() {
                text += &format!("[{label}]\n{linked}");
            }
        }
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        Ok(Page::of_text(lines.flat_map(|line| [line, "\n"]).collect()))
    }

    /// A part is paid for each time, since any number of slides can name the same one.
    fn part(&mut self, name: &str) -> Result<Vec<u8>, String> {
        let bytes = office::part(&mut self.archive, name)?;
        self.budget.spend(bytes.len() as u64).map(|()| bytes)
    }

    fn part_text(&mut self, name: &str, links: &[Relationship]) -> Result<String, String> {
        let tree = Element::parse(&encoding_rs::UTF_8.decode(&self.part(name)?).0)?;
        self.text(&tree, links)
    }

    /// A line for each paragraph, table row or series of a chart.
    fn text(&mut self, element: &Element, links: &[Relationship]) -> Result<String, String> {
        let mut inside = |separator: &str| -> Result<String, String> {
            let texts = element.elements().map(|child| self.text(child, links));
            let texts: Vec<_> = texts.collect::<Result<_, _>>()?;
            Ok(Vec::from_iter(texts.into_iter().filter(|it| !it.is_empty())).join(separator))
        };
        Ok(match element.name() {
            "t" | "v" => element.text(),
            "text" => element.text() + "\n",
            "br" => "\n".into(),
            "r" => as_styled(inside("")?, element.child("rPr")),
            "p" => inside("")? + "\n",
            "strCache" | "numCache" | "lvl" => inside(" | ")? + "\n",
            "fld" if element.get("type") == Some("slidenum") => String::new(),
            "Fallback" => String::new(),
            "tbl" => self.table(element, links)?,
            "pic" => {
                let image = element.child("blipFill").and_then(|fill| fill.child("blip"));
                let link = links.iter().find(|it| image.is_some_and(|img| img.has_value(&it.id)));
                let bytes = link.map(|link| self.part(&link.part)).transpose()?;
                self.pictures.add(&bytes.unwrap_or_default(), "") + "\n"
            }
            _ => inside("")?,
        })
    }

    fn table(&mut self, table: &Element, links: &[Relationship]) -> Result<String, String> {
        let mut grid = Grid::default();
        for row in table.elements().filter(|it| it.name() == "tr") {
            let mut cells = Vec::new();
            for cell in row.elements().filter(|it| it.name() == "tc") {
                cells.push(match (cell.get("hMerge"), cell.get("vMerge")) {
                    (Some("1" | "true"), _) => GridCell::FromLeft,
                    (_, Some("1" | "true")) => GridCell::FromAbove,
                    _ => GridCell::of(&self.text(cell, links)?),
                });
            }
            grid.rows.push(cells);
        }
        let text = grid.to_text();
        self.tables.push(grid);
        Ok(text)
    }
}

fn as_styled(text: String, style: Option<&Element>) -> String {
    let property = |name| style.and_then(|style| style.get(name));
    if property("strike").is_some_and(|it| it != "noStrike") {
        notation::struck(&text)
    } else if property("baseline").is_some_and(|it| !it.starts_with(['0', '-'])) {
        notation::raised(&text)
    } else {
        text
    }
}
