//! What the file tools keep out of. "Outside" is the test's own temporary folder.

use serde_json::json;

use crate::support::{Desk, SECRET, assert_refused};

async fn assert_untouchable(desk: &Desk, path: &str, cause: &str) {
    for (tool, arguments) in [
        ("read_file", json!({"path": path})),
        ("list_files", json!({"path": path})),
        ("search_files", json!({"path": path, "pattern": "."})),
        ("query_table", json!({"path": path})),
        ("write_file", json!({"path": path, "content": "x"})),
        ("edit_file", json!({"path": path, "old": "private", "new": "x"})),
    ] {
        assert_refused(&desk.call(tool, arguments).await, cause);
    }
}

#[tokio::test]
async fn paths_stay_inside_the_working_folder() {
    let desk = Desk::new();
    desk.put("../other.txt", "private");
    let absolute = desk.outside.path().join("other.txt");
    for path in ["../other.txt", "../new.txt", "new/../../other.txt", absolute.to_str().unwrap()] {
        assert_untouchable(&desk, path, "outside the working folder").await;
    }
    desk.put("a.txt", "inside");
    assert_eq!(desk.text("read_file", json!({"path": desk.path("a.txt")})).await, "inside");
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_counts_as_the_file_that_it_leads_to() {
    let desk = Desk::new();
    for name in ["../other.txt", ".env", "real.txt"] {
        desk.put(name, "private");
    }
    let links = [("..", "up"), ("../absent", "broken"), (".env", "plain"), ("real.txt", "alias")];
    for (target, link) in links {
        std::os::unix::fs::symlink(target, desk.path(link)).unwrap();
    }
    assert_untouchable(&desk, "up/other.txt", "outside").await;
    assert_untouchable(&desk, "broken", "broken link").await;
    assert_untouchable(&desk, "plain", "off limits").await;
    assert_eq!(
        desk.text("list_files", json!({})).await,
        "real.txt\n[`up` is left out, since it is a link that leads out of the working folder.]"
    );
    let named = desk.text("list_files", json!({"glob": "./{alias,broken}"})).await;
    assert_eq!(named, "alias\n[`broken` is left out, since it is a broken link.]");
    desk.text("write_file", json!({"path": "alias", "content": "new"})).await;
    assert!(desk.path("alias").is_symlink() && desk.get("real.txt") == "new");
}

#[tokio::test]
async fn key_files_and_the_home_are_off_limits() {
    let desk = Desk::with(json!({"files": {"deny": ["hr/"], "allow": ["talk.key"]}}), vec![]);
    for path in [".env", "app/.ENV.local", "tls/a.pem", ".ssh/config", "home/db", "hr/pay.csv"] {
        desk.put(path, "private");
        assert_untouchable(&desk, path, "off limits").await;
    }
    for path in [".env.example", "talk.key"] {
        desk.put(path, "public");
        assert_eq!(desk.text("read_file", json!({"path": path})).await, "public");
    }
}

#[tokio::test]
async fn what_can_start_programs_is_never_written() {
    let desk = Desk::with(json!({"tool_dirs": ["tools"]}), vec![]);
    for path in [".git/hooks/a", "sub/.GIT/a", "config.toml", "home/new", "tools/a.toml"] {
        let output = desk.call("write_file", json!({"path": path, "content": "x"})).await;
        assert_refused(&output, "never written");
        assert!(!desk.path(path).exists());
    }
}

#[tokio::test]
async fn a_file_that_holds_a_key_is_not_rewritten() {
    let desk = Desk::new();
    desk.put("run.sh", format!("KEY={SECRET}\nrun"));
    let output = desk.call("edit_file", json!({"path": "run.sh", "old": "run", "new": "go"})).await;
    assert_refused(&output, "keys");
    assert_eq!(output.trace.changes, []);
}
