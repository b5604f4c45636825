//! Long texts are stored once, under their digest, and rows refer to them.

use std::collections::{BTreeMap, HashMap, HashSet};

use taskloom_database::{Dialect, Fallible, Sql, Value, values};
use taskloom_protocol::Digest;

use super::packs;

/// Begins a reference, whose digest follows. JSON cannot hold this character unescaped.
pub(super) const MARK: char = '\u{1}';
pub(super) const DIGEST_BYTES: usize = 32;
/// How many rows a sweep holds at once.
const PAGE: u32 = 2000;

/// Texts by their digests. The order keeps two writers from locking them crosswise.
pub(crate) type Contents = BTreeMap<Digest, String>;

fn references(text: &str) -> impl Iterator<Item = &str> {
    text.split(MARK).skip(1).filter_map(|after| after.get(..DIGEST_BYTES))
}

/// Takes the references out of `text`, and puts nothing in their place.
pub(super) fn leave_out(text: &mut String) {
    let mut parts = text.split(MARK);
    let first = parts.next();
    *text = first.into_iter().chain(parts.filter_map(|part| part.get(DIGEST_BYTES..))).collect();
}

/// Puts back into each of `texts` what was taken from it.
pub(super) fn fill<'a>(db: &dyn Sql, texts: impl Iterator<Item = &'a mut String>) -> Fallible<()> {
    let texts: Vec<_> = texts.filter(|text| text.contains(MARK)).collect();
    let wanted: HashSet<_> = texts.iter().flat_map(|text| references(text)).collect();
    if wanted.is_empty() {
        return Ok(());
    }
    let sql = "SELECT digest, text FROM contents WHERE digest = ?";
    let digests = wanted.into_iter().map(|digest| values![digest]);
    let found = db.query_each(sql, digests, |row| Ok((row.text(0)?, row.text(1)?)))?;
    let found: HashMap<_, _> = found.into_iter().collect();
    for text in texts {
        let mut parts = text.split(MARK);
        let mut whole = Vec::from_iter(parts.next());
        for part in parts {
            let (digest, after) =
                part.split_at_checked(DIGEST_BYTES).ok_or("a reference is cut")?;
            let piece = found.get(digest).ok_or("a text that a row refers to is missing")?;
            whole.extend([piece, after]);
        }
        *text = whole.concat();
    }
    Ok(())
}

/// Deletes the texts that no row refers to. It needs a transaction, during which nobody writes.
pub(super) fn sweep(db: &dyn Sql) -> Fallible<()> {
    if db.dialect() == Dialect::Postgres {
        db.script("LOCK TABLE contents IN EXCLUSIVE MODE")?;
    }
    let stored = db.query("SELECT digest FROM contents", values![], |row| row.text(0))?;
    let mut unused: HashSet<_> = stored.into_iter().collect();
    let sql = db.dialect().pick(
        "SELECT 0, key, event, body, pack FROM log WHERE ?1 = 0 AND key > ?2 ORDER BY key LIMIT ?3",
        "SELECT run, position, event, body, NULL FROM log WHERE (run, position) > (?1, ?2)
         ORDER BY run, position LIMIT ?3",
    );
    let mut last = Some((0_i64, 0_i64));
    while let Some((run, position)) = last {
        let rows = db.query(sql, values![run, position, PAGE], |row| {
            let texts = [2, 3].map(|column| row.optional(column, |row, column| row.text(column)));
            let mut texts = texts.into_iter().collect::<Fallible<Vec<_>>>()?;
            let packed = row.optional(4, |row, column| packs::unpack(&row.bytes(column)?))?;
            for mut row in packed.into_iter().flatten() {
                texts.extend(row.texts().map(|text| Some(std::mem::take(text))));
            }
            let used = texts.iter().flatten().flat_map(|text| references(text)).map(str::to_owned);
            Ok(((row.number(0)?, row.number(1)?), Vec::from_iter(used)))
        })?;
        last = rows.last().map(|(place, _)| *place);
        rows.iter().flat_map(|(_, used)| used).for_each(|digest| _ = unused.remove(digest));
    }
    let unused = unused.iter().map(|digest| vec![Value::from(digest)]);
    db.execute_each("DELETE FROM contents WHERE digest = ?", unused).map(drop)
}
