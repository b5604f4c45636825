//! Reading a page of a run's log, whether its rows are packed or not.

use taskloom_database::{Fallible, Sql, Value, values};

use super::{Row, StoredRecord, contents, layout::Layout, packs};

/// How many stored rows are fetched at once where each may be a pack.
const STEP_AMONG_PACKS: u32 = 64;

/// Which rows to read, and which half of each.
pub(super) enum Selection {
    /// The long strings of the events that are skimmed come back empty.
    Events {
        is_skimmed: fn(&str) -> bool,
    },
    /// The events that are messages to the run's driver. They are never packed.
    Signals,
    Records,
    RecordsOfTapes(Vec<String>),
    RecordsOfKinds(Vec<String>),
}

/// The rows after the position `after`, with their positions. Unless the log ends first there are
/// `enough` of them, and at most one pack more.
pub(super) fn rows(
    db: &dyn Sql,
    run: i64,
    selection: &Selection,
    after: u64,
    enough: u32,
) -> Fallible<Vec<(u64, Row)>> {
    let layout = Layout::of(db);
    let sql = selection.sql(&layout);
    let step = if layout.has_packs && enough < u32::MAX { STEP_AMONG_PACKS } else { enough };
    let mut found = Vec::new();
    let mut cursor = u32::try_from(after).unwrap_or(u32::MAX);
    loop {
        let mut values = values![run, cursor, step];
        values.extend(selection.names().iter().map(Value::from));
        let stored = db.query(&sql, values, |row| {
            let text = |column| row.optional(column, |row, column| row.text(column));
            let record = StoredRecord::of_columns([text(2)?, text(3)?, text(4)?, text(5)?]);
            let pack = row.optional(6, |row, column| Ok(row.bytes(column)?.into_owned()))?;
            Ok((row.number::<u32>(0)?, Row { event: text(1)?, record, ..Row::default() }, pack))
        })?;
        let is_last = stored.len() < step as usize;
        for (position, row, pack) in stored {
            if found.len() >= enough as usize {
                break;
            }
            cursor = position;
            let Some(pack) = pack else {
                found.push((u64::from(position), row));
                continue;
            };
            // A pack stands at the position of its last row.
            let rows = packs::unpack(&pack)?;
            let first = (u64::from(position) + 1).saturating_sub(rows.len() as u64);
            let unread = (first..).zip(rows).filter(|(position, _)| *position > after);
            found.extend(unread.filter_map(|(at, row)| Some((at, selection.part_of(row)?))));
        }
        if is_last || found.len() >= enough as usize {
            if let Selection::Events { is_skimmed } = selection {
                let events = found.iter_mut().filter_map(|(_, row)| row.event.as_mut());
                events.filter(|event| is_skimmed(event)).for_each(contents::leave_out);
            }
            contents::fill(db, found.iter_mut().flat_map(|(_, row)| row.texts()))?;
            return Ok(found);
        }
    }
}

impl Selection {
    /// The parameters from `?4` on.
    fn names(&self) -> &[String] {
        match self {
            Self::RecordsOfTapes(names) | Self::RecordsOfKinds(names) => names,
            _ => &[],
        }
    }

    fn sql(&self, layout: &Layout) -> String {
        let Layout { rows_after, order, position, has_packs, .. } = *layout;
        let pack = layout.pack();
        let columns = match self {
            Self::Events { .. } | Self::Signals => "event, NULL, NULL, NULL, NULL",
            _ => "NULL, scope, place, kind, body",
        };
        let select = format!("SELECT {position}, {columns}, {pack} FROM log");
        let names = Vec::from_iter((0..self.names().len()).map(|index| format!("?{}", index + 4)));
        let names = names.join(", ");
        let test = match self {
            Self::Events { .. } => "event IS NOT NULL".to_owned(),
            Self::Signals => "signal".to_owned(),
            Self::Records => "scope IS NOT NULL".to_owned(),
            Self::RecordsOfKinds(_) => format!("kind IN ({names})"),
            Self::RecordsOfTapes(_) => format!("scope IN ({names})"),
        };
        let test = match self {
            // Left to choose, SQLite would scan the run.
            Self::RecordsOfTapes(_) if has_packs => {
                return format!(
                    "{select} INDEXED BY log_scopes WHERE {rows_after} AND {test}
                     UNION ALL {select} WHERE key IN (
                         SELECT (run << 32) + position FROM packed_scopes
                         WHERE run = ?1 AND {test} AND position > ?2
                     ) ORDER BY 1 LIMIT ?3"
                );
            }
            Self::Signals => test,
            _ if has_packs => format!("({test} OR pack IS NOT NULL)"),
            _ => test,
        };
        format!("{select} WHERE {rows_after} AND {test} ORDER BY {order} LIMIT ?3")
    }

    /// What [`Self::sql`] would have given of a row, had it not been packed.
    fn part_of(&self, Row { event, record, .. }: Row) -> Option<Row> {
        let is_wanted = |record: &StoredRecord| match self {
            Self::RecordsOfTapes(tapes) => tapes.contains(&record.tape),
            Self::RecordsOfKinds(kinds) => kinds.contains(&record.kind),
            _ => true,
        };
        match self {
            Self::Events { .. } | Self::Signals => {
                Some(Row { event: Some(event?), ..Row::default() })
            }
            _ => Some(Row { record: Some(record.filter(is_wanted)?), ..Row::default() }),
        }
    }
}
