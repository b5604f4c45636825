//! Scans read by a real Tesseract.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use crate::{
    documents::pdf,
    office::docx_of_picture,
    pdf::at,
    quotes::{index_of, place},
    support::{Desk, LEASE},
};

#[tokio::test]
#[ignore = "needs Tesseract"]
async fn scans_photos_and_pictures_are_searched_and_quoted() {
    let mut desk = Desk::with(json!({"files": {"ocr": true}}), vec![]);
    let row = |y, label, amount| at(72.0, y, label) + &at(250.0, y, amount);
    let rows = row(700.0, "Harbour dues", "47.50") + &row(686.0, "Fresh water", "12.25");
    desk.put("typed.pdf", pdf(&[&rows]));
    let drawn = desk.call("read_file", json!({"path": "typed.pdf", "image": true})).await;
    let photo = BASE64_STANDARD.decode(&*drawn.images[0].base64).unwrap();
    fs::remove_file(desk.path("typed.pdf")).unwrap();
    desk.put("a.png", &photo);
    desk.put("b.docx", docx_of_picture("a.png", &photo));
    desk.put("lease.pdf", LEASE);

    let read = desk.call("read_file", json!({"path": "a.png"})).await;
    let lines = "by OCR, and may have mistakes.]\nHarbour dues | 47.50\nFresh water | 12.25\n";
    assert!(read.text.contains(lines) && read.images[0].has_text, "{read:?}");
    let index = index_of(&desk, "read_file", json!({"path": "b.docx"})).await;
    assert_eq!(place(&index, "Fresh water 12.25"), Some(("b.docx", None)));
    let found = desk.call("search_files", json!({"pattern": "dues"})).await;
    assert_eq!(found.text, "a.png:2: page 1: Harbour dues | 47.50\nb.docx:3: Harbour dues | 47.50");
    assert_eq!(found.doubts, []);

    for entry in fs::read_dir(desk.home().join("cache/text")).unwrap() {
        let path = entry.unwrap().path();
        fs::write(&path, fs::read_to_string(&path).unwrap().replace("47.50", "kept")).unwrap();
    }
    desk.reopen();
    assert!(desk.text("read_file", json!({"path": "a.png"})).await.contains("dues | kept"));
}

#[tokio::test]
#[ignore = "needs Tesseract"]
async fn a_scanned_grid_is_a_table_with_a_doubt_either_way_up() {
    let rows = [
        ["Item", "Paid out", "Paid in"],
        ["Harbour dues", "47.50", ""],
        ["Refund", "", "350.00"],
        ["Fresh water", "12.25", ""],
    ];
    let mut page = String::new();
    for (y, row) in [700.0, 680.0, 660.0, 640.0].into_iter().zip(rows) {
        for (x, text) in [72.0, 192.0, 312.0].into_iter().zip(row) {
            page += &format!("{}{} {} 120 20 re S ", at(x, y, text), x - 6.0, y - 6.0);
        }
    }
    for turn in ["", "-1 0 0 -1 595 842 cm "] {
        let desk = Desk::with(json!({"files": {"ocr": true}}), vec![]);
        desk.put("typed.pdf", pdf(&[&format!("{turn}{page}")]));
        let drawn = desk.call("read_file", json!({"path": "typed.pdf", "image": true})).await;
        desk.put("a.png", BASE64_STANDARD.decode(&*drawn.images[0].base64).unwrap());
        let sql = r#"SELECT sum("Paid out") a, sum("Paid in") b FROM 'a.png'"#;
        let sums = desk.call("query_table", json!({"sql": sql})).await;
        assert!(sums.text.starts_with("a,b\n59.75,350") && sums.doubts.len() == 1, "{sums:?}");
    }
}
