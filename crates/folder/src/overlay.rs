//! A way to show tools the working folder otherwise than it is, without touching the disk.

use std::ops::Bound;

use rpds::{RedBlackTreeMapSync, RedBlackTreeSetSync};

use crate::{Content, files::disk::join};

/// Files that a call sees otherwise than they are on disk: with other content, or as absent.
///
/// Paths are those of [`FileChange`](crate::FileChange). A folder that holds only absent files is
/// absent too, unless the overlay shows the folder itself. Each call has a clone, and clones share
/// all that they have not changed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overlay {
    files: RedBlackTreeMapSync<String, Option<Content>>,
    /// Those that are not absent, which are mostly few.
    shown: RedBlackTreeSetSync<String>,
}

impl Overlay {
    /// Shows `path` with this content, or as absent.
    pub fn insert(&mut self, path: impl Into<String>, content: Option<Content>) {
        let path = path.into();
        match content {
            Some(_) => self.shown.insert_mut(path.clone()),
            None => _ = self.shown.remove_mut(&path),
        }
        self.files.insert_mut(path, content);
    }

    /// Shows `path` as it is on disk.
    pub fn remove(&mut self, path: &str) {
        if self.files.contains_key(path) {
            self.files.remove_mut(path);
            self.shown.remove_mut(path);
        }
    }

    /// If `path` is overlaid, its content or that it is absent.
    pub fn get(&self, path: &str) -> Option<&Option<Content>> {
        self.files.get(path)
    }

    /// The paths that are overlaid, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&String, &Option<Content>)> {
        self.files.iter()
    }

    /// Whether every file is seen as it is on disk.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// The overlaid paths that lie in `folder`, at any depth.
    pub(crate) fn paths_under(&self, folder: &str) -> impl Iterator<Item = &str> + use<'_> {
        let prefix = join(folder, "");
        let paths = self.files.range(prefix.clone()..).map(|(path, _)| path.as_str());
        paths.take_while(move |path| path.starts_with(&prefix))
    }

    /// Whether one of those is not absent.
    pub(crate) fn shows_any_under(&self, folder: &str) -> bool {
        let prefix = join(folder, "");
        let mut paths = self.shown.range::<str, _>((Bound::Included(&*prefix), Bound::Unbounded));
        paths.next().is_some_and(|path| path.starts_with(&prefix))
    }
}

impl<P: Into<String>> FromIterator<(P, Option<Content>)> for Overlay {
    fn from_iter<I: IntoIterator<Item = (P, Option<Content>)>>(files: I) -> Self {
        let mut overlay = Self::default();
        files.into_iter().for_each(|(path, content)| overlay.insert(path, content));
        overlay
    }
}
