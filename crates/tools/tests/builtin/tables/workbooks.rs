//! `orders.xls` was written by xlwt and `orders.ods` by odfpy, with the same two sheets.

use std::io::{Cursor, Read, Write};

use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};
use serde_json::json;
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

use super::{assert_doubted, assert_noted, rows, select};
use crate::support::{Desk, assert_refused};

const XLS: &[u8] = include_bytes!("../../fixtures/tables/orders.xls");
const ODS: &[u8] = include_bytes!("../../fixtures/tables/orders.ods");

#[tokio::test]
async fn xls_and_ods_are_queried_and_read() {
    for (name, bytes) in [("o.xls", XLS), ("o.ods", ODS), ("misnamed.csv", XLS)] {
        let desk = Desk::new();
        desk.put(name, bytes);
        let first = select(&desk, &format!("SELECT * FROM '{name}'")).await;
        let expected =
            "id,name,day,amount,paid\n007,Zoë 张,2024-01-31,1200.5,1\n012,Bo,2024-02-03,-0.2,0";
        assert_eq!(rows(&first), expected);
        assert_noted(&first, "#Shops (name, city)");

        let sql = format!("SELECT id, city FROM data JOIN '{name}#orders' USING (name)");
        let arguments = json!({"path": name, "sheet": "Shops", "sql": sql});
        assert_eq!(desk.text("query_table", arguments).await, "id,city\n012,Köln");

        let text = desk.text("read_file", json!({"path": name})).await;
        let unpaid = if bytes == ODS { "False" } else { "FALSE" };
        let end =
            format!("012,Bo,2024-02-03,-0.2,{unpaid}\n--- sheet Shops ---\nname,city\nBo,Köln");
        assert!(
            text.starts_with("--- sheet Orders ---\nOrders 2024\n") && text.ends_with(&end),
            "{text}"
        );
    }
}

#[tokio::test]
async fn an_ods_cell_that_repeats_without_bound_is_refused() {
    let mut original = ZipArchive::new(Cursor::new(ODS)).expect("an archive");
    let mut changed = ZipWriter::new(Cursor::new(Vec::new()));
    for name in ["mimetype", "META-INF/manifest.xml", "content.xml"] {
        let mut text = String::new();
        original.by_name(name).expect("a part").read_to_string(&mut text).expect("its text");
        let empty = r#"table:number-columns-repeated="1024""#;
        let filled = format!(r#"{empty} office:value-type="float" office:value="1""#);
        changed.start_file(name, SimpleFileOptions::default()).expect("a part");
        changed.write_all(text.replace(empty, &filled).as_bytes()).expect("its text");
    }
    let desk = Desk::new();
    desk.put("o.ods", changed.finish().expect("an archive").into_inner());
    assert_refused(&select(&desk, "SELECT * FROM 'o.ods'").await, "unpacks to more than");
}

#[tokio::test]
async fn a_damaged_workbook_fails_that_call_alone() {
    let mut rng = fastrand::Rng::with_seed(8);
    let desk = Desk::with(json!({"files": {"max_file_mb": 1}}), vec![]);
    for original in [XLS, ODS] {
        for _ in 0..150 {
            let mut bytes = original.to_vec();
            bytes[rng.usize(..original.len())] = rng.u8(..);
            desk.put("book", bytes);
            let output = desk.call("query_table", json!({"path": "book"})).await;
            assert!(output.ok || output.text.contains("cannot read"), "{}", output.text);
        }
    }
}

#[tokio::test]
async fn a_workbook_of_several_sheets_is_not_replaced_by_one() {
    let desk = Desk::new();
    desk.put("o.xlsx", XLS);
    let output = desk.call("write_table", json!({"path": "o.xlsx", "sql": "SELECT 1"})).await;
    assert_refused(&output, "several sheets");
}

/// A desk with `b.xlsx`, whose sheets have these rows. What reads as a number is one.
fn desk_with_book(
    sheets: &[(&str, &[&str])],
    finish: impl Fn(&mut Worksheet) -> Result<&mut Worksheet, XlsxError>,
) -> Desk {
    let mut workbook = Workbook::new();
    for (name, lines) in sheets {
        let sheet = workbook.add_worksheet().set_name(*name).expect("a sheet");
        for (line, row) in lines.iter().zip(0..) {
            for (text, column) in line.split(',').zip(0..) {
                match text.parse::<f64>() {
                    Ok(number) => sheet.write(row, column, number),
                    Err(_) if text.starts_with('=') => sheet.write_formula(row, column, text),
                    Err(_) => sheet.write(row, column, text),
                }
                .expect("a cell");
            }
        }
        finish(sheet).expect("a sheet");
    }
    let desk = Desk::new();
    desk.put("b.xlsx", workbook.save_to_buffer().expect("a workbook"));
    desk
}

#[tokio::test]
async fn a_merged_label_is_in_each_of_its_rows_and_a_merged_amount_counts_once() {
    let lines = ["region,shop,rent", ",a,", ",b,", "South,c,3"];
    let desk = desk_with_book(&[("S", &lines)], |sheet| {
        sheet.merge_range(1, 0, 2, 0, "North", &Format::new())?;
        sheet.merge_range(1, 2, 2, 2, "", &Format::new())?.write(1, 2, 100)
    });
    let output = select(&desk, "SELECT region, count(*) n, sum(rent) r FROM b GROUP BY 1").await;
    assert_eq!((rows(&output), output.doubts.len()), ("region,n,r\nNorth,2,100\nSouth,1,3", 0));
    assert_doubted(&select(&desk, "SELECT shop FROM b WHERE rent > 50").await, "merged");
}

#[tokio::test]
async fn sheets_of_like_columns_must_be_chosen_or_stacked() {
    let sheets =
        [("Jan", &["k,n", "a,100"][..]), ("Feb", &["k,n", "b,20"]), ("Old", &["k,n", "c,3"])];
    let desk = desk_with_book(&sheets, |sheet| Ok(sheet.set_hidden(sheet.name() == "Old")));
    assert_refused(&select(&desk, "SELECT sum(n) FROM b").await, "'b.xlsx#*'");
    assert!(desk.text("query_table", json!({"path": "b.xlsx"})).await.contains("#Feb"));
    for (name, sum) in [("*", 120), ("Jan", 100), ("Old", 3)] {
        let output = select(&desk, &format!("SELECT sum(n) n FROM 'b.xlsx#{name}'")).await;
        assert_eq!(rows(&output), format!("n\n{sum}"));
    }
}

#[tokio::test]
async fn a_formula_that_was_never_calculated_is_not_zero() {
    let lines = ["k,n,twice", "a,2,=B2*2", "b,3,=B3*2", "Total,=SUM(B2:B3),=SUM(C2:C3)"];
    let desk = desk_with_book(&[("S", &lines)], |sheet| Ok(sheet));
    assert_refused(&select(&desk, "SELECT sum(twice) FROM b").await, "never calculated");
    assert_doubted(&select(&desk, "SELECT * FROM b").await, "never calculated");
    assert_eq!(rows(&select(&desk, "SELECT sum(n) n FROM b").await), "n\n5");

    let desk =
        desk_with_book(&[("S", &lines[..3])], |sheet| Ok(sheet.set_formula_result(1, 2, "4")));
    assert_eq!(select(&desk, "SELECT sum(twice) n FROM b").await.text, "n\n4");
}

#[tokio::test]
async fn a_number_format_keeps_a_codes_zeros_and_tells_currencies_apart() {
    let format = |code| Format::new().set_num_format(code);
    let desk = desk_with_book(&[("S", &["zip,fee,rent", "0,0,0", "10001,0,7"])], |sheet| {
        sheet.write_with_format(1, 0, 2134, &format("00000"))?;
        sheet.write_with_format(1, 1, 5, &format("\"$\"#,##0"))?;
        sheet.write_with_format(2, 1, 6, &format("#,##0 [$€-407]"))?;
        sheet.write_with_format(1, 2, 8, &format("\"$\"#,##0"))
    });
    assert_eq!(select(&desk, "SELECT zip, rent FROM b").await.text, "zip,rent\n02134,8\n10001,7");
    assert_refused(&select(&desk, "SELECT sum(fee) FROM b").await, "different units");
}
