//! Many rows as one compressed value. The rows of a large fan-out differ in little but their ids and
//! digests, and would otherwise take far more room than what they say.

use std::io::{Read, Write};

use flate2::{Compression, read::DeflateDecoder, write::DeflateEncoder};
use taskloom_database::Fallible;

use super::{Row, StoredRecord};

/// Fewer rows are stored as they are.
pub(super) const FEWEST_ROWS: usize = 32;
/// A whole pack is unpacked to read one job's records.
pub(super) const MOST_ROWS: usize = 256;
/// The fastest level that fits its codes to the text, which halves each digest.
const LEVEL: Compression = Compression::new(2);

/// Each row is its event and its record's four columns. Each of those is `LENGTH:TEXT`, or `:`.
pub(super) fn pack(rows: &[Row]) -> Fallible<Vec<u8>> {
    let mut text = Vec::new();
    for Row { event, record, .. } in rows {
        let record = record.as_ref().map(|it| [&it.tape, &it.place, &it.kind, &it.body].map(Some));
        for field in [event.as_ref()].into_iter().chain(record.unwrap_or_default()) {
            match field {
                Some(field) => write!(text, "{}:{field}", field.len())?,
                None => text.push(b':'),
            }
        }
    }
    let mut encoder = DeflateEncoder::new(Vec::new(), LEVEL);
    encoder.write_all(&text)?;
    Ok(encoder.finish()?)
}

/// The rows that [`pack`] was given.
pub(super) fn unpack(pack: &[u8]) -> Fallible<Vec<Row>> {
    const DAMAGED: &str = "a pack of rows is damaged";
    let mut text = String::new();
    DeflateDecoder::new(pack).read_to_string(&mut text)?;
    let mut rest = text.as_str();
    let mut rows = Vec::new();
    while !rest.is_empty() {
        let mut field = || -> Fallible<Option<String>> {
            let length;
            (length, rest) = rest.split_once(':').ok_or(DAMAGED)?;
            if length.is_empty() {
                return Ok(None);
            }
            let field;
            (field, rest) = rest.split_at_checked(length.parse()?).ok_or(DAMAGED)?;
            Ok(Some(field.to_owned()))
        };
        let event = field()?;
        let record = StoredRecord::of_columns([field()?, field()?, field()?, field()?]);
        rows.push(Row { event, record, ..Row::default() });
    }
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_rows_come_back_as_they_were_and_a_cut_pack_is_refused() {
        const PARTS: [&str; 6] = [":", "12", "3:", "\0", "报", "word"];
        for seed in 0..200 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let text = |random: &mut fastrand::Rng| {
                String::from_iter((0..random.usize(..4)).map(|_| PARTS[random.usize(..6)]))
            };
            let row = |_| Row {
                event: random.bool().then(|| text(random)),
                record: StoredRecord::of_columns([(); 4].map(|()| Some(text(random))))
                    .filter(|_| random.bool()),
                ..Row::default()
            };
            let rows = Vec::from_iter((0..=seed % 9).map(row));
            let packed = pack(&rows).unwrap();

            assert_eq!(unpack(&packed).unwrap(), rows, "seed {seed}");
            assert!(unpack(&packed[..packed.len() / 2]).is_err(), "seed {seed}");
        }
    }
}
