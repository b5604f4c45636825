//! A PowerPoint 97-2003 file, a page for each slide. anydoc gives its texts in one run, with neither
//! slides nor tables, and joins a superscript to its number.

mod looks;
pub(super) mod record;
mod text;

use std::collections::HashMap;

use self::{looks::Looks, record::Record, text::Setting};
use super::{
    Budget, Reading,
    binary::{self, number},
    damaged,
    pictures::{Picture, Pictures},
    placement::EMU_PER_POINT,
    slide_looks::{Patch, is_off_slide, make_a_chart},
};
use crate::documents::{
    Document, Flaw, Format, Page, colour,
    grid::{Grid, GridCell},
    highlights::Highlights,
    notation,
};

const DOCUMENT_SETTINGS: usize = 0x03e9;
const NOTES_OF: usize = 0x03f1;
const SLIDE_ENTRY: usize = 0x03f3;
const SHOW_SETTINGS: usize = 0x03f9;
const DRAWING: usize = 0x040c;
const EMBEDDED_OBJECT: usize = 0x0bc1;
const SLIDE_LIST: usize = 0x0ff0;
const GROUP: usize = 0xf003;
const SHAPE: usize = 0xf004;
const CONNECTORS: usize = 0xf005;
const SHAPE_ID: usize = 0xf00a;
const PROPERTIES: usize = 0xf00b;
const TEXT_BOX: usize = 0xf00d;
const PLACE_IN_GROUP: usize = 0xf00f;
const PLACE_ON_SLIDE: usize = 0xf010;
const SHAPE_DATA: usize = 0xf011;
const MORE_PROPERTIES: usize = 0xf122;
/// From the document to the list of its pictures.
const PATH_TO_PICTURES: [usize; 3] = [0x040b, 0xf000, 0xf001];
const PICTURE_PROPERTY: usize = 0x104;
const TABLE_PROPERTY: usize = 0x39f;

const ENCRYPTED: usize = 0xf3d1_c4df;
const DEEPEST_GROUP: usize = 64;

pub(super) fn read(bytes: &[u8], budget: Budget) -> Result<Reading, String> {
    let mut file = binary::open(bytes)?;
    let stream = binary::read(&mut file, "PowerPoint Document")?;
    let user = binary::read(&mut file, "Current User")?;
    if number::<4>(&user, 12) == Some(ENCRYPTED) {
        return Err("it is protected by a password".into());
    }
    let (document, objects) =
        directory(&stream, &user).ok_or_else(|| damaged("it has no index"))?;
    let listed = PATH_TO_PICTURES.into_iter().try_fold(document, Record::child);
    let side = |axis| document.child(DOCUMENT_SETTINGS)?.field(axis);
    let mut deck = Deck {
        size: [0, 1].map(|axis| side(axis).map_or(i64::MAX, |it| it as i64 * looks::EMU_PER_UNIT)),
        picture_stream: &binary::read(&mut file, "Pictures").unwrap_or_default(),
        picture_list: listed.into_iter().flat_map(Record::children).collect(),
        budget,
        slide: 0,
        labels: HashMap::new(),
        lacks_an_object: false,
        looks: Looks::default(),
        remarks: String::new(),
        highlights: Highlights::default(),
        patches: Vec::new(),
        pictures: Pictures::default(),
        tables: Vec::new(),
    };
    let object = |entry: Record<'_>| objects.get(&entry.field(0)?).copied();
    let notes = entries(document, 2).into_iter().filter_map(|entry| {
        let notes = object(entry[0])?;
        Some((notes.child(NOTES_OF)?.field(0), notes))
    });
    let notes: HashMap<_, _> = notes.collect();
    let masters = entries(document, 1).into_iter();
    let masters: HashMap<_, _> =
        masters.filter_map(|it| it[0].field(3).zip(object(it[0]))).collect();
    let mut pages = Vec::new();
    for entry in entries(document, 0) {
        let slide = object(entry[0]).ok_or_else(|| damaged("a slide is missing"))?;
        deck.looks = Looks::of(slide, |id| masters.get(&id).copied());
        pages.push(deck.next_slide(slide, &entry, notes.get(&entry[0].field(3)).copied())?);
    }
    if pages.is_empty() {
        return Err("it is a presentation with no slides".into());
    }
    pages.extend(deck.pictures.into_pages());
    Ok(Reading { document: Document::paged(Format::Slides, pages), tables: deck.tables })
}

/// The document, and all objects by their ids. Each save adds a list of those that it changed.
fn directory<'a>(
    stream: &'a [u8],
    user: &[u8],
) -> Option<(Record<'a>, HashMap<usize, Record<'a>>)> {
    let mut objects = HashMap::new();
    let mut position = number::<4>(user, 16)?;
    let document = Record::at(stream, position)?.field(4)?;
    let mut fields_left = stream.len() / 4;
    loop {
        let save = Record::at(stream, position)?;
        let list = Record::at(stream, save.field(3)?)?;
        fields_left = fields_left.checked_sub(list.body.len() / 4)?;
        let mut fields = (0..).map_while(|index| list.field(index));
        while let Some(run) = fields.next() {
            for (id, start) in (run & 0xf_ffff..).zip(fields.by_ref().take(run >> 20)) {
                if let Some(object) = Record::at(stream, start) {
                    objects.entry(id).or_insert(object);
                }
            }
        }
        match save.field(2)? {
            earlier if (1..position).contains(&earlier) => position = earlier,
            _ => return Some((*objects.get(&document)?, objects)),
        }
    }
}

/// For each slide or page of notes in a list, its entry and then the texts of its placeholders.
fn entries(document: Record<'_>, list: usize) -> Vec<Vec<Record<'_>>> {
    let lists = document.children().filter(|it| it.kind == SLIDE_LIST && it.instance == list);
    let records = Vec::from_iter(lists.flat_map(Record::children));
    records.chunk_by(|_, next| next.kind != SLIDE_ENTRY).map(<[_]>::to_vec).collect()
}

struct Deck<'a> {
    picture_stream: &'a [u8],
    picture_list: Vec<Record<'a>>,
    budget: Budget,
    /// A slide's width and height, in EMU.
    size: [i64; 2],
    /// The number of the one that is being read.
    slide: usize,
    /// The text of each of its shapes, by id.
    labels: HashMap<usize, String>,
    lacks_an_object: bool,
    looks: Looks,
    /// The lines for its filled cells.
    remarks: String,
    highlights: Highlights,
    patches: Vec<Patch>,
    pictures: Pictures,
    tables: Vec<Grid>,
}

impl Deck<'_> {
    fn next_slide(
        &mut self,
        slide: Record<'_>,
        placeholders: &[Record<'_>],
        notes: Option<Record<'_>>,
    ) -> Result<Page, String> {
        self.slide += 1;
        let flags = slide.child(SHOW_SETTINGS).and_then(|it| number::<2>(it.body, 10));
        let is_hidden = flags.is_some_and(|flags| flags & 4 != 0);
        let mut text = String::from_iter(is_hidden.then_some(notation::HIDDEN_SLIDE));
        text += &self.lines(placeholders, false);
        text += &self.drawing(slide)?;
        text += &self.take_remarks();
        let has_chart = make_a_chart(&self.patches);
        self.looks = Looks::default();
        // A page of notes has a size of its own.
        let size = std::mem::replace(&mut self.size, [i64::MAX; 2]);
        let notes = notes.map(|notes| self.drawing(notes)).transpose()?.unwrap_or_default();
        self.size = size;
        if !notes.is_empty() {
            text += &format!("[Notes]\n{notes}");
        }
        text += &self.take_remarks();
        self.patches.clear();
        Ok(match std::mem::take(&mut self.lacks_an_object) {
            true => Page::flawed(text, Flaw::Lacking),
            false if has_chart => Page::flawed(text, Flaw::Looks),
            false => Page::of_sound_text(text),
        })
    }

    fn take_remarks(&mut self) -> String {
        std::mem::take(&mut self.remarks) + &std::mem::take(&mut self.highlights).lines()
    }

    fn drawing(&mut self, page: Record<'_>) -> Result<String, String> {
        // Any number of entries can name the same page.
        self.budget.spend(page.body.len() as u64)?;
        self.labels.clear();
        let Some(drawing) = looks::drawing(page) else {
            return Ok(String::new());
        };
        let mut text = drawing.child(GROUP).map_or(Ok(String::new()), |it| self.shape(it, 0))?;
        for line in drawing.child(CONNECTORS).into_iter().flat_map(Record::children) {
            let [from, to] = [1, 2].map(|end| self.labels.get(&line.field(end)?));
            if let (Some(from), Some(to)) = (from, to) {
                text += &notation::connector(from, "—", to);
            }
        }
        Ok(text)
    }

    fn shape(&mut self, shape: Record<'_>, depth: usize) -> Result<String, String> {
        let is_table = |it: Record<'_>| it.child(MORE_PROPERTIES)?.property(TABLE_PROPERTY);
        match shape.kind {
            _ if depth > DEEPEST_GROUP => Err(damaged("its shapes are nested too deeply")),
            GROUP if shape.child(SHAPE).and_then(is_table).is_some() => self.table(shape),
            GROUP => shape.children().map(|child| self.shape(child, depth + 1)).collect(),
            SHAPE if looks::place(shape).is_some_and(|it| is_off_slide(it, self.size)) => {
                Ok(String::new())
            }
            SHAPE => {
                let text = self.text_of(shape, depth == 1 && self.looks.is_on_white(shape));
                if text.is_empty() && looks::is_filled(shape) && !looks::has_picture(shape) {
                    let hue = self.looks.fill(shape).and_then(colour::hue_of);
                    self.patches.extend(looks::place(shape).map(|place| Patch { place, hue }));
                }
                self.labels.extend(
                    shape.child(SHAPE_ID).and_then(|it| it.field(0)).zip(Some(text.clone())),
                );
                let numbering =
                    shape.child(SHAPE_DATA).filter(|_| !text.is_empty()).and_then(text::numbering);
                Ok(text + &numbering.unwrap_or_default() + &self.picture(shape)?)
            }
            _ => Ok(String::new()),
        }
    }

    fn picture(&mut self, shape: Record<'_>) -> Result<String, String> {
        let file = || {
            let index = shape.child(PROPERTIES)?.property(PICTURE_PROPERTY)?.checked_sub(1)?;
            let start = self.picture_list.get(index)?.field(7)?;
            let stream = self.picture_stream;
            binary::picture_at(stream, start).or(Record::at(stream, start).map(|it| it.body))
        };
        let Some(file) = file() else {
            self.lacks_an_object |=
                shape.child(SHAPE_DATA).and_then(|it| it.child(EMBEDDED_OBJECT)).is_some();
            return Ok(String::new());
        };
        self.budget.spend(file.len() as u64)?;
        let area = looks::place(shape)
            .map(|[_, [width, height]]| (width * height) as f64 / EMU_PER_POINT.powi(2));
        self.pictures.expect([Picture { area, slide: Some(self.slide), ..Picture::of(file) }]);
        Ok(self.pictures.add(file, "") + "\n")
    }

    /// Its cells are shapes, whose places tell their rows and columns. Its rules have no area.
    fn table(&mut self, group: Record<'_>) -> Result<String, String> {
        let cell = |shape: Record<'_>| {
            let place = shape.child(PLACE_IN_GROUP)?;
            let [left, top, right, bottom] = [0, 1, 2, 3].map(|it| Some(place.field(it)? as i32));
            let place = (left < right && top < bottom).then_some([left?..right?, top?..bottom?])?;
            let fill = self.looks.fill(shape).and_then(colour::hue_of);
            Some((place, (self.text_of(shape, false), fill)))
        };
        let cells = Vec::from_iter(group.children().skip(1).filter_map(cell));
        let edges = [0, 1].map(|axis| {
            let mut starts = Vec::from_iter(cells.iter().map(|(place, _)| place[axis].start));
            starts.sort_unstable();
            starts.dedup();
            starts
        });
        let mut grid = Grid::default();
        self.budget.spend((edges[0].len() * edges[1].len() * size_of::<GridCell>()) as u64)?;
        grid.rows = vec![vec![GridCell::of(""); edges[0].len()]; edges[1].len()];
        let mut filled = Vec::from_iter(edges[1].iter().map(|_| Vec::new()));
        for (place, (text, fill)) in cells {
            let [columns, rows] = [0, 1].map(|axis| {
                let before = |x: i32| edges[axis].partition_point(|&edge| edge < x);
                let first = before(place[axis].start);
                // Edges are rounded, so a cell may reach a little into the next.
                first..before(place[axis].end.saturating_sub(4)).max(first + 1)
            });
            self.budget.spend((rows.len() * columns.len()) as u64)?;
            for row in &mut grid.rows[rows.clone()] {
                row[columns.clone()].fill(GridCell::FromLeft);
                row[columns.start] = GridCell::FromAbove;
            }
            grid.rows[rows.start][columns.start] = GridCell::of(&text);
            filled[rows.start].push(colour::Cell::new(columns.start, &text, fill));
        }
        self.remarks += &colour::filled_cells(&filled);
        let text = grid.to_text();
        self.tables.push(grid);
        Ok(text)
    }

    fn text_of(&mut self, shape: Record<'_>, is_on_white: bool) -> String {
        let records = shape.child(TEXT_BOX).into_iter().flat_map(Record::children);
        self.lines(&Vec::from_iter(records), is_on_white)
    }

    fn lines(&mut self, records: &[Record<'_>], is_on_white: bool) -> String {
        let Self { looks, highlights, .. } = self;
        text::lines(records, &mut Setting { looks, is_on_white, highlights })
    }
}
