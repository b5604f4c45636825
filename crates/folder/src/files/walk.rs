//! Finds the files that an agent may see, in an order that never varies.

use std::{iter, path::Path, vec};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use taskloom_protocol::ToolError;

use super::{
    Workspace,
    disk::{DRAFT_PREFIX, folders_above, join},
    folder::Kind,
};
use crate::Content;

impl Workspace {
    /// The names of the readable files under `start`, at most `depth` folders down. `.gitignore`
    /// files count from the working folder down, but `start` is entered even if one names it.
    pub fn walk(&self, start: &str, depth: Option<usize>) -> impl Iterator<Item = String> {
        self.walk_with(start, depth, true)
    }

    /// As [`walk`](Self::walk), with the files that Git ignores too.
    pub fn walk_all(&self, start: &str, depth: Option<usize>) -> impl Iterator<Item = String> {
        self.walk_with(start, depth, false)
    }

    fn walk_with(
        &self,
        start: &str,
        depth: Option<usize>,
        heeds_gitignore: bool,
    ) -> impl Iterator<Item = String> {
        let mut walk =
            Walk { workspace: self, rules: Vec::new(), open: Vec::new(), depth, heeds_gitignore };
        let mut lone_file = None;
        match self.folder.kind(start) {
            Some(Kind::Folder) => walk.begin_at(start),
            Some(kind) if self.is_visible(start, kind) => lone_file = Some(start.to_owned()),
            _ => {}
        }
        lone_file.into_iter().chain(iter::from_fn(move || walk.next_file()))
    }

    /// The name of an existing file or folder to walk from.
    pub fn start_of_walk(&self, path: Option<&str>) -> Result<String, ToolError> {
        let path = path.unwrap_or(".");
        let name = self.readable(path)?;
        if self.folder.exists(&name) { Ok(name) } else { Err(self.missing(path))? }
    }

    fn is_visible(&self, name: &str, kind: Kind) -> bool {
        match kind {
            Kind::File => !self.is_off_limits(name),
            Kind::Link => self.readable(name).is_ok_and(|target| self.folder.is_file(&target)),
            Kind::Folder | Kind::Special => false,
        }
    }
}

struct Walk<'a> {
    workspace: &'a Workspace,
    /// The `.gitignore` of each folder from the working folder down to the current one.
    rules: Vec<Gitignore>,
    /// The entries that are left in each folder from the start down to the current one.
    open: Vec<vec::IntoIter<(String, Kind)>>,
    depth: Option<usize>,
    heeds_gitignore: bool,
}

impl Walk<'_> {
    fn begin_at(&mut self, start: &str) {
        if !start.is_empty() {
            let above: Vec<_> = folders_above(start).chain([""]).collect();
            self.rules = above.into_iter().rev().map(|folder| self.rules_in(folder)).collect();
        }
        self.enter(start);
    }

    fn enter(&mut self, folder: &str) {
        if self.depth.is_none_or(|depth| self.open.len() < depth) {
            self.rules.push(self.rules_in(folder));
            self.open.push(self.workspace.folder.entries(folder).into_iter());
        }
    }

    fn rules_in(&self, folder: &str) -> Gitignore {
        let file = self.workspace.folder.read(&join(folder, ".gitignore"), Content::MAX_BYTES);
        file.ok().flatten().map_or_else(Gitignore::empty, |bytes| ignore_rules(folder, &bytes))
    }

    fn next_file(&mut self) -> Option<String> {
        loop {
            self.workspace.go_on().ok()?;
            match self.open.last_mut()?.next() {
                None => {
                    self.open.pop();
                    self.rules.pop();
                }
                Some((name, kind)) if self.is_skipped(&name, kind) => {}
                Some((name, Kind::Folder)) => self.enter(&name),
                Some((name, kind)) if self.workspace.is_visible(&name, kind) => return Some(name),
                Some(_) => {}
            }
        }
    }

    fn is_skipped(&self, name: &str, kind: Kind) -> bool {
        let own_name = name.rsplit('/').next().unwrap_or(name);
        let is_folder = kind == Kind::Folder;
        own_name == ".git"
            || own_name.starts_with(DRAFT_PREFIX)
            || is_folder && self.workspace.protectors(name).next().is_some()
            || self.heeds_gitignore && is_ignored(&self.rules, name, is_folder)
    }
}

/// The rules of the `.gitignore` in `folder`, which holds `bytes`.
pub(super) fn ignore_rules(folder: &str, bytes: &[u8]) -> Gitignore {
    let mut rules = GitignoreBuilder::new(Path::new("/").join(folder));
    for line in encoding_rs::UTF_8.decode(bytes).0.lines() {
        // Git, too, passes over a line that it cannot read.
        let _ = rules.add_line(None, line);
    }
    rules.build().unwrap_or_else(|_| Gitignore::empty())
}

/// Whether git would ignore `name`, given the rules of the folders above it, outermost first.
pub(super) fn is_ignored(rules: &[Gitignore], name: &str, is_folder: bool) -> bool {
    let nearest_first = rules.iter().rev().filter(|rules| !rules.is_empty());
    let mut verdicts = nearest_first.map(|it| it.matched(Path::new("/").join(name), is_folder));
    verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
}
