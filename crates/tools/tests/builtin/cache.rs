//! Extracted text is kept under the home. A test tells a kept text from a fresh one by altering it.

use std::{
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use serde_json::json;

use crate::{
    documents::pdf,
    support::{Desk, SECRET},
};

fn saying(words: &str) -> Vec<u8> {
    pdf(&[&format!("BT /F1 12 Tf 72 700 Td ({words}) Tj ET")])
}

fn entries(desk: &Desk) -> Vec<PathBuf> {
    let entries = fs::read_dir(desk.home().join("cache/text")).into_iter().flatten();
    entries.map(|entry| entry.expect("an entry").path()).collect()
}

async fn read(desk: &Desk, path: &str) -> String {
    desk.text("read_file", json!({"path": path})).await
}

#[tokio::test]
async fn a_later_run_uses_the_kept_text_of_the_same_bytes_only() {
    let mut desk = Desk::new();
    desk.put("a.pdf", saying("parsed"));
    assert_eq!(read(&desk, "a.pdf").await, "parsed");
    let [entry] = &entries(&desk)[..] else { panic!("not one entry") };
    for path in [entry, entry.parent().unwrap()] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
    }

    fs::write(entry, fs::read_to_string(entry).unwrap().replace("parsed", "kept")).unwrap();
    desk.reopen();
    desk.put("copy.pdf", saying("parsed"));
    desk.put("a.pdf", saying("edited"));
    let found = desk.text("search_files", json!({"pattern": "."})).await;
    assert_eq!(found, "a.pdf:1: page 1: edited\ncopy.pdf:1: page 1: kept");

    fs::write(entry, "{\"cut").unwrap();
    desk.reopen();
    assert_eq!(read(&desk, "copy.pdf").await, "parsed");
}

#[tokio::test]
async fn the_least_recently_used_and_the_old_are_pruned() {
    let mut desk = Desk::with(json!({"files": {"cache_mb": 1}}), vec![]);
    let folder = desk.home().join("cache/text");
    fs::create_dir_all(&folder).unwrap();
    for (name, bytes, days) in [("new", 600_000, 1), ("older", 600_000, 2), ("forgotten", 1, 31)] {
        let file = File::create(folder.join(name)).unwrap();
        file.set_len(bytes).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
    }
    desk.reopen();
    desk.put("a.pdf", saying("parsed"));
    read(&desk, "a.pdf").await;
    assert!(entries(&desk).len() == 2 && folder.join("new").exists());
}

#[tokio::test]
async fn a_home_that_cannot_be_written_costs_only_time() {
    let desk = Desk::new();
    fs::write(desk.home(), "a file, where root too can make no folder").unwrap();
    desk.put("a.pdf", saying("parsed"));
    assert_eq!(read(&desk, "a.pdf").await, "parsed");
}

#[tokio::test]
async fn nothing_is_kept_of_a_document_with_a_key_or_when_the_cache_is_off() {
    let desk = Desk::new();
    desk.put("a.pdf", saying(SECRET));
    assert_eq!(read(&desk, "a.pdf").await, "[redacted]");
    let off = Desk::with(json!({"files": {"cache_mb": 0}}), vec![]);
    off.put("a.pdf", saying("parsed"));
    read(&off, "a.pdf").await;
    assert!(entries(&desk).is_empty() && entries(&off).is_empty());
}

#[tokio::test]
async fn a_later_run_does_not_decode_an_image_again() {
    let mut desk = Desk::new();
    desk.put("fax.tiff", include_bytes!("../fixtures/fax.tiff"));
    let page = |number: &str| json!({"path": "fax.tiff", "pages": number});
    let first = desk.call("read_file", page("1")).await;
    let [entry] = &entries(&desk)[..] else { panic!("not one entry") };
    fs::write(entry, fs::read_to_string(entry).unwrap().replace(&*first.images[0].base64, "kept"))
        .unwrap();
    desk.reopen();
    assert_eq!(&*desk.call("read_file", page("1")).await.images[0].base64, "kept");
    assert_ne!(&*desk.call("read_file", page("2")).await.images[0].base64, "kept");
}
