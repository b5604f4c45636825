//! Orders in several files, each saved in its own country's way, and their customers.

use fastrand::Rng;
use jiff::{
    ToSpan,
    civil::{Date, date},
};

use crate::support::Desk;

pub const CUSTOMERS: [&str; 6] =
    ["MÜLLER GmbH", "Müller & Söhne", "ООО РОМАШКА", "Acme, Inc.", "Total Wine", "École 42"];
pub const STATES: [&str; 3] = ["open", "paid", "late"];
pub const CODES: [&str; 6] = ["1.1", "1.10", "12E3", "007", "7", "2.50"];

const HEADER: [&str; 11] = [
    "id", "customer", "state", "code", "qty", "price", "ordered", "shipped", "seen", "budget",
    "rush",
];

#[derive(Clone)]
enum Field {
    Null,
    Text(String),
    Whole(i64),
    Cents(i64),
    Day(Date),
}

#[derive(Clone, Copy)]
struct Locale {
    separator: char,
    thousands: &'static str,
    decimal: char,
    day: &'static str,
}

const LOCALES: [Locale; 5] = [
    Locale { separator: ',', thousands: "", decimal: '.', day: "%Y-%m-%d" },
    Locale { separator: ',', thousands: ",", decimal: '.', day: "%m/%d/%Y" },
    Locale { separator: ';', thousands: ".", decimal: ',', day: "%d.%m.%Y" },
    Locale { separator: '\t', thousands: "\u{a0}", decimal: ',', day: "%d/%m/%Y" },
    Locale { separator: '|', thousands: "'", decimal: '.', day: "%d %b %Y" },
];

/// Writes the files, and gives the SQL that makes the same tables in DuckDB.
pub fn create(desk: &Desk, rng: &mut Rng) -> String {
    let mut orders = Vec::new();
    for file in 0..rng.usize(1..4) {
        let first = orders.len();
        orders.extend((0..rng.usize(CODES.len()..25)).map(|row| order(first + row, row, rng)));
        desk.put(&format!("orders/{file}.csv"), saved(&orders[first..], rng));
    }
    let regions = CUSTOMERS.iter().skip(1).zip(["north", "south"].iter().cycle());
    let csv =
        String::from_iter(regions.clone().map(|(name, region)| format!("\"{name}\",{region}\n")));
    desk.put("customers.csv", format!("customer,region\n{csv}"));
    let regions = Vec::from_iter(regions.map(|(name, region)| format!("('{name}', '{region}')")));
    let row =
        |row: &Vec<Field>| format!("({})", Vec::from_iter(row.iter().map(literal)).join(", "));
    format!(
        "CREATE TABLE customers (customer TEXT, region TEXT); INSERT INTO customers VALUES {};
         CREATE TABLE orders (id INT, customer TEXT, state TEXT, code TEXT, qty INT, price DECIMAL(12, 2),
           ordered DATE, shipped DATE, seen TIMESTAMP, budget TEXT, rush BOOLEAN);
         INSERT INTO orders VALUES {};",
        regions.join(", "),
        Vec::from_iter(orders.iter().map(row)).join(", ")
    )
}

/// A file's first row shows the order of its days and months, and its first rows have every code.
fn order(id: usize, row: usize, rng: &mut Rng) -> Vec<Field> {
    let pick = |texts: &[&str], rng: &mut Rng| Field::Text(texts[rng.usize(..texts.len())].into());
    let ordered =
        if row == 0 { date(2024, 1, 31) } else { date(2023, 11, 1) + rng.i32(0..200).days() };
    let seen = format!("{ordered} {:02}:30:00", rng.u8(..24));
    let budget = if row == 3 && rng.u8(..3) == 0 {
        Field::Text("tbd".into())
    } else {
        Field::Whole(rng.i64(1..999))
    };
    let cents = if rng.bool() { rng.i64(-20..900) * 100 } else { rng.i64(1..400_000) };
    let mut fields = vec![
        Field::Whole(id as i64 + 1),
        pick(&CUSTOMERS, rng),
        pick(&STATES, rng),
        Field::Text(CODES[row % CODES.len()].into()),
        Field::Whole(rng.i64(0..40)),
        Field::Cents(cents),
        Field::Day(ordered),
        Field::Day(ordered + rng.i32(0..45).days()),
        Field::Text(seen),
        budget,
        pick(&["true", "false"], rng),
    ];
    if row > 0 && rng.u8(..3) == 0 {
        fields[[2, 4, 5, 7][rng.usize(..4)]] = Field::Null;
    }
    fields
}

fn literal(field: &Field) -> String {
    match field {
        Field::Null => "NULL".into(),
        other => format!("'{}'", written(other, LOCALES[0])),
    }
}

fn written(field: &Field, locale: Locale) -> String {
    match field {
        Field::Null => String::new(),
        Field::Text(text) => text.clone(),
        Field::Whole(number) => number.to_string(),
        Field::Day(day) => day.strftime(locale.day).to_string(),
        Field::Cents(cents) => {
            let (sign, whole) = (if *cents < 0 { "-" } else { "" }, cents.abs() / 100);
            let whole = match whole / 1_000 {
                0 => whole.to_string(),
                thousands => format!("{thousands}{}{:03}", locale.thousands, whole % 1_000),
            };
            format!("{sign}{whole}{}{:02}", locale.decimal, cents.abs() % 100)
        }
    }
}

fn saved(orders: &[Vec<Field>], rng: &mut Rng) -> String {
    let locale = LOCALES[rng.usize(..LOCALES.len())];
    let line_end = if rng.bool() { "\n" } else { "\r\n" };
    let line = |fields: &Vec<Field>| {
        let texts = fields.iter().map(|field| written(field, locale));
        let texts =
            texts.map(|it| if it.contains(locale.separator) { format!("\"{it}\"") } else { it });
        Vec::from_iter(texts).join(&locale.separator.to_string()) + line_end
    };
    let mut text = if rng.bool() { format!("Orders{line_end}{line_end}") } else { String::new() };
    text += &line(&HEADER.map(|name| Field::Text(name.into())).into());
    text.extend(orders.iter().map(line));
    if rng.bool() {
        let cents =
            orders.iter().map(|row| if let Field::Cents(cents) = row[5] { cents } else { 0 });
        let mut total = vec![Field::Null; HEADER.len()];
        total[0] = Field::Text("Total".into());
        total[5] = Field::Cents((cents.sum::<i64>() + 50) / 100 * 100);
        text += &line(&total);
    }
    text
}
