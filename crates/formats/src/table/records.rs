//! JSON Lines, or a JSON array, of objects: each key is a column.

use std::collections::HashMap;

use serde_json::{Deserializer, Value, value::RawValue};
use taskloom_protocol::text::excerpt;

use super::{Cell, Grid, Row, check_size};

pub(super) fn read(text: &str) -> Result<Grid, String> {
    let mut grid = Grid::default();
    let mut columns = HashMap::new();
    let mut values = Deserializer::from_str(text).into_iter::<&RawValue>();
    let mut start = 0;
    let mut line = 1;
    while let Some(value) = values.next() {
        let value = value.map_err(|error| {
            let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or("");
            let near = &line[line.floor_char_boundary(error.column().saturating_sub(20))..];
            format!("it is not valid JSON Lines: {error}, near `{}`", excerpt(near, 50))
        })?;
        line += text[start..values.byte_offset()].matches('\n').count();
        start = values.byte_offset();
        // An array's records are parsed one by one, since a tree of all is many times their size.
        for record in serde_json::from_str(value.get()).unwrap_or_else(|_| vec![value]) {
            let Ok(Value::Object(fields)) = serde_json::from_str(record.get()) else {
                return Err(format!("the record on line {line} is not a JSON object"));
            };
            let mut cells = Vec::new();
            for (key, value) in fields {
                let column = *columns.entry(key).or_insert_with_key(|key: &String| {
                    grid.names.push(key.clone());
                    grid.names.len() - 1
                });
                cells.resize(cells.len().max(column + 1), Cell::Empty);
                cells[column] = cell(value);
            }
            grid.rows.push(Row::new(line, false, &cells));
            check_size(grid.rows.len() * grid.names.len().max(1), grid.names.len())?;
        }
    }
    Ok(grid)
}

fn cell(value: Value) -> Cell {
    match value {
        Value::Null => Cell::Empty,
        Value::String(text) => Cell::of_text(&text),
        _ => match (value.as_i64(), value.as_f64().filter(|_| value.is_f64())) {
            (Some(integer), _) => Cell::Integer(integer),
            (_, Some(number)) => Cell::of_number(number),
            _ => Cell::of_text(&value.to_string()),
        },
    }
}
