use std::{fs, os::unix::fs::MetadataExt};

use serde_json::json;
use taskloom_folder::{Content, FileChange, changes::diff};
use taskloom_protocol::Digest;

use crate::support::Desk;

async fn write(desk: &Desk, changes: &mut Vec<FileChange>, path: &str, content: &str) {
    let output = desk.call("write_file", json!({"path": path, "content": content})).await;
    changes.extend(output.trace.changes);
}

#[tokio::test]
async fn changes_are_shown_net_and_undone_once() {
    let (desk, mut changes) = (Desk::new(), Vec::new());
    desk.put("old", "1\n");
    for (path, content) in [("old", "2\n"), ("new", "x\n"), ("old", "3\n")] {
        write(&desk, &mut changes, path, content).await;
    }
    let expected = "--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+x\n\
                    --- a/old\n+++ b/old\n@@ -1 +1 @@\n-1\n+3\n";
    assert_eq!(diff(&changes), expected);
    changes.reverse();
    assert_eq!(diff(&changes), expected, "concurrent tasks may record in any order");
    for _ in 0..2 {
        assert_eq!(desk.undo(&changes), []);
        assert!(desk.get("old") == "1\n" && !desk.path("new").exists());
    }
}

#[tokio::test]
async fn a_file_that_someone_else_changed_is_left_alone() {
    let (desk, mut changes) = (Desk::new(), Vec::new());
    for path in ["after", "between", "untouched"] {
        write(&desk, &mut changes, path, "run\n").await;
    }
    desk.put("between", "run\nuser\n");
    write(&desk, &mut changes, "between", "run\nuser\nrun\n").await;
    desk.put("after", "run\nuser\n");

    let refused = desk.undo(&changes);
    assert!(
        matches!(&refused[..], [(_, a), (_, b)] if a.contains("since") && b.contains("between"))
    );
    assert_eq!([desk.get("after"), desk.get("between")], ["run\nuser\n", "run\nuser\nrun\n"]);
    assert!(!desk.path("untouched").exists());
    assert!(!diff(&changes).contains("+user"));
}

fn change(path: &str, before: Option<Content>, after: Option<Content>) -> FileChange {
    FileChange::new(path, before, after)
}

#[test]
fn every_kind_of_content_is_stored_whole_and_text_as_a_string() {
    let released = json!({"path": "a", "before": null, "after": "text"});
    let read: FileChange = serde_json::from_value(released.clone()).expect("a released record");
    assert_eq!(read, FileChange::guessed("a".into(), None, Some("text".into())));
    assert_eq!(json!(read), released);

    let large = vec![b'x'; Content::MAX_BYTES as usize + 1];
    for (bytes, is_kept) in [(&b"text"[..], true), (b"\xff", true), (b"a\0", true), (&large, false)]
    {
        for executable in [false, true] {
            let stored = json!(Content::new(bytes).executable(executable));
            let read: Content = serde_json::from_value(stored).expect("a content");
            assert_eq!(*read.digest(), Digest::of(bytes));
            assert_eq!(read.bytes(), is_kept.then_some(bytes));
            assert_eq!((read.size(), read.is_executable()), (bytes.len() as u64, executable));
        }
    }
}

#[test]
fn binary_deleted_and_large_files_are_shown_and_undone() {
    let desk = Desk::new();
    let large = Content::new(vec![b'x'; Content::MAX_BYTES as usize + 1]);
    desk.put("image", b"\xff2");
    desk.put("large", "small\n");
    desk.put("swap/inner", "1\n");
    let changes = [
        change("image", Some(Content::new(b"\xff")), Some(Content::new(b"\xff2"))),
        change("large", Some(large), Some("small\n".into())),
        change("run.sh", Some(Content::from("ls\n").executable(true)), None),
        change("swap", Some(Content::new(b"\0")), None),
        change("swap/inner", None, Some("1\n".into())),
    ];
    let expected = "Changed image (from 1 to 2 bytes; not UTF-8 text)\n\
        Changed large (from 10000001 to 6 bytes; too large or too secret to show)\n\
        --- a/run.sh\n+++ /dev/null\n@@ -1 +0,0 @@\n-ls\n\
        Deleted swap (1 bytes; not UTF-8 text)\n\
        --- /dev/null\n+++ b/swap/inner\n@@ -0,0 +1 @@\n+1\n";
    assert_eq!(diff(&changes), expected);

    let reason = "no copy of what it held is left";
    for _ in 0..2 {
        assert_eq!(desk.undo(&changes), [("large".to_owned(), reason.to_owned())]);
    }
    assert_eq!(fs::read(desk.path("image")).expect("the image"), b"\xff");
    assert_eq!(["large", "run.sh", "swap"].map(|it| desk.get(it)), ["small\n", "ls\n", "\0"]);
    assert_ne!(desk.path("run.sh").metadata().expect("the script").mode() & 0o100, 0);
}
