//! Mail and archives, whose members are read as files.

use std::io::{Cursor, Write};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use crate::{
    documents::{pdf, zip},
    pdf::at,
    quotes::{index_of, place},
    support::{Desk, assert_refused},
};

fn mail(attachments: &[(&str, &[u8])]) -> Vec<u8> {
    let mut mail = "From: =?iso-8859-1?q?J=FCrgen?= <j@example.org>\r\nSubject: Order\r\n\
        Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n\
        Content-Type: text/html; charset=windows-1252\r\n\
        Content-Transfer-Encoding: quoted-printable\r\n\r\n<p>We pay <s>90</s> =8030.</p>\r\n"
        .to_owned();
    for (name, bytes) in attachments {
        mail += &format!(
            "--b\r\nContent-Type: application/octet-stream\r\nContent-Transfer-Encoding: base64\r\n\
             Content-Disposition: attachment; filename=\"{name}\"\r\n\r\n{}\r\n",
            BASE64_STANDARD.encode(bytes)
        );
    }
    (mail + "--b--\r\n").into_bytes()
}

fn inbox() -> Desk {
    let desk = Desk::new();
    let nda = pdf(&[&at(72.0, 700.0, "Secrets last five years")]);
    let mail = mail(&[("nda.pdf", &nda), ("n.csv", b"a,b\n1,2\n"), ("n.csv", b"a,b\n3,4\n")]);
    desk.put(
        "inbox.zip",
        zip(&[("1.eml", &mail[..]), ("../up.txt", b"up"), (".env", b"KEY=five")]),
    );
    desk
}

#[tokio::test]
async fn a_mail_is_read_as_a_mail_program_shows_it() {
    let desk = Desk::new();
    desk.put("a.EML", mail(&[("nda.pdf", b"x")]));
    assert_eq!(
        desk.text("read_file", json!({"path": "a.EML"})).await,
        "From: Jürgen <j@example.org>\nSubject: Order\n\
         [Attachments, each read as this file's path/NAME: nda.pdf]\n\nWe pay ~~90~~ €30."
    );
}

#[tokio::test]
async fn an_outlook_mail_is_read_with_the_html_in_its_rtf() {
    let rtf = br"{\rtf1\ansi\ansicpg1252\fromhtml1{\fonttbl{\f0 Arial;}}{\*\htmltag64 <p>}
\htmlrtf{\b\htmlrtf0 Pay {\*\htmltag84 <s>}90{\*\htmltag92 </s>} \'8030 \u10003?\htmlrtf}\par}";
    let sizes = [rtf.len() as u32 + 12, rtf.len() as u32].map(u32::to_le_bytes).concat();
    let wide = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let mut file =
        cfb::CompoundFile::create_with_version(cfb::Version::V3, Cursor::new(Vec::new())).unwrap();
    file.create_storage("__attach_version1.0_#00000000").unwrap();
    for (name, content) in [
        ("__properties_version1.0", vec![0; 32]),
        ("__substg1.0_0037001F", wide("Bestellung März")),
        ("__substg1.0_10090102", [&sizes[..], b"MELA\0\0\0\0", rtf].concat()),
        ("__attach_version1.0_#00000000/__substg1.0_3707001F", wide("terms.txt")),
        ("__attach_version1.0_#00000000/__substg1.0_37010102", b"Net 30".to_vec()),
    ] {
        file.create_stream(name).unwrap().write_all(&content).unwrap();
    }
    file.flush().unwrap();
    let desk = Desk::new();
    desk.put("a.msg", file.into_inner().into_inner());
    let text = desk.text("read_file", json!({"path": "a.msg"})).await;
    assert!(text.starts_with("Subject: Bestellung März\n"), "{text}");
    assert!(text.ends_with("\nPay ~~90~~ €30 ✓"), "{text}");
    assert_eq!(desk.text("read_file", json!({"path": "a.msg/terms.txt"})).await, "Net 30");
}

#[tokio::test]
async fn members_are_listed_searched_quoted_and_queried() {
    let desk = inbox();
    assert_eq!(
        desk.text("list_files", json!({})).await,
        "inbox.zip\ninbox.zip/1.eml\ninbox.zip/1.eml/3-n.csv\ninbox.zip/1.eml/n.csv\n\
         inbox.zip/1.eml/nda.pdf\ninbox.zip/up.txt"
    );
    let nda = "inbox.zip/1.eml/nda.pdf";
    assert_eq!(
        desk.text("list_files", json!({"path": "inbox.zip/1.eml/", "glob": "*.pdf"})).await,
        nda
    );
    let found = desk.text("search_files", json!({"pattern": "five"})).await;
    assert_eq!(found, format!("{nda}:1: page 1: Secrets last five years"));
    let index = index_of(&desk, "read_file", json!({"path": nda})).await;
    assert_eq!(place(&index, "last five years"), Some((nda, Some(1))));
    for (table, sum) in [("inbox.zip/1.eml/n.csv", 2), ("**/*.csv", 6), ("inbox.zip/*/*.csv", 6)] {
        let sql = format!("SELECT sum(b) s FROM '{table}'");
        let text = desk.text("query_table", json!({"sql": sql})).await;
        assert_eq!(text.lines().nth(1), Some(&*sum.to_string()), "{text}");
    }
    let listing = desk.toolbox.list_folder(&Default::default(), 50).await;
    assert!(listing.names().any(|name| name == nda), "{listing}");
    assert_eq!(std::fs::read_dir(desk.path("")).unwrap().count(), 1);
}

#[tokio::test]
async fn a_member_that_is_missing_or_secret_is_refused() {
    let desk = inbox();
    assert_refused(
        &desk.call("read_file", json!({"path": "inbox.zip/2.eml"})).await,
        "there is no",
    );
    assert_refused(&desk.call("read_file", json!({"path": "inbox.zip/.env"})).await, "off limits");
}

#[tokio::test]
async fn an_archive_past_a_limit_is_refused_and_named_by_a_search() {
    let nested = (0..6).fold(b"text".to_vec(), |inner, _| zip(&[("a.zip", &inner)]));
    let names = Vec::from_iter((0..10_001).map(|it| it.to_string()));
    let many = zip(&Vec::from_iter(names.iter().map(|name| (name.as_str(), ""))));
    let large = zip(&[("a.txt", " ".repeat(8_100_000))]);
    for (bytes, cause) in [
        (nested, "nested more than 5"),
        (many, "more than 10000 files"),
        (large, "unpacks to more"),
    ] {
        let desk = Desk::with(json!({"files": {"max_file_mb": 2}}), vec![]);
        desk.put("a.zip", bytes);
        assert_refused(&desk.call("read_file", json!({"path": "a.zip/a.txt"})).await, cause);
        let search = desk.call("search_files", json!({"pattern": "text"})).await;
        assert!(search.text.contains(cause) && search.doubts.len() == 1, "{search:?}");
    }
}
