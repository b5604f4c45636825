//! A value as a person typed it, in its column's type.

use serde_json::Value;
use taskloom_protocol::{Column, ColumnType, text::plain};

use super::{Notation, is_blank, number, squeezed, support};

/// The error is for the person.
pub(crate) fn typed(column: &Column, value: &Value, notation: Notation) -> Result<Value, String> {
    if is_blank(value) {
        return Ok(Value::Null);
    }
    if !column.list {
        return one_value(column, value, notation);
    }
    let text = plain(value);
    let entries = serde_json::from_str(&text)
        .unwrap_or_else(|_| Vec::from_iter(text.split(';').map(Value::from)));
    let values =
        entries.iter().filter(|entry| !is_blank(entry)).map(|it| one_value(column, it, notation));
    let values = values.collect::<Result<Vec<_>, _>>()?;
    Ok(if values.is_empty() { Value::Null } else { values.into() })
}

fn one_value(column: &Column, value: &Value, notation: Notation) -> Result<Value, String> {
    let text = plain(value);
    let text = text.trim();
    let as_stated = || support(column, &text.into(), text, notation).map(|(value, _)| value);
    match column.kind {
        _ if value.is_array() || value.is_object() => Err(format!("{text} is not one value.")),
        ColumnType::Number => {
            let is_plain = value.is_number() || !notation.has_decimal_comma;
            match text.parse::<f64>().ok().filter(|number| is_plain && number.is_finite()) {
                Some(number) => Ok(number::as_value(number)),
                None if number::count_in(text) == 1 => as_stated(),
                None => Err(format!("\"{text}\" is not one number.")),
            }
        }
        ColumnType::Date => {
            let date = as_stated()?;
            // Of "31 February 2024" only a part is a date.
            let groups =
                text.split(|c: char| !c.is_ascii_digit()).filter(|it| !it.is_empty()).count();
            let parts = groups + usize::from(text.contains(char::is_alphabetic));
            let is_all = plain(&date).split('-').count() >= parts.min(3);
            if is_all {
                Ok(date)
            } else {
                Err(format!("\"{text}\" is no date. Write it as YYYY-MM-DD."))
            }
        }
        // A spreadsheet saves these in its own language.
        ColumnType::Boolean => match &*text.to_lowercase() {
            "wahr" | "vrai" | "verdadero" | "verdadeiro" | "vero" | "waar" => Ok(true.into()),
            "falsch" | "faux" | "falso" | "onwaar" => Ok(false.into()),
            _ => as_stated(),
        },
        _ if column.options.is_empty() => Ok(text.into()),
        _ => {
            let option = column.options.iter().find(|option| *option == text);
            let option =
                option.or_else(|| column.options.iter().find(|it| squeezed(it) == squeezed(text)));
            let options = column.options.join(", ");
            option
                .map(|it| Value::from(&**it))
                .ok_or_else(|| format!("\"{text}\" is none of: {options}."))
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_typed_value_is_taken_whole_or_refused() {
        use ColumnType::{Boolean, Date, Number, Text};
        for (kind, text, expected) in [
            (Number, "$1,200.50", Some(json!(1200.5))),
            (Number, "-3", Some(json!(-3))),
            (Number, "1.2 million", Some(json!(1_200_000))),
            (Number, "5 or 6", None),
            (Number, "NaN", None),
            (Date, "14 May 2003", Some(json!("2003-05-14"))),
            (Date, "May 2003", Some(json!("2003-05"))),
            (Date, "31 February 2024", None),
            (Date, "2024-13-45", None),
            (Date, "spring 2024", None),
            (Date, "04/07/2020", None),
            (Boolean, "Yes", Some(json!(true))),
            (Boolean, "FALSCH", Some(json!(false))),
            (Text, " 007 ", Some(json!("007"))),
            (Text, "", Some(Value::Null)),
        ] {
            let mut column = Column::new("it");
            column.kind = kind;
            assert_eq!(typed(&column, &text.into(), Notation::default()).ok(), expected, "{text}");
        }
    }
}
