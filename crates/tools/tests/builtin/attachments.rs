//! Whole files for a task's first request.

use taskloom_protocol::Digest;
use taskloom_tool::{CallContext, ToolOutput};
use taskloom_tools::Attachment;

use crate::support::{Desk, SECRET};

async fn attach(desk: &Desk, path: &str) -> ToolOutput {
    let call = desk.toolbox.private_scope().admit(Attachment::TOOL, &Attachment::arguments(path));
    call.expect("a valid call")
        .run(CallContext { wants_data: true, ..CallContext::default() })
        .await
}

async fn attached(bytes: impl AsRef<[u8]>) -> Attachment {
    let desk = Desk::new();
    desk.put("file", bytes);
    let stored = serde_json::to_string(&attach(&desk, "file").await).expect("JSON");
    Attachment::from_output(&serde_json::from_str(&stored).expect("an output")).expect("a file")
}

#[tokio::test]
async fn an_attachment_is_confined_redacted_and_traced_as_a_read_is() {
    let desk = Desk::new();
    let content = format!("key {SECRET}");
    desk.put("a.txt", &content);
    desk.put(".env", "A=1");
    desk.put("torn.png", b"\x89PNG\r\n\x1a\n");
    let output = attach(&desk, "./a.txt").await;
    assert_eq!(output.trace.seen["a.txt"], Digest::of(content));
    assert_eq!(Attachment::from_output(&output).unwrap().whole().text, "key [redacted]\n");
    assert_eq!(attach(&desk, "a.txt").await.text, output.text);
    desk.put("a.txt", "edited");
    assert_ne!(attach(&desk, "a.txt").await.text, output.text);

    for (path, cause) in
        [(".env", "off limits"), ("../a", "outside"), ("A.TXT", "`a.txt`"), ("torn.png", "damaged")]
    {
        let error = Attachment::from_output(&attach(&desk, path).await).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn parts_fit_and_lose_nothing() {
    let mut rng = fastrand::Rng::with_seed(17);
    let words = ["word ", "\n", "用🙂", "1200", &"x".repeat(900)];
    for _ in 0..20 {
        let text: String = (0..rng.usize(..200)).filter_map(|_| rng.choice(words)).collect();
        let text = text + "end\n";
        let max_tokens = rng.u64(100..2_000);
        let parts = attached(&text).await.parts(max_tokens);
        assert!(parts.iter().all(|part| part.estimate_tokens() <= max_tokens));
        assert_eq!(parts.into_iter().map(|part| part.text).collect::<String>(), text);
    }
    assert_eq!(attached("").await.parts(0)[0].text, "[The file is empty.]\n");
}

#[cfg(feature = "documents")]
#[tokio::test]
async fn every_part_names_its_pages_and_a_scan_goes_with_its_page() {
    let lease = attached(crate::support::LEASE).await;
    let whole = lease.whole();
    assert_eq!(lease.parts(100_000), std::slice::from_ref(&whole));
    let parts = lease.parts(100);
    assert!(parts.iter().all(|part| part.text.starts_with("--- page ")), "{parts:?}");
    assert!(parts[1].text.starts_with("--- page 1, continued ---\n"), "{parts:?}");
    let scan = parts.iter().find(|part| !part.images.is_empty()).unwrap();
    assert!(scan.text.starts_with("--- page 4 ---\n") && scan.images == whole.images);
}
