use futures::{FutureExt, future::join_all};
use serde_json::json;
use taskloom_folder::FileChange;
use taskloom_protocol::Digest;
use taskloom_tool::CallContext;

use crate::support::{Desk, assert_refused};

#[tokio::test]
async fn a_write_creates_folders_and_is_traced() {
    let desk = Desk::new();
    let output = desk.call("write_file", json!({"path": "out/报告.md", "content": "好"})).await;
    assert_eq!(desk.get("out/报告.md"), "好");
    assert_eq!(output.trace.seen["out/报告.md"], Digest::of("好"));
    let change = FileChange::new("out/报告.md", None, Some("好".into()));
    assert_eq!(output.trace.changes, [change]);
    assert_eq!(desk.path("out").read_dir().unwrap().count(), 1);
}

#[tokio::test]
async fn line_ends_and_a_byte_order_mark_are_kept() {
    let desk = Desk::new();
    desk.put("a", "\u{feff}a\r\nb\r\nc\r\nd\ne\n");
    desk.text("edit_file", json!({"path": "a", "old": "\nb\nc", "new": "\nB\nx\nC"})).await;
    desk.text("edit_file", json!({"path": "a", "old": "e", "new": "e\nf"})).await;
    assert_eq!(desk.get("a"), "\u{feff}a\r\nB\r\nx\r\nC\r\nd\ne\nf\n");
    desk.text("write_file", json!({"path": "a", "content": "1\n2\n"})).await;
    assert_eq!(desk.get("a"), "\u{feff}1\r\n2\r\n");
}

#[cfg(unix)]
#[tokio::test]
async fn permissions_are_kept_and_respected() {
    use std::{fs, os::unix::fs::PermissionsExt};
    let desk = Desk::new();
    desk.put("a", "1");
    fs::set_permissions(desk.path("a"), fs::Permissions::from_mode(0o750)).unwrap();
    desk.text("write_file", json!({"path": "a", "content": "2"})).await;
    assert_eq!(desk.path("a").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    fs::set_permissions(desk.path("a"), fs::Permissions::from_mode(0o444)).unwrap();
    assert_refused(
        &desk.call("write_file", json!({"path": "a", "content": ""})).await,
        "read-only",
    );
}

#[tokio::test]
async fn an_edit_must_match_exactly_once() {
    let desk = Desk::new();
    desk.put("a", "xxx y y");
    for (old, cause) in [("z", "is not in"), ("y", "2 times"), ("xx", "2 times"), ("", "empty")] {
        let output = desk.call("edit_file", json!({"path": "a", "old": old, "new": "!"})).await;
        assert_refused(&output, cause);
    }
    assert_eq!(desk.get("a"), "xxx y y");
}

#[tokio::test]
async fn concurrent_edits_all_survive() {
    let desk = Desk::new();
    desk.put("a", (0..24).map(|n| format!("<{n}>")).collect::<String>());
    let edit = |n| json!({"path": "a", "old": format!("<{n}>"), "new": "."});
    join_all((0..24).map(|n| desk.text("edit_file", edit(n)))).await;
    assert_eq!(desk.get("a"), ".".repeat(24));
}

#[tokio::test]
async fn a_whole_file_write_from_a_stale_read_is_refused_until_the_file_is_read_again() {
    let desk = Desk::new();
    let (read, write) = (json!({"path": "a"}), json!({"path": "./a", "content": "mine"}));
    desk.put("a", "one");
    let first = desk.call("read_file", read.clone()).await.trace;
    desk.put("a", "one, theirs");
    assert_refused(&desk.call_after(&first, "write_file", write.clone()).await, "has changed");

    let edit = json!({"path": "a", "old": "one", "new": "1"});
    let edited = desk.call_after(&first, "edit_file", edit).await;
    assert!(edited.ok && edited.trace.seen.is_empty(), "an edit must not pass for a fresh read");

    let second = desk.call("read_file", read).await.trace;
    assert!(desk.call_after(&second, "write_file", write).await.ok);
}

#[tokio::test]
async fn a_preview_is_the_diff_and_writes_nothing() {
    let desk = Desk::new();
    desk.put("a", "1\n");
    let call = desk.admit("edit_file", json!({"path": "a", "old": "1", "new": "2"})).await.unwrap();
    let preview = call.preview(CallContext::default()).await;
    assert_eq!(preview, "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+2\n");
    assert_eq!(desk.get("a"), "1\n");
}

#[test]
fn a_dropped_write_is_done_whole_or_not_at_all() {
    let desk = Desk::new();
    let (before, after) = ("a".repeat(200_000), "b".repeat(200_000));
    for head_start in 0..12 {
        desk.put("a", &before);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(async {
            let call = desk.admit("write_file", json!({"path": "a", "content": after})).await;
            let mut write = Box::pin(call.unwrap().run(CallContext::default()));
            (&mut write).now_or_never();
            (0..1 << head_start).for_each(|_| std::thread::yield_now());
        });
        drop(runtime); // waits for the blocking thread
        assert!([&before, &after].contains(&&desk.get("a")));
        assert_eq!(desk.path("").read_dir().unwrap().count(), 1);
    }
}
