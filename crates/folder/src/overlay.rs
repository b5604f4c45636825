//! A way to show tools the working folder otherwise than it is, without touching the disk.

use std::{collections::BTreeMap, sync::Arc};

use crate::Content;

/// Files that a call sees otherwise than they are on disk: with other content, or as absent.
///
/// Paths are those of [`FileChange`](crate::FileChange). A folder that holds only absent files is
/// absent too, unless the overlay shows the folder itself. An overlay is cheap to clone, and is
/// copied when a shared one is changed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overlay {
    pub(crate) files: Arc<BTreeMap<String, Option<Content>>>,
}

impl Overlay {
    /// Shows `path` with this content, or as absent.
    pub fn insert(&mut self, path: impl Into<String>, content: Option<Content>) {
        Arc::make_mut(&mut self.files).insert(path.into(), content);
    }

    /// Shows `path` as it is on disk.
    pub fn remove(&mut self, path: &str) {
        if self.files.contains_key(path) {
            Arc::make_mut(&mut self.files).remove(path);
        }
    }

    /// The paths that are overlaid, each with its content or as absent.
    pub fn files(&self) -> &BTreeMap<String, Option<Content>> {
        &self.files
    }

    /// Whether every file is seen as it is on disk.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }
}

impl<P: Into<String>> FromIterator<(P, Option<Content>)> for Overlay {
    fn from_iter<I: IntoIterator<Item = (P, Option<Content>)>>(files: I) -> Self {
        let files = files.into_iter().map(|(path, content)| (path.into(), content));
        Self { files: Arc::new(files.collect()) }
    }
}
