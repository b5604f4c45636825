//! The one rule for what the folder's files are. Listings, searches and globs all go by it, in an
//! order that never varies. It leaves out clutter, hidden files and what a build made.

use std::{collections::HashSet, iter, path::Path, vec};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{
    Workspace,
    disk::{DRAFT_PREFIX, folders_above, join},
    folder::Kind,
};
use crate::Content;

/// What systems, editors and installers leave beside a person's files.
const CLUTTER: &str = "__MACOSX $RECYCLE.BIN lost+found Thumbs.db desktop.ini node_modules \
                       __pycache__ .git .DS_Store .ipynb_checkpoints";
/// How the names of lock files, resource forks and wastebaskets begin.
const CLUTTER_PREFIXES: [&str; 5] = ["~$", ".~lock.", "._", ".Trash", DRAFT_PREFIX];
/// The folders and extensions that are a build's output if Git ignores them. Anything else that it
/// ignores is often the data itself.
const BUILD_FOLDERS: &str =
    "build dist target bin obj vendor coverage htmlcov venv env _site _build deps Pods";
const BUILD_EXTENSIONS: &str = "o a so dll exe class jar pyc map d egg-info";

/// How the name ends of what stands in for a file that is not downloaded.
const ICLOUD: &str = ".icloud";

/// What a walk comes to.
pub(super) enum Entry {
    File(String),
    /// A second name of a file that the walk comes to by itself.
    Alias {
        name: String,
        target: String,
    },
    BrokenLink(String),
    /// A file, or a folder that may hold some, and why it cannot be taken.
    OutOfReach {
        name: String,
        is_folder: bool,
        reason: &'static str,
    },
}

impl Workspace {
    /// The names of the files under `start`, at most `depth` folders down.
    pub fn walk(&self, start: &str, depth: Option<usize>) -> impl Iterator<Item = String> {
        self.entries_under(start, depth, false).filter_map(|entry| match entry {
            Entry::File(name) => Some(name),
            Entry::Alias { .. } | Entry::OutOfReach { .. } | Entry::BrokenLink(_) => None,
        })
    }

    /// `start` itself is entered whatever it is called.
    pub(super) fn entries_under(
        &self,
        start: &str,
        depth: Option<usize>,
        with_hidden: bool,
    ) -> impl Iterator<Item = Entry> {
        let mut walk = Walk {
            workspace: self,
            start: start.to_owned(),
            rules: Vec::new(),
            open: Vec::new(),
            found: Vec::new(),
            linked: HashSet::new(),
            depth,
            with_hidden,
            is_repository: self.folder.exists(".git"),
        };
        match self.folder.kind(start) {
            Some(Kind::Folder) => walk.begin(),
            Some(Kind::File) if !self.is_off_limits(start) => {
                walk.found.push(Entry::File(start.into()))
            }
            _ => {}
        }
        iter::from_fn(move || walk.next_entry())
    }
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry == word)
}

struct Walk<'a> {
    workspace: &'a Workspace,
    start: String,
    /// The `.gitignore` of each folder from the working folder down to the current one.
    rules: Vec<Gitignore>,
    /// The entries that are left in each folder from the start down to the current one.
    open: Vec<vec::IntoIter<(String, Kind)>>,
    /// What is to be given before the walk goes on.
    found: Vec<Entry>,
    /// The folders that links have led to.
    linked: HashSet<String>,
    depth: Option<usize>,
    with_hidden: bool,
    /// In a repository, a hidden file that Git does not ignore is part of the project.
    is_repository: bool,
}

impl Walk<'_> {
    fn begin(&mut self) {
        let start = self.start.clone();
        if !start.is_empty() {
            let above: Vec<_> = folders_above(&start).chain([""]).collect();
            self.rules = above.into_iter().rev().map(|folder| self.rules_in(folder)).collect();
        }
        self.enter(&start, &start);
    }

    /// Goes into `folder`, whose entries are given under `name`.
    fn enter(&mut self, name: &str, folder: &str) {
        if self.depth.is_some_and(|depth| self.open.len() >= depth) {
            return;
        }
        let mut listing = self.workspace.folder.listing(folder);
        if name != folder {
            listing.entries.retain(|(entry, _)| self.workspace.readable(entry).is_ok());
            for (entry, _) in listing.entries.iter_mut().chain(&mut listing.misnamed) {
                *entry = join(name, own_name(entry));
            }
        }
        if listing.is_unreadable {
            self.note(name.to_owned(), true, "it cannot be opened");
        }
        for (entry, kind) in listing.misnamed.into_iter().rev() {
            if !self.is_skipped(&entry, kind) {
                self.note(entry, kind == Kind::Folder, "its name is not UTF-8. Rename it");
            }
        }
        self.rules.push(self.rules_in(name));
        self.open.push(listing.entries.into_iter());
    }

    fn note(&mut self, name: String, is_folder: bool, reason: &'static str) {
        self.found.push(Entry::OutOfReach { name, is_folder, reason });
    }

    fn rules_in(&self, folder: &str) -> Gitignore {
        let file = self.workspace.folder.read(&join(folder, ".gitignore"), Content::MAX_BYTES);
        file.ok().flatten().map_or_else(Gitignore::empty, |bytes| ignore_rules(folder, &bytes))
    }

    fn next_entry(&mut self) -> Option<Entry> {
        loop {
            self.workspace.go_on().ok()?;
            if let Some(entry) = self.found.pop() {
                return Some(entry);
            }
            match self.open.last_mut()?.next() {
                None => {
                    self.open.pop();
                    self.rules.pop();
                }
                Some((name, Kind::File)) if name.ends_with(ICLOUD) => {
                    let (folder, own) = name.split_at(name.len() - own_name(&name).len());
                    let file = own.trim_start_matches('.').trim_end_matches(ICLOUD);
                    self.note(
                        format!("{folder}{file}"),
                        false,
                        "it is only in iCloud. Download it",
                    );
                }
                Some((name, kind)) if self.is_skipped(&name, kind) => {}
                Some((name, Kind::Folder)) if self.linked.is_empty() => self.enter(&name, &name),
                Some((name, Kind::Folder)) => {
                    self.enter(&name, &self.workspace.folder.locate(&name).unwrap_or(name.clone()));
                }
                Some((name, Kind::File)) => return Some(Entry::File(name)),
                Some((name, Kind::Link)) => self.follow(name),
                Some((_, Kind::Special)) => {}
            }
        }
    }

    /// A link counts as what it leads to, unless the walk comes to that anyway.
    fn follow(&mut self, link: String) {
        let folder = &self.workspace.folder;
        let Some(target) = folder.locate(&link) else {
            let reason = "it is a link that leads out of the working folder";
            return match folder.root.join(&link).canonicalize() {
                Ok(end) if !end.starts_with(&folder.root) => self.note(link, end.is_dir(), reason),
                _ => self.found.push(Entry::BrokenLink(link)),
            };
        };
        if Path::new(&self.start).starts_with(&target) || self.workspace.readable(&link).is_err() {
            return;
        }
        match (folder.kind(&target), self.comes_to(&target)) {
            (Some(Kind::File), false) => self.found.push(Entry::File(link)),
            (Some(Kind::File), true) => self.found.push(Entry::Alias { name: link, target }),
            (Some(Kind::Folder), false) if self.linked.insert(target.clone()) => {
                self.enter(&link, &target);
            }
            _ => {}
        }
    }

    /// Whether the walk comes to `name` without a link.
    fn comes_to(&self, name: &str) -> bool {
        let Ok(inside) = Path::new(name).strip_prefix(&self.start) else { return false };
        let steps = inside.iter().count();
        let kind = self.workspace.folder.kind(name).unwrap_or(Kind::File);
        self.depth.is_none_or(|depth| steps <= depth)
            && !self.is_skipped(name, kind)
            && !folders_above(name).take(steps - 1).any(|it| self.is_skipped(it, Kind::Folder))
    }

    fn is_skipped(&self, name: &str, kind: Kind) -> bool {
        let own_name = own_name(name);
        let is_folder = kind == Kind::Folder;
        let is_ignored = || is_ignored(&self.rules, name, is_folder);
        let extension = own_name.rsplit_once('.').map_or("", |(_, extension)| extension);
        let is_clutter = is_among(CLUTTER, own_name)
            || CLUTTER_PREFIXES.iter().any(|prefix| own_name.starts_with(prefix));
        let is_hidden = own_name.starts_with('.') && !self.with_hidden;
        let may_be_built =
            is_among(BUILD_EXTENSIONS, extension) || is_folder && is_among(BUILD_FOLDERS, own_name);
        let has = |mark| self.workspace.folder.exists(&join(name, mark));
        is_clutter
            || is_hidden && (!self.is_repository || is_ignored())
            || may_be_built && is_ignored()
            || match is_folder {
                true => {
                    self.workspace.protectors(name).next().is_some()
                        || has("CACHEDIR.TAG")
                        || has("pyvenv.cfg")
                }
                false => self.workspace.is_off_limits(name),
            }
    }
}

pub(super) fn own_name(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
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
