//! Whether an output may be all that is left of a file: a copy, a conversion or an archive of it.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    os::unix::fs::MetadataExt,
    sync::Arc,
};

use crate::{Content, files::Disk};

/// For a file that a run wrote, the files that it may be a copy or an archive of.
pub type Sources = HashMap<String, Arc<BTreeSet<String>>>;

/// What has become of the files that a run only read.
pub(crate) struct Inputs<'a> {
    disk: &'a Disk,
    /// The paths that the run changed itself.
    changed: HashSet<String>,
    /// For each set of sources, one that has gone, and then what the others hold.
    known: HashMap<*const BTreeSet<String>, Option<(String, Vec<Content>)>>,
    /// For each set of sources, when one of them last changed.
    last_saved: HashMap<*const BTreeSet<String>, Option<(i64, i64)>>,
}

impl<'a> Inputs<'a> {
    pub fn new(disk: &'a Disk, changed: HashSet<String>) -> Self {
        Self { disk, changed, known: HashMap::new(), last_saved: HashMap::new() }
    }

    /// One of `sources` that has gone, if `content` was made from them and may be the last of it.
    pub fn gone_from(
        &mut self,
        content: &Content,
        sources: &Arc<BTreeSet<String>>,
    ) -> Option<&str> {
        let Self { disk, changed, known, .. } = self;
        let look = || {
            let mut inputs = sources.iter().filter(|path| !changed.contains(*path));
            let gone = inputs.find(|path| !disk.path_of(path).exists())?;
            let left = sources.iter().filter_map(|path| disk.look(path).ok()?.content);
            Some((gone.clone(), left.collect()))
        };
        let (gone, left) = known.entry(Arc::as_ptr(sources)).or_insert_with(look).as_ref()?;
        let is_spare = content.size() == 0 || left.iter().any(|it| it.digest() == content.digest());
        (!is_spare).then_some(gone)
    }

    /// Whether one of `sources` was saved after the file at `path`, which may then hold its earlier
    /// version.
    pub fn is_outdated(&mut self, path: &str, sources: &Arc<BTreeSet<String>>) -> bool {
        let saved = |name: &str| {
            let file = self.disk.path_of(name).metadata().ok()?;
            Some((file.ctime(), file.ctime_nsec()))
        };
        let inputs = sources.iter().filter(|source| !self.changed.contains(*source));
        let latest = || inputs.filter_map(|source| saved(source)).max();
        *self.last_saved.entry(Arc::as_ptr(sources)).or_insert_with(latest) > saved(path)
    }
}
