use serde_json::{Value, json};
use taskloom_formats::TableFormat;

fn csv(list: &[Value]) -> String {
    String::from_utf8(TableFormat::Csv.write(list).expect("a file")).expect("text")
}

#[test]
fn csv_has_every_key_and_opens_in_excel() {
    let list =
        [json!({"名": "Zoë, \"Z\"", "n": -1.5}), json!({"tags": ["a"], "n": null}), json!(7)];
    let expected =
        "\u{feff}名,n,tags,value\r\n\"Zoë, \"\"Z\"\"\",-1.5,,\r\n,,\"[\"\"a\"\"]\",\r\n,,,7\r\n";
    assert_eq!(csv(&list), expected);
    assert_eq!(csv(&[json!({"a": null})]), "\u{feff}a\r\n\"\"\r\n");
}

#[test]
fn text_that_looks_like_a_formula_stays_text_in_csv() {
    for text in ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1"] {
        assert_eq!(csv(&[json!({"=a": text})]), format!("\u{feff}'=a\r\n'{text}\r\n"));
    }
    assert_eq!(csv(&[json!({"a": "-5"})]), "\u{feff}a\r\n-5\r\n");
}

#[cfg(feature = "documents")]
#[test]
fn a_workbook_has_typed_cells_and_no_formula() {
    use calamine::{Data, Reader, Xlsx};

    let texts = ["=1+1", "007", "张 é", "2024-02-30", "1850-01-01", "2024-01-31T08:00:00Z"];
    let mut list = vec![json!(1.5), json!(true), json!("2024-01-31"), json!("2024-01-31 12:00")];
    list.extend(texts.map(Value::from));
    list.push(json!(1_234_567_890_123_456_789_i64));
    let bytes = TableFormat::Xlsx.write(&list).expect("a file");

    let mut workbook = Xlsx::new(std::io::Cursor::new(bytes)).expect("a workbook");
    assert!(workbook.worksheet_formula("Sheet1").expect("a sheet").is_empty());
    let sheet = workbook.worksheet_range("Sheet1").expect("a sheet");
    let describe = |row: &[Data]| match &row[0] {
        Data::DateTime(moment) => format!("day {}", moment.as_f64()),
        Data::String(text) => format!("text {text}"),
        other => format!("{other:?}"),
    };
    let mut expected: Vec<_> =
        ["text value", "Float(1.5)", "Bool(true)", "day 45322", "day 45322.5"]
            .map(String::from)
            .into();
    expected.extend(texts.map(|text| format!("text {text}")));
    expected.push("text 1234567890123456789".into());
    assert_eq!(sheet.rows().map(describe).collect::<Vec<_>>(), expected);
}

#[cfg(feature = "documents")]
#[test]
fn a_text_too_long_for_a_cell_is_refused_and_not_cut() {
    let error =
        TableFormat::Xlsx.write(&[json!({"body": "x".repeat(40_000)})]).expect_err("a refusal");
    assert!(error.to_string().contains("`body` in row 1"), "{error}");
}

#[test]
fn random_text_survives_csv() {
    let mut rng = fastrand::Rng::with_seed(9);
    let letters = ['a', ',', '"', '\n', '\r', ' ', '张', ';'];
    let mut text = || (0..rng.usize(..6)).map(|_| letters[rng.usize(..letters.len())]).collect();
    let written: Vec<[String; 2]> = (0..500).map(|_| [text(), text()]).collect();
    let file = csv(&written.iter().map(|[a, b]| json!({"a": a, "b": b})).collect::<Vec<_>>());
    let mut reader = csv::Reader::from_reader(file.as_bytes());
    let read: Result<Vec<[String; 2]>, _> = reader.deserialize().collect();
    assert_eq!(read.expect("valid CSV"), written);
}
