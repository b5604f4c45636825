//! Puts the assets together as one HTML document, whose policy lets only its own scripts and style
//! apply, and lets no string become markup.
//!
//! The scripts are ES modules, and are not rewritten. An import map holds each as a `data:` URL,
//! under the name by which the others import it.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value, json};

struct Asset {
    path: &'static str,
    text: &'static str,
}

macro_rules! assets {
    ($($path:literal),+ $(,)?) => {
        &[$(Asset { path: $path, text: include_str!(concat!("../../assets/", $path)) }),+]
    };
}

const DAGRE: &str = include_str!("../../assets/vendor/dagre.min.js");
const DAGRE_LICENCE: &str = include_str!("../../assets/vendor/dagre.LICENSE");
const VIEW_STYLES: &[Asset] = assets![
    "view/base.css",
    "view/run.css",
    "view/results.css",
    "view/graph.css",
    "review/review.css"
];
const VIEW_MODULES: &[Asset] = assets![
    "review/cells.js",
    "review/correction.js",
    "review/grid.js",
    "review/panel.js",
    "review/queues.js",
    "review/source.js",
    "review/table.js",
    "view/actions.js",
    "view/analysis.js",
    "view/answer.js",
    "view/boxes.js",
    "view/changes.js",
    "view/detail.js",
    "view/differences.js",
    "view/dom.js",
    "view/files.js",
    "view/format.js",
    "view/given.js",
    "view/graph.js",
    "view/heading.js",
    "view/keyboard.js",
    "view/layout.js",
    "view/memories.js",
    "view/messages.js",
    "view/rows.js",
    "view/run.js",
    "view/search.js",
    "view/tables.js",
    "view/timeline.js",
    "view/usage.js",
    "view/waiting.js",
];

/// What a page adds to the view of a run.
struct Page {
    entry_module: &'static str,
    modules: &'static [Asset],
    styles: &'static [Asset],
    /// The policy's `connect-src`.
    may_connect_to: &'static str,
}

/// The page that reads its data from the service.
pub(super) fn live() -> String {
    let page = Page {
        entry_module: "live/main.js",
        modules: assets![
            "live/api.js",
            "live/change.js",
            "live/folder.js",
            "live/follow.js",
            "live/forms.js",
            "live/list.js",
            "live/main.js",
            "live/rerun.js"
        ],
        styles: assets!["live/live.css"],
        may_connect_to: "'self'",
    };
    page.halves().concat()
}

/// The page that shows a run and connects to nothing: what goes before its data, and what after.
pub(super) fn file() -> [String; 2] {
    let page = Page {
        entry_module: "file.js",
        modules: assets!["file.js"],
        styles: &[],
        may_connect_to: "'none'",
    };
    page.halves()
}

impl Page {
    fn halves(&self) -> [String; 2] {
        let Self { entry_module, may_connect_to, .. } = self;
        let import_map = import_map(VIEW_MODULES.iter().chain(self.modules));
        let style: String = VIEW_STYLES.iter().chain(self.styles).map(|sheet| sheet.text).collect();
        // A module's imports inherit its nonce.
        let nonce = nonce();
        let policy = format!(
            "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; \
             img-src data:; connect-src {may_connect_to}; base-uri 'none'; form-action 'none'; \
             require-trusted-types-for 'script'; trusted-types 'none'"
        );
        let head = format!(
            r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>taskloom</title>
<style nonce="{nonce}">{style}</style>
<script nonce="{nonce}" type="importmap">{import_map}</script>
</head>
<body>
<noscript>This page needs JavaScript. In a terminal, taskloom show prints a run.</noscript>
"#
        );
        let foot = format!(
            r#"
<!-- The next script is dagre. {DAGRE_LICENCE} -->
<script nonce="{nonce}">{DAGRE}</script>
<script nonce="{nonce}" type="module">import "taskloom/{entry_module}";</script>
</body>
</html>
"#
        );
        [head, foot]
    }
}

fn import_map<'a>(modules: impl Iterator<Item = &'a Asset>) -> Value {
    let entry = |module: &Asset| {
        let url = format!("data:text/javascript;base64,{}", BASE64_STANDARD.encode(module.text));
        (format!("taskloom/{}", module.path), url.into())
    };
    json!({"imports": modules.map(entry).collect::<Map<_, _>>()})
}

fn nonce() -> String {
    let mut bytes = [0; 18];
    getrandom::fill(&mut bytes).expect("the system gives random bytes");
    BASE64_STANDARD.encode(bytes)
}
