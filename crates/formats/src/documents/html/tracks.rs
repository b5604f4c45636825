//! The columns of a CSS grid.

const MOST_COLUMNS: usize = 50;

/// How many columns a `grid-template-columns` makes, unless that goes by the window's width.
pub(super) fn count(template: &str) -> Option<usize> {
    let mut total = 0_usize;
    for track in parts(template) {
        total = total.saturating_add(match track.strip_prefix("repeat(") {
            Some(inside) => {
                let (times, tracks) = inside.strip_suffix(')')?.split_once(',')?;
                times.trim().parse::<usize>().ok()?.saturating_mul(parts(tracks).count())
            }
            None => 1,
        });
    }
    (2..=MOST_COLUMNS).contains(&total).then_some(total)
}

/// The sizes in a list, without the names of the lines between them.
fn parts(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let is_break = move |it: char| {
        depth += i32::from(matches!(it, '(' | '[')) - i32::from(matches!(it, ')' | ']'));
        depth == 0 && it.is_whitespace()
    };
    list.split(is_break).filter(|it| !it.is_empty() && !it.starts_with('['))
}

/// Where an item stands in its row.
#[derive(Clone, Copy)]
pub(super) struct Place {
    /// The line that it starts at, from 1 on, unless it follows the last item.
    start: Option<usize>,
    end: End,
}

#[derive(Clone, Copy)]
enum End {
    After(usize),
    At(usize),
    Last,
}

impl Place {
    /// Of a `grid-column`, unless that names its lines.
    pub fn of(value: &str) -> Option<Self> {
        let (first, second) = value.split_once('/').unwrap_or((value, "auto"));
        let span =
            |it: &str| Some(End::After(it.trim().strip_prefix("span")?.trim().parse().ok()?));
        let start = match first.trim() {
            first if first == "auto" || span(first).is_some() => None,
            line => Some(line.parse().ok()?),
        };
        let end = match second.trim() {
            "-1" => End::Last,
            second if second == "auto" || span(first).is_some() => {
                span(first).unwrap_or(End::After(1))
            }
            second => span(second).or_else(|| second.parse().ok().map(End::At))?,
        };
        Some(Self { start, end })
    }

    /// Its columns among `count`, if the first free one is `free`. An earlier one is in a new row.
    pub fn columns(self, free: usize, count: usize) -> std::ops::Range<usize> {
        let start = self.start.map(|line| line.clamp(1, count) - 1);
        let width = match self.end {
            End::After(width) => width,
            End::At(line) => line.saturating_sub(1 + start.unwrap_or(free)),
            End::Last => count.saturating_sub(start.unwrap_or(free)),
        };
        let width = width.clamp(1, count);
        let start = start.unwrap_or(if free + width > count { 0 } else { free });
        start..count.min(start + width)
    }
}
