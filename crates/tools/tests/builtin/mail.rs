//! A mail's body reads as a mail program shows it.

use taskloom_protocol::DoubtKind;
use taskloom_tool::ToolOutput;

use crate::support::Desk;

async fn read(kind: &str, body: &[u8]) -> ToolOutput {
    let head = format!("Subject: Fee\nContent-Type: {kind}\n\n");
    Desk::new().shown("a.eml", [head.as_bytes(), body].concat()).await
}

#[tokio::test]
async fn wrapped_lines_are_joined_and_an_earlier_mail_is_set_apart() {
    let expected = "Subject: Fee\n\nNo, 4,180 €.\n[Quoted:]\nWe offer 900.\n[End of quote.]";
    for (kind, body) in [
        ("text/plain", &b"No, 4,180 \x80.\n> We offer 900."[..]),
        (
            "text/plain; format=flowed; delsp=yes",
            "No, 4,1 \n80 €.\n> We  \n> offer 900.".as_bytes(),
        ),
        ("text/html", b"No, 4,180 &euro;.<blockquote type=cite>We offer 900.</blockquote>"),
    ] {
        let output = read(kind, body).await;
        assert_eq!((output.text.as_str(), &output.doubts[..]), (expected, &[][..]), "{kind}");
    }
}

#[tokio::test]
async fn a_mail_that_is_encrypted_or_cut_short_is_a_doubt() {
    let cut = "--b\n\nSee the file\n--b\nContent-Type: application/pdf\nContent-Transfer-Encoding: base64\n\nJVBERi0x";
    for (kind, body) in [("application/pkcs7-mime", "MIAG"), ("multipart/mixed; boundary=b", cut)] {
        let output = read(kind, body.as_bytes()).await;
        assert!(matches!(&output.doubts[..], [it] if it.kind == DoubtKind::Unread), "{output:?}");
    }
}

#[tokio::test]
async fn a_photo_between_paragraphs_is_shown() {
    use base64::{Engine, prelude::BASE64_STANDARD};
    let photo = BASE64_STANDARD.encode(crate::office::png());
    let body = format!(
        "--b\n\nThe meter:\n--b\nContent-Type: image/png\nContent-Disposition: inline; filename=m.png\n\
         Content-Transfer-Encoding: base64\n\n{photo}\n--b--\n"
    );
    assert_eq!(read("multipart/mixed; boundary=b", body.as_bytes()).await.images.len(), 1);
}

#[tokio::test]
async fn a_part_without_a_charset_has_its_encoding_detected() {
    use base64::{Engine, prelude::BASE64_STANDARD};
    let raw = b"Geb\xfchr f\xfcr M\xe4rz";
    for (encoding, body) in [
        ("8bit", raw.to_vec()),
        ("quoted-printable", b"Geb=FChr f=FCr M=E4rz".to_vec()),
        ("base64", BASE64_STANDARD.encode(raw).into_bytes()),
    ] {
        let head = format!(
            "Subject: Fee\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\
             Content-Type: text/plain; charset=utf-8\n\nSee the file\n--b\n\
             Content-Type: text/csv; name=k.txt\nContent-Transfer-Encoding: {encoding}\n\n"
        );
        let desk = Desk::new();
        desk.put("a.eml", [head.as_bytes(), &body, b"\n--b--\n"].concat());
        let text = desk.text("read_file", serde_json::json!({"path": "a.eml/k.txt"})).await;
        assert!(text.starts_with("Gebühr für März"), "{encoding}: {text}");
    }
}
