//! A file tool over a disk and an overlay must behave as it does over a folder really made so.

use std::{collections::BTreeMap, fs, os::unix::fs::symlink};

use fastrand::Rng;
use serde_json::{Value, json};
use taskloom_folder::{Content, FileChange, Overlay};
use taskloom_tool::CallContext;

use crate::support::Desk;

const FILES: &str =
    "a.txt b.csv .gitignore .env d/a.txt d/b.csv d/.gitignore d/e/c.txt d.txt f/g/h.csv f/i";
const OTHER_PATHS: &str =
    ". d d/e f f/g link folder-link folder-link/c.txt d/../a.txt a.txt/x a.tx";
const CONTENTS: [&[u8]; 8] = [
    b"k,v\nx,1\ny,2\n",
    b"k,v\nz,5\n",
    b"one\r\ntwo\r\n",
    b"*.csv\n",
    b"e/\n!b.csv\n/a.txt\n",
    b"",
    b"\0\xff\0\x01",
    b"one x\n",
];

fn pick<'a>(rng: &mut Rng, words: &'a str) -> &'a str {
    rng.choice(words.split(' ').collect::<Vec<_>>()).expect("a word")
}

fn content(rng: &mut Rng) -> Option<Content> {
    rng.choice(CONTENTS).filter(|_| rng.bool()).map(Content::new)
}

fn desk_with(files: &BTreeMap<&str, Option<Content>>) -> Desk {
    let desk = Desk::new();
    for (name, content) in files {
        content.iter().filter_map(Content::bytes).for_each(|bytes| desk.put(name, bytes));
    }
    symlink("d/a.txt", desk.path("link")).expect("a link");
    symlink("d/e", desk.path("folder-link")).expect("a link");
    desk
}

fn random_call(rng: &mut Rng) -> (&'static str, Value) {
    let paths = if rng.u8(..3) == 0 { OTHER_PATHS } else { FILES };
    let (path, start) = (pick(rng, paths), pick(rng, OTHER_PATHS));
    match rng.u8(..8) {
        0 => ("list_files", json!({})),
        1 => ("list_files", json!({"path": start})),
        2 => ("search_files", json!({"pattern": "x|one"})),
        3 => ("search_files", json!({"pattern": ".", "path": path})),
        4 => ("read_file", json!({"path": path})),
        5 => ("query_table", json!({"path": path, "sql": "SELECT sum(v) FROM data"})),
        6 => ("edit_file", json!({"path": path, "old": "one", "new": "1"})),
        _ => ("write_file", json!({"path": pick(rng, FILES), "content": "one x\n"})),
    }
}

#[tokio::test]
async fn tools_over_an_overlay_behave_as_over_a_folder_made_so() {
    let mut writes = 0;
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        let on_disk: BTreeMap<_, _> = FILES.split(' ').map(|name| (name, content(rng))).collect();
        let overlaid = Vec::from_iter(FILES.split(' ').filter(|_| rng.bool()));
        let overlaid: BTreeMap<_, _> = overlaid.into_iter().map(|it| (it, content(rng))).collect();
        let made = desk_with(&on_disk.clone().into_iter().chain(overlaid.clone()).collect());
        let desk = desk_with(&on_disk);
        let mut overlay = Overlay::from_iter(overlaid);

        for _ in 0..16 {
            let (tool, arguments) = random_call(rng);
            let case = format!("seed {seed}: {tool} {arguments}");
            let expected = made.call(tool, arguments.clone()).await;
            let real = |path: &str| fs::read(desk.path(path)).ok().map(Content::new);
            let before = expected.trace.changes.first().and_then(|change| real(&change.path));
            let call = desk.admit(tool, arguments).await.expect("valid arguments");
            let context = CallContext { overlay: overlay.clone(), ..CallContext::default() };
            let mut output = call.run(context).await;

            assert_eq!(output.trace.changes.len(), expected.trace.changes.len(), "{case}");
            for (change, clean) in output.trace.changes.iter_mut().zip(&expected.trace.changes) {
                assert_eq!((&change.before, &change.after), (&before, &real(&change.path)));
                change.before.clone_from(&clean.before);
                overlay.remove(&change.path);
                writes += 1;
            }
            assert_eq!(output, expected, "{case}");
        }
        let listing = desk.toolbox.list_folder(&overlay, 5).await.to_string();
        assert_eq!(
            listing,
            made.toolbox.list_folder(&Default::default(), 5).await.to_string(),
            "seed {seed}"
        );
    }
    assert!(writes > 100, "only {writes} writes were tried");
}

#[tokio::test]
async fn a_write_under_an_overlay_previews_the_disk_and_spares_it_if_it_can() {
    let desk = Desk::new();
    desk.put("out", "earlier\n");
    let modified = || desk.path("out").metadata().and_then(|it| it.modified()).expect("a time");
    let written_at = modified();
    let overlay = Overlay::from_iter([("out", None)]);
    let context = || CallContext { overlay: overlay.clone(), ..CallContext::default() };
    let write = |text| desk.admit("write_file", json!({"path": "out", "content": text}));

    let preview = write("new\n").await.expect("a call").preview(context()).await;
    assert_eq!(preview, "--- a/out\n+++ b/out\n@@ -1 +1 @@\n-earlier\n+new\n");

    let output = write("earlier\n").await.expect("a call").run(context()).await;
    assert!(output.text.starts_with("Created"), "{}", output.text);
    let same = Some(Content::from("earlier\n"));
    let change = FileChange::new("out", same.clone(), same);
    assert_eq!((output.trace.changes, modified()), (vec![change], written_at));
}
