//! What a run that read tables leaves to the next: what the tables there hold, and how the awkward
//! ones are read.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};
use taskloom_agent::{CallRecord, ToolAccess};
use taskloom_folder::Overlay;
use taskloom_memory::{Layout, Origin};
use taskloom_protocol::Digest;
use taskloom_tools::{QUERY_TABLE, TableOutline, is_table_file, outline_tables};

/// The arguments of a query that settle how a file is read.
const SETTLING: [&str; 6] = ["sheet", "encoding", "decimal", "dates", "totals", "header"];

/// The table files that a run read.
#[derive(Default)]
pub(super) struct TablesRead {
    folders: BTreeSet<String>,
    /// The files that took arguments to read, with those.
    awkward: BTreeMap<String, (Digest, Map<String, Value>)>,
}

impl TablesRead {
    /// Takes in a call that succeeded.
    pub(super) fn add(&mut self, call: &CallRecord) {
        let mut arguments: Map<_, _> = serde_json::from_str(&call.arguments).unwrap_or_default();
        arguments
            .retain(|name, value| SETTLING.contains(&&**name) && !value.is_null() && value != "");
        let is_query = call.tool == QUERY_TABLE;
        let seen = &call.output.trace.seen;
        for (path, digest) in seen.iter().filter(|(path, _)| is_query || is_table_file(path)) {
            self.folders.insert(path.rsplit_once('/').unwrap_or_default().0.to_owned());
            // Of several files, it is not known which needed them.
            if is_query && !arguments.is_empty() && seen.len() == 1 && call.output.doubts.is_empty()
            {
                self.awkward.insert(path.clone(), (digest.clone(), arguments.clone()));
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.folders.is_empty()
    }

    pub(super) async fn into_layouts(self, access: &ToolAccess) -> Vec<Layout> {
        let origin =
            |files| Origin { folder: access.folder.path.clone(), files, ..Origin::default() };
        let readings = self.awkward.into_iter().map(|(path, (digest, arguments))| Layout {
            subject: format!("reading {path}"),
            text: format!("A query read '{path}' with {}", Value::from(arguments)),
            origin: origin([(path, digest)].into()),
        });
        let (folders, on_disk) = (Vec::from_iter(self.folders), Overlay::default());
        if folders.is_empty() {
            return Vec::new();
        }
        let outlines =
            access.toolbox.in_folder(&on_disk, move |it| Ok(outline_tables(it, &folders)));
        let outlines = outlines.await.unwrap_or_default().into_iter();
        let layout = |TableOutline { path, text, files }| Layout {
            subject: path,
            text,
            origin: origin(files),
        };
        outlines.map(layout).chain(readings).collect()
    }
}
