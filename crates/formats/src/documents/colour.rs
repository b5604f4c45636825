//! What a document says by colour alone: a table's filled cells, and highlighted words.

use std::collections::{BTreeMap, HashMap};

use taskloom_protocol::text::excerpt;

const LONGEST_LABEL: usize = 60;
pub(super) const NAMES: [&str; 10] =
    ["red", "orange", "yellow", "green", "blue", "purple", "pink", "cyan", "grey", "black"];
/// The marks of coloured letters. Blue has none, as it is the colour of headings and links.
const LETTERS: [(&str, &str); 5] = [
    ("red", "by red letters"),
    ("orange", "by orange letters"),
    ("yellow", "by yellow letters"),
    ("green", "by green letters"),
    ("purple", "by purple letters"),
];
/// Between the strongest channel and the weakest. The tint of a table's stripes has less.
const LEAST_CHROMA: f32 = 30.0;

/// A colour's name, or another mark that sets words apart.
pub(super) type Hue = Option<&'static str>;

/// The name of a colour such as `#C00000`, `rgb(0, 128, 0)` or `darkRed`, unless it is near white.
pub(super) fn hue(colour: &str) -> Hue {
    let colour = colour
        .to_ascii_lowercase()
        .replace("magenta", "purple")
        .replace("lime", "green")
        .replace("gray", "grey");
    match channels(&colour) {
        Some(channels) => hue_of(channels.map(|it| it as u8)),
        None => NAMES.into_iter().find(|name| colour.ends_with(name)),
    }
}

/// Such a ground says something only in an empty cell, as in a schedule.
pub(super) fn is_neutral(hue: &str) -> bool {
    matches!(hue, "grey" | "black")
}

/// What sets apart the words that have this ground and these letters.
pub(super) fn mark(ground: Hue, letters: Hue) -> Hue {
    let letters = LETTERS.into_iter().find(|(hue, _)| letters == Some(hue)).map(|(_, mark)| mark);
    ground.filter(|it| !is_neutral(it)).or(letters).or(ground)
}

pub(super) fn is_of_letters(mark: &str) -> bool {
    LETTERS.iter().any(|(_, it)| *it == mark)
}

/// Whether the colour of some `signs` is decoration. A red or a green `●` is a traffic light.
pub(super) fn adorns(mark: &str, signs: &str) -> bool {
    is_of_letters(mark) && (signs.is_ascii() || !mark.contains("red") && !mark.contains("green"))
}

/// What a line calls the words that have a mark. A PDF's annotations have names of their own.
pub(super) fn label(mark: &str) -> String {
    if mark.starts_with(char::is_uppercase) { mark.into() } else { format!("Highlighted {mark}") }
}

/// The name of the colour that has this much red, green and blue, unless it is near white.
pub(super) fn hue_of(channels: [u8; 3]) -> Hue {
    let [red, green, blue] = channels.map(f32::from);
    let degrees = (3_f32.sqrt() * (green - blue)).atan2(2.0 * red - green - blue).to_degrees();
    let name = match degrees as i32 {
        -25..15 => "red",
        15..43 => "orange",
        43..70 => "yellow",
        70..170 => "green",
        -100..-25 => "purple",
        _ => "blue",
    };
    match red.max(green).max(blue) {
        strongest if strongest - red.min(green).min(blue) >= LEAST_CHROMA => Some(name),
        ..64.0 => Some("black"),
        ..220.0 => Some("grey"),
        _ => None,
    }
}

fn channels(colour: &str) -> Option<[f32; 3]> {
    if let Some((_, numbers)) = colour.strip_prefix("rgb").and_then(|it| it.split_once('(')) {
        let mut numbers = numbers.split([',', ' ', ')']).filter_map(|it| it.parse().ok());
        return Some([numbers.next()?, numbers.next()?, numbers.next()?]);
    }
    let digits = colour.trim_start_matches('#').chars().map(|it| Some(it.to_digit(16)? as f32));
    match digits.collect::<Option<Vec<_>>>()?[..] {
        [red, green, blue] => Some([red, green, blue].map(|it| it * 17.0)),
        // A workbook puts the opacity first.
        [.., a, b, c, d, e, f] => Some([a * 16.0 + b, c * 16.0 + d, e * 16.0 + f]),
        _ => None,
    }
}

pub(super) struct Cell {
    column: usize,
    text: String,
    fill: Hue,
}

impl Cell {
    pub fn new(column: usize, text: &str, fill: Hue) -> Self {
        let text = super::notation::with_subscripts(text.to_owned());
        let words = Vec::from_iter(text.split_whitespace().take(LONGEST_LABEL)).join(" ");
        let fill =
            fill.filter(|it| if words.is_empty() { !is_of_letters(it) } else { !is_neutral(it) });
        Self { column, text: excerpt(&words, LONGEST_LABEL).to_string(), fill }
    }
}

/// A line for each colour that sets some of a table's cells apart, which names each by its row's
/// first words and its column's heading. The colour of a heading or a whole column is decoration.
pub(super) fn filled_cells(rows: &[Vec<Cell>]) -> String {
    let has_text = |cell: &&Cell| !cell.text.is_empty();
    let mut rows = rows.iter().skip_while(|row| row.iter().filter(has_text).count() < 2);
    let headings: HashMap<_, _> =
        rows.next().into_iter().flatten().map(|it| (it.column, &it.text)).collect();
    let body = Vec::from_iter(rows.filter_map(|row| Some((&row.iter().find(has_text)?.text, row))));
    let mut counts = HashMap::<_, usize>::new();
    for cell in body.iter().flat_map(|(_, row)| *row) {
        *counts.entry((cell.column, cell.fill)).or_default() += 1;
    }
    let mut places = BTreeMap::<_, Vec<String>>::new();
    for (label, row) in &body {
        let is_one_colour = row.len() > 1 && row.iter().all(|it| it.fill == row[0].fill);
        for cell in &row[..if is_one_colour { 1 } else { row.len() }] {
            let is_apart = cell.text.is_empty() && !cell.fill.is_some_and(is_neutral)
                || counts[&(cell.column, cell.fill)] < body.len();
            let Some(fill) = cell.fill.filter(|_| is_apart) else { continue };
            places.entry(fill).or_default().push(match headings.get(&cell.column) {
                _ if is_one_colour => format!("the row of {label}"),
                Some(heading) if !heading.is_empty() => format!("{label} under {heading}"),
                _ => format!("{label} in column {}", cell.column + 1),
            });
        }
    }
    let line = |(fill, all): (&str, Vec<String>)| match is_of_letters(fill) {
        true => format!("[{}: {}]\n", label(fill), all.join("; ")),
        false => format!("[Filled {fill}: {}]\n", all.join("; ")),
    };
    places.into_iter().map(line).collect()
}
