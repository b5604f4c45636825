//! A presentation's text, a page for each slide, with its charts, diagrams and speaker's notes.
//! anydoc does not tell where a slide ends, which a citation needs.

use std::collections::HashMap;

use super::{
    Budget, Reading,
    archive::Archive,
    chart,
    colours::Theme,
    damaged,
    office::{self, Relationship},
    pictures::{Picture, Pictures},
    placement, slide_looks,
    slide_order::{self, Placed},
    symbols,
    xml::Element,
};
use crate::documents::{
    Document, Flaw, Format, Page,
    grid::{Grid, GridCell},
    notation,
};

/// In EMU, of which an inch has 914,400. Shapes whose tops are closer stand in one row.
const SAME_ROW: i64 = 140_000;

pub(super) fn read(bytes: &[u8], budget: Budget) -> Result<Reading, String> {
    let mut archive = office::open(bytes, budget)?;
    let main = office::main_part(&mut archive, "ppt/presentation.xml")?;
    let links = office::relationships(&mut archive, &main)?;
    let presentation = office::tree(&mut archive, &main)?;
    let size = presentation.child("sldSz").and_then(|size| pair(size, ["cx", "cy"]));
    let theme = Theme::of(&mut archive, "ppt");
    let (pictures, tables) = Default::default();
    let mut deck = Deck {
        archive,
        budget,
        theme,
        size: size.unwrap_or([i64::MAX; 2]),
        slide: 0,
        pictures,
        tables,
    };
    let mut pages = Vec::new();
    // The parts' names do not tell the order in which slides are shown.
    for entry in presentation.child("sldIdLst").into_iter().flat_map(Element::elements) {
        let link = links.iter().find(|link| entry.has_value(&link.id));
        pages.push(deck.next_slide(&link.ok_or_else(|| damaged("a slide is missing"))?.part)?);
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
    theme: Theme,
    /// A slide's width and height.
    size: [i64; 2],
    /// The number of the one that is being read.
    slide: usize,
    pictures: Pictures,
    tables: Vec<Grid>,
}

impl Deck<'_> {
    fn next_slide(&mut self, name: &str) -> Result<Page, String> {
        self.slide += 1;
        let links = office::relationships(&mut self.archive, name)?;
        let mut slide = self.tree(name)?;
        let templates = self.templates(&links)?;
        slide_looks::hide_camouflaged(&mut slide, &templates, &self.theme);
        let mut text = match slide.get("show") {
            Some("0" | "false") => notation::HIDDEN_SLIDE.to_owned(),
            _ => String::new(),
        };
        for background in slide.find_all("bg") {
            text += &self.text(background, &links)?;
        }
        for shapes in slide.find_all("spTree") {
            text += &self.shapes(shapes, &templates, &links)?;
        }
        text += &connectors(&slide);
        text += &slide_looks::remarks(&slide, &self.theme);
        // A template's placeholders only prompt for text. Its other shapes are on the slide.
        let shows_next = |it: &&Element| !matches!(it.get("showMasterSp"), Some("0" | "false"));
        for (_, template) in
            [&slide].into_iter().chain(&templates).take_while(shows_next).zip(&templates)
        {
            for shape in template.find_all("sp").into_iter().filter(|it| placeholder(it).is_none())
            {
                text += &self.text(shape, &[])?;
            }
        }
        for link in &links {
            let label = match link.kind.as_str() {
                "chart" => "Chart",
                "diagramData" => "Diagram",
                "notesSlide" => "Notes",
                "comments" => "Comments",
                _ => continue,
            };
            let mut part = self.tree(&link.part)?;
            chart::show_values(&mut part);
            let linked = self.text(&part, &[])?;
            if !linked.trim().is_empty() {
                text += &format!("[{label}]\n{linked}");
            }
        }
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        let page = Page::of_sound_text(lines.flat_map(|line| [line, "\n"]).collect());
        let has_chart = slide_looks::has_loose_chart(&slide, &self.theme);
        Ok(Page { flaw: has_chart.then_some(Flaw::Looks), ..page })
    }

    /// A slide's layout, and that layout's master.
    fn templates(&mut self, links: &[Relationship]) -> Result<Vec<Element>, String> {
        let Some(layout) = links.iter().find(|it| it.kind == "slideLayout") else {
            return Ok(Vec::new());
        };
        let links = office::relationships(&mut self.archive, &layout.part)?;
        let master = links.iter().find(|it| it.kind == "slideMaster");
        [layout].into_iter().chain(master).map(|link| self.tree(&link.part)).collect()
    }

    /// A part is paid for each time, since any number of slides can name the same one.
    fn tree(&mut self, name: &str) -> Result<Element, String> {
        let bytes = office::part(&mut self.archive, name)?;
        self.budget.spend(bytes.len() as u64)?;
        Element::parse(&encoding_rs::UTF_8.decode(&bytes).0)
    }

    fn shapes(
        &mut self,
        group: &Element,
        templates: &[Element],
        links: &[Relationship],
    ) -> Result<String, String> {
        let mut placed: Vec<Placed> = Vec::new();
        for shape in group.elements() {
            let inherited =
                || templates.iter().find_map(|template| place_in(template, placeholder(shape)?));
            let place = place(shape).or_else(inherited);
            // A group has coordinates of its own.
            let is_off = group.name() == "spTree"
                && place.is_some_and(|it| slide_looks::is_off_slide(it, self.size));
            let text = if is_off { String::new() } else { self.text(shape, links)? };
            let last = placed.last().map(|it| it.corner).unwrap_or_default();
            let [corner, size] = place.unwrap_or([last, [0; 2]]);
            placed.extend((!text.trim().is_empty()).then_some(Placed { corner, size, text }));
        }
        let same_row = if group.name() == "spTree" { SAME_ROW } else { 1 };
        Ok(slide_order::text(placed, same_row))
    }

    /// A line for each paragraph, table row or series of a chart.
    fn text(&mut self, element: &Element, links: &[Relationship]) -> Result<String, String> {
        let identity = element.elements().next().and_then(|it| it.child("cNvPr"));
        if matches!(identity.and_then(|it| it.get("hidden")), Some("1" | "true")) {
            return Ok(String::new());
        }
        let mut inside = || {
            element.elements().map(|child| self.text(child, links)).collect::<Result<Vec<_>, _>>()
        };
        Ok(match element.name() {
            "t" | "v" => element.text(),
            "text" => element.text() + "\n",
            "br" => "\n".into(),
            "r" => as_styled(inside()?.concat(), element.child("rPr")),
            "p" => notation::with_subscripts(inside()?.concat()) + "\n",
            "txBody" => numbered(element, inside()?),
            "strCache" | "numCache" | "lvl" => {
                notation::table_row(inside()?.iter().map(String::as_str))
            }
            "fld" if element.get("type") == Some("slidenum") => String::new(),
            // Of an embedded object or a formula, only the fallback has something that we can read.
            "AlternateContent" => {
                let mut text = String::new();
                for alternative in element.elements() {
                    if text.trim().is_empty() {
                        text = self.text(alternative, links)?;
                    }
                }
                text
            }
            "grpSp" => self.shapes(element, &[], links)?,
            "tbl" => self.table(element, links)?,
            "pic" | "bg" | "spPr" => self.picture_marks(element, links)?,
            _ => inside()?.concat(),
        })
    }

    fn picture_marks(
        &mut self,
        element: &Element,
        links: &[Relationship],
    ) -> Result<String, String> {
        let mut marks = String::new();
        for picture in placement::pictures_in(element, links, &mut self.archive, &mut self.budget)?
        {
            marks.extend([&self.pictures.add(&picture.file, ""), "\n"]);
            self.pictures.expect([Picture { slide: Some(self.slide), ..picture }]);
        }
        Ok(marks)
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

/// A line for each connector, since a diagram's meaning is in which boxes it joins.
fn connectors(slide: &Element) -> String {
    fn id(shape: &Element) -> Option<&str> {
        shape.elements().next()?.child("cNvPr")?.get("id")
    }
    let shapes: HashMap<_, _> = slide.find_all("sp").into_iter().map(|it| (id(it), it)).collect();
    let line = |connector: &Element| {
        let label = |end| {
            let lines =
                shapes.get(&Some(connector.find_all(end).first()?.get("id")?))?.find_all("p");
            Some(Vec::from_iter(lines.into_iter().map(Element::text)).join(" "))
        };
        let has_arrow = |end| {
            connector.find_all(end).iter().any(|it| it.get("type").is_some_and(|it| it != "none"))
        };
        let link = match (has_arrow("headEnd"), has_arrow("tailEnd")) {
            (false, false) => "—",
            (false, true) => "→",
            (true, false) => "←",
            (true, true) => "↔",
        };
        Some(notation::connector(&label("stCxn")?, link, &label("endCxn")?))
    };
    slide.find_all("cxnSp").into_iter().filter_map(line).collect()
}

fn as_styled(text: String, style: Option<&Element>) -> String {
    let font = |kind| style.and_then(|it| it.child(kind)?.get("typeface")).unwrap_or_default();
    let shown = |it: char| symbols::in_font(font(if it > '\u{ff}' { "sym" } else { "latin" }), it);
    let text = String::from_iter(text.chars().map(shown));
    let property = |name| style.and_then(|style| style.get(name));
    if property("strike").is_some_and(|it| it != "noStrike") {
        notation::struck(&text)
    } else if property("baseline").is_some_and(|it| !it.starts_with(['0', '-'])) {
        notation::raised(&text)
    } else if property("baseline").is_some_and(|it| it.starts_with('-')) {
        notation::lowered(&text)
    } else {
        text
    }
}

/// The `texts` of a box's paragraphs, each with the number that the viewer gives it.
fn numbered(body: &Element, texts: Vec<String>) -> String {
    // For each level down to the last paragraph's, how many items it has had.
    let mut counts: Vec<u32> = Vec::new();
    let mut all = String::new();
    for (paragraph, text) in body.elements().zip(texts).filter(|(_, text)| !text.trim().is_empty())
    {
        let layout = paragraph.child("pPr");
        let level =
            usize::from(layout.and_then(|it| it.get("lvl")?.parse::<u8>().ok()).unwrap_or(0));
        counts.resize(level + 1, 0);
        if let Some(list) = layout.and_then(|it| it.child("buAutoNum")) {
            let start = list.get("startAt").and_then(|it| it.parse::<u16>().ok()).unwrap_or(1);
            let style = list.get("type").unwrap_or_default();
            let firsts = [("alphaLc", "a"), ("alphaUc", "A"), ("romanLc", "i"), ("romanUc", "I")];
            let first =
                firsts.iter().find(|(name, _)| style.starts_with(name)).map_or("1", |it| it.1);
            let open = if style.ends_with("ParenBoth") { "(" } else { "" };
            let close = if style.contains("Paren") { ")" } else { "." };
            all += &format!(
                "{open}{}{close} ",
                notation::numeral(u32::from(start) + counts[level], first)
            );
            counts[level] += 1;
        } else {
            counts[level] = 0;
        }
        all += &text;
    }
    all
}

fn placeholder(shape: &Element) -> Option<&Element> {
    shape.elements().next()?.child("nvPr")?.child("ph")
}

/// A shape's top left corner, and its size.
pub(super) fn place(shape: &Element) -> Option<[[i64; 2]; 2]> {
    let frame = shape.child("xfrm").or_else(|| shape.elements().find_map(|it| it.child("xfrm")))?;
    Some([pair(frame.child("off")?, ["x", "y"])?, pair(frame.child("ext")?, ["cx", "cy"])?])
}

/// Where a layout or a master puts a placeholder.
fn place_in(template: &Element, wanted: &Element) -> Option<[[i64; 2]; 2]> {
    // A layout may have several of one type, and a master numbers its own otherwise.
    let likeness = |shape: &Element| {
        let own = placeholder(shape)?;
        let is_same = |key| own.get(key).is_some() && own.get(key) == wanted.get(key);
        Some([is_same("type"), is_same("idx")]).filter(|it| it.contains(&true))
    };
    let places = template.find_all("sp").into_iter().filter_map(|it| likeness(it).zip(place(it)));
    places.rev().max_by_key(|(likeness, _)| *likeness).map(|(_, place)| place)
}

fn pair(element: &Element, names: [&str; 2]) -> Option<[i64; 2]> {
    let [first, second] = names.map(|name| element.get(name)?.parse().ok());
    Some([first?, second?])
}
