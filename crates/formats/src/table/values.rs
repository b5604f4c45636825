//! A column's values, in about as much memory as their text.

use super::CellRef;

/// One value for each row of a table.
pub struct Values(Storage);

enum Storage {
    /// NaN is no value.
    Numbers(Vec<f64>),
    Packed(Packed),
}

/// Values of any type, one after another.
#[derive(Default)]
pub(super) struct Packed {
    text: String,
    ends: Vec<u32>,
}

impl Packed {
    /// What a column may hold, so that `ends` can be small.
    pub const MAX_BYTES: usize = 2_000_000_000;

    pub fn push(&mut self, cell: CellRef<'_>) {
        cell.pack(&mut self.text);
        self.ends.push(self.text.len() as u32);
    }

    /// Adds a value that is packed already.
    pub fn push_field(&mut self, field: &str) {
        self.text += field;
        self.ends.push(self.text.len() as u32);
    }

    /// Adds empty values until there are `rows`.
    pub fn pad(&mut self, rows: usize) {
        self.ends.resize(rows, self.text.len() as u32);
    }

    pub fn reserve(&mut self, rows: usize, bytes: usize) {
        self.ends.reserve(rows);
        self.text.reserve(bytes);
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + size_of_val(self.ends.as_slice())
    }
}

impl From<Packed> for Values {
    fn from(packed: Packed) -> Self {
        Self(Storage::Packed(packed))
    }
}

impl<'a> FromIterator<CellRef<'a>> for Values {
    fn from_iter<I: IntoIterator<Item = CellRef<'a>>>(cells: I) -> Self {
        let mut packed = Packed::default();
        cells.into_iter().for_each(|cell| packed.push(cell));
        packed.into()
    }
}

impl Values {
    /// None if one of `cells` is text, or an integer that a float would not keep.
    pub(super) fn of_numbers<'a>(cells: impl Iterator<Item = CellRef<'a>>) -> Option<Self> {
        let mut numbers = Vec::with_capacity(cells.size_hint().0);
        for cell in cells {
            numbers.push(match cell {
                CellRef::Empty => f64::NAN,
                cell => cell.float().filter(|number| number.abs() < 1e15)?,
            });
        }
        Some(Self(Storage::Numbers(numbers)))
    }

    /// The value of a row, counted from 0.
    pub fn get(&self, row: usize) -> CellRef<'_> {
        match &self.0 {
            Storage::Numbers(numbers) if numbers[row].is_nan() => CellRef::Empty,
            Storage::Numbers(numbers) => CellRef::of_number(numbers[row]),
            Storage::Packed(Packed { text, ends }) => {
                let start = row.checked_sub(1).map_or(0, |above| ends[above]);
                CellRef::unpack(&text[start as usize..ends[row] as usize])
            }
        }
    }

    /// The value of each row.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = CellRef<'_>> + Clone {
        let rows = match &self.0 {
            Storage::Numbers(numbers) => numbers.len(),
            Storage::Packed(packed) => packed.ends.len(),
        };
        (0..rows).map(|row| self.get(row))
    }

    /// The memory that they take.
    pub fn bytes(&self) -> usize {
        match &self.0 {
            Storage::Numbers(numbers) => size_of_val(numbers.as_slice()),
            Storage::Packed(packed) => packed.bytes(),
        }
    }
}
