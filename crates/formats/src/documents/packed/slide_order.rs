//! The order in which a slide's shapes are read. The file has them as they were drawn.

use crate::documents::notation;

/// Each is compared with those below it.
const MOST_COLUMNS: usize = 50;

pub(super) struct Placed {
    /// The top left one.
    pub corner: [i64; 2],
    pub size: [i64; 2],
    pub text: String,
}

impl Placed {
    fn end(&self, axis: usize) -> i64 {
        self.corner[axis].saturating_add(self.size[axis])
    }

    fn is_one_line(&self) -> bool {
        self.text.trim().lines().count() == 1
    }

    /// Which of `heads` it stands under, if it is just one.
    fn column(&self, heads: &[Self]) -> Option<usize> {
        let is_over = |head: &Self| {
            let shared =
                head.end(0).min(self.end(0)).saturating_sub(head.corner[0].max(self.corner[0]));
            shared > head.size[0].min(self.size[0]) / 4
        };
        let mut over = (0..heads.len()).filter(|&it| is_over(&heads[it]));
        over.next().filter(|_| over.next().is_none())
    }
}

/// Row by row, but lists stay with the headings over them. Tops closer than `same_row` are level.
pub(super) fn text(mut shapes: Vec<Placed>, same_row: i64) -> String {
    shapes.sort_by_key(|it| it.corner[1]);
    let is_level = |a: &Placed, b: &Placed| b.corner[1].saturating_sub(a.corner[1]) < same_row;
    let mut rows = shapes
        .chunk_by_mut(is_level)
        .map(|row| {
            row.sort_by_key(|it| it.corner[0]);
            &*row
        })
        .peekable();
    let mut text = String::new();
    while let Some(heads) = rows.next() {
        let mut grid = vec![Vec::from_iter(heads.iter().map(Some))];
        let mut above = heads;
        while let Some(cells) = rows.peek().copied().and_then(|row| in_columns(row, above, heads)) {
            grid.push(cells);
            above = rows.next().unwrap_or(above);
        }
        if heads.len() > 1 && grid.iter().flatten().flatten().all(|it| it.is_one_line()) {
            for row in &grid {
                text += &notation::table_row(row.iter().map(|it| it.map_or("", |it| &it.text)));
            }
        } else {
            let columns =
                (0..heads.len()).flat_map(|it| grid.iter().filter_map(move |row| row[it]));
            text.extend(columns.map(|it| it.text.as_str()));
        }
    }
    text
}

/// The shape under each of `heads`, if `row` follows close on the one `above` and keeps to them.
fn in_columns<'a>(
    row: &'a [Placed],
    above: &[Placed],
    heads: &[Placed],
) -> Option<Vec<Option<&'a Placed>>> {
    let reach =
        above.iter().map(|it| it.end(1).saturating_add(it.size[1].min(it.size[0] / 4))).max()?;
    if !(2..=MOST_COLUMNS).contains(&heads.len()) || row.first()?.corner[1] > reach {
        return None;
    }
    let mut cells = vec![None; heads.len()];
    for shape in row {
        if cells[shape.column(heads)?].replace(shape).is_some() {
            return None;
        }
    }
    Some(cells)
}
