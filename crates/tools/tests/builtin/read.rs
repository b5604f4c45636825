use serde_json::json;
use taskloom_protocol::Digest;
use taskloom_tool::CallContext;

use crate::support::{Desk, SECRET, assert_refused};

#[tokio::test]
async fn a_file_reads_the_same_however_it_was_saved() {
    let desk = Desk::new();
    let utf16 = "\u{feff}报价\nb\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [Vec::from("报价\nb"), "\u{feff}报价\r\nb\r\n".into(), utf16] {
        desk.put("文件/a.txt", &bytes);
        let output = desk.call("read_file", json!({"path": "./文件/../文件/a.txt"})).await;
        assert_eq!(output.text, "报价\nb");
        assert_eq!(output.trace.seen["文件/a.txt"], Digest::of(&bytes));
    }
}

#[tokio::test]
async fn following_the_pages_gives_the_whole_file() {
    let desk = Desk::new();
    let lines: String = (0..4_000).map(|number| format!("line {number}\n")).collect();
    let content = lines + &"用🙂".repeat(5_000);
    desk.put("big.txt", &content);
    let (mut whole, mut offset) = (String::new(), Some(1));
    while let Some(at) = offset {
        let page = desk.text("read_file", json!({"path": "big.txt", "offset": at})).await;
        assert!(page.len() < 12_000);
        let (body, footer) = page.rsplit_once('\n').unwrap();
        whole += body;
        offset =
            footer.split_once("offset=").map(|(_, n)| n[..n.len() - 2].parse::<u32>().unwrap());
    }
    assert_eq!(whole.replace('\n', ""), content.replace('\n', ""));
    let part = desk.text("read_file", json!({"path": "big.txt", "offset": 2, "limit": 1})).await;
    assert_eq!(part, "line 1\n[Lines 2-2 of 4005. For more, use offset=3.]");
}

#[tokio::test]
async fn what_is_not_text_is_named() {
    let desk = Desk::with(json!({"files": {"max_file_mb": 1}}), vec![]);
    desk.put("a/photo.txt", b"\x89PNG\r\n");
    desk.put("blob", [0; 64]);
    desk.put("big", "a".repeat(1_000_001));
    for (path, cause) in [
        ("a/photo.txt", "PNG image"),
        ("blob", "binary"),
        ("big", "limit of 1 MB"),
        ("a", "folder"),
        ("absent", "does not exist"),
    ] {
        assert_refused(&desk.call("read_file", json!({"path": path})).await, cause);
    }
}

fn project() -> Desk {
    let desk = Desk::new();
    desk.put(".gitignore", "*.o\n*.MD\nbuild/\n");
    for name in "z.MD src/b.md src/a.rs src/x.o build/out .git/HEAD .env home/db".split(' ') {
        desk.put(name, format!("first\nTotal of {name}\n"));
    }
    desk
}

#[tokio::test]
async fn listing_is_sorted_and_leaves_out_build_output_and_what_is_off_limits() {
    let desk = project();
    for (arguments, expected) in [
        (json!({}), ".gitignore\nsrc/a.rs\nsrc/b.md\nz.MD"),
        (json!({"glob": "*.md"}), "src/b.md\nz.MD"),
        (json!({"path": "src"}), "src/a.rs\nsrc/b.md"),
        (json!({"path": "build"}), "build/out"),
        (json!({"offset": 4}), "z.MD\n[Files 4-4 of 4.]"),
    ] {
        assert_eq!(desk.text("list_files", arguments).await, expected);
    }
    assert_eq!(
        desk.toolbox.list_folder(&Default::default(), 4).await.to_string(),
        ".gitignore\nsrc/a.rs\nsrc/b.md\nz.MD\n(4 of 4 files, 84 bytes together)"
    );
}

#[tokio::test]
async fn search_gives_the_place_of_each_match() {
    let desk = project();
    assert_eq!(
        desk.text("search_files", json!({"pattern": "total"})).await,
        "src/a.rs:2: Total of src/a.rs\nsrc/b.md:2: Total of src/b.md\nz.MD:2: Total of z.MD"
    );
    let in_one = desk.text("search_files", json!({"pattern": "^f", "path": "z.MD"})).await;
    assert_eq!(in_one, "z.MD:1: first");
    assert_refused(&desk.call("search_files", json!({"pattern": "("})).await, "unclosed group");
}

#[tokio::test]
async fn search_shows_the_lines_around_a_match_and_counts_many_matches() {
    let desk = Desk::new();
    desk.put("a.txt", "one\ntwo\nthree\nfour\nfive\nsix");
    let search = async |arguments| desk.text("search_files", arguments).await;
    assert_eq!(
        search(json!({"pattern": "two|six", "context": 1})).await,
        "    one\na.txt:2: two\n    three\n    five\na.txt:6: six"
    );
    assert!(search(json!({"pattern": "."})).await.ends_with("six\n[6 matches.]"));
}

#[tokio::test]
async fn another_encoding_is_read_when_it_is_named() {
    let desk = Desk::new();
    desk.put("a.txt", b"caf\xe9");
    let read = |encoding| desk.call("read_file", json!({"path": "a.txt", "encoding": encoding}));
    let wrong = read(Some("utf-8")).await.text;
    assert!(wrong.starts_with("caf\u{fffd}\n[") && wrong.contains("`encoding`"), "{wrong}");
    assert_eq!(read(Some("Latin1")).await.text, "café");
    assert_refused(&read(Some("ansi")).await, "windows-1252");
}

#[tokio::test]
async fn an_encoding_that_nothing_declares_is_detected() {
    let desk = Desk::new();
    for (label, text) in [
        ("windows-1252", "Müller und Möller zahlen 40 € für die Straße."),
        ("windows-1250", "Příliš žluťoučký kůň úpěl ďábelské ódy."),
        ("windows-1251", "Арендная плата вносится каждый месяц."),
        ("gbk", "承租人应当按月支付租金，不得拖欠。"),
        ("shift_jis", "賃借人は毎月の家賃を支払うものとします。"),
        ("euc-kr", "임차인은 매월 임대료를 지급하여야 한다."),
    ] {
        let encoding = encoding_rs::Encoding::for_label(label.as_bytes()).expect("an encoding");
        desk.put("a.txt", encoding.encode(text).0);
        assert_eq!(desk.text("read_file", json!({"path": "a.txt"})).await, text);
        let found = desk.text("search_files", json!({"pattern": text})).await;
        assert_eq!(found, format!("a.txt:1: {text}"));
    }
}

#[tokio::test]
async fn a_stray_byte_does_not_garble_the_rest_of_a_utf8_file() {
    let desk = Desk::new();
    desk.put("a.txt", ["Müller, café ".as_bytes(), b"\xe9"].concat());
    let read = desk.call("read_file", json!({"path": "a.txt"})).await;
    assert!(read.text.starts_with("Müller, café \u{fffd}\n["), "{}", read.text);
    assert_eq!(read.doubts[0].kind, taskloom_protocol::DoubtKind::Garbled);
    let found = desk.text("search_files", json!({"pattern": "thé"})).await;
    assert!(found.contains("not being UTF-8: a.txt"), "{found}");
}

#[tokio::test]
async fn the_matches_of_many_files_page_in_order() {
    let desk = Desk::new();
    (100..400).for_each(|number| desk.put(&number.to_string(), "hit\nhit"));
    let last = desk.text("search_files", json!({"pattern": "hit", "offset": 598})).await;
    assert_eq!(last, "398:2: hit\n399:1: hit\n399:2: hit\n[Matches 598-600 of 600.]");
}

#[tokio::test]
async fn a_listing_gives_every_path_as_data_to_a_caller_that_wants_it() {
    let desk = Desk::new();
    let mut names: Vec<_> = (100..400).map(|number| format!("{number}.txt")).collect();
    names.iter().for_each(|name| desk.put(name, ""));
    desk.put("other.md", "");
    desk.put(&format!("{SECRET}.txt"), "");
    names.push("[redacted].txt".into());
    let list = |wants_data| {
        let context = CallContext { wants_data, result_tokens: Some(200), ..Default::default() };
        desk.call_in(context, "list_files", json!({"glob": "*.txt"}))
    };
    let output = list(true).await;
    assert_eq!(output.text, names.join("\n"));
    assert_eq!(output.data, Some(json!(names)));
    let for_model = list(false).await;
    assert!(for_model.text.contains("of 301. For more"), "{}", for_model.text);
    assert_eq!(for_model.data, None);
}
