//! The one meaning of a glob, which is that of a `.gitignore` line in any letter case: without a
//! slash it matches at any depth, and with one it is a path from where the search starts.

use std::{collections::HashSet, path::Path};

use globset::{GlobBuilder, GlobMatcher};
use taskloom_protocol::{Doubt, DoubtKind, ToolError, text::excerpt};
use unicode_normalization::UnicodeNormalization;

use super::{
    MAX_FILES, Workspace,
    disk::join,
    walk::{Entry, own_name},
};

/// The characters that make a path a glob.
pub const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];
/// How many of the files that cannot be taken get a doubt of their own.
const MOST_NAMED: usize = 10;

/// Gives the names of the files inside a file, if that is an archive or a mail.
pub type MembersOf = fn(&Workspace, &str) -> Result<Vec<String>, String>;

/// What a glob came to.
pub struct Matches {
    /// The folder or file under which they all are.
    pub root: String,
    /// The same glob, from the top of the working folder.
    pub glob: String,
    /// Their names, in order.
    pub files: Vec<String>,
}

/// A glob, split where its wildcards begin.
struct Glob {
    /// What the walk starts from: the root, or the archive that the root is inside.
    on_disk: String,
    root: String,
    pattern: String,
    matcher: GlobMatcher,
}

impl Workspace {
    /// The files under `start` that `pattern` matches. Each that cannot be taken is a doubt.
    pub fn files_matching(
        &mut self,
        start: Option<&str>,
        pattern: &str,
        members_of: MembersOf,
    ) -> Result<Matches, ToolError> {
        let glob = Glob::new(self, start.unwrap_or("."), pattern)?;
        let (mut files, mut aliases, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
        let entries = self.entries_under(&glob.on_disk, glob.depth(), glob.names_hidden());
        for (count, entry) in entries.enumerate() {
            if count.max(files.len()) >= MAX_FILES {
                return Err(format!("there are over {MAX_FILES} files. Name a subfolder.").into());
            }
            match entry {
                Entry::File(name) => {
                    files.extend(glob.is_match(&name).then(|| name.clone()));
                    match glob.reaches_into(&name).then(|| members_of(self, &name)) {
                        Some(Ok(members)) => {
                            files.extend(members.into_iter().filter(|it| glob.is_match(it)));
                        }
                        Some(Err(reason)) => {
                            left_out.push((name, format!("it cannot be opened: {reason}")));
                        }
                        None => {}
                    }
                }
                Entry::Alias { name, target } if glob.is_match(&name) => {
                    aliases.push((name, target));
                }
                Entry::OutOfReach { name, is_folder, reason }
                    if if is_folder { glob.reaches_into(&name) } else { glob.is_match(&name) } =>
                {
                    left_out.push((name, reason.to_owned()));
                }
                // A look at all there is misses nothing by it.
                Entry::BrokenLink(name) if pattern != "*" && glob.is_match(&name) => {
                    left_out.push((name, "it is a broken link".to_owned()));
                }
                Entry::Alias { .. } | Entry::OutOfReach { .. } | Entry::BrokenLink(_) => {}
            }
        }
        self.go_on()?;
        let mut targets = HashSet::new();
        aliases.retain(|(_, target)| !glob.is_match(target) && targets.insert(target.clone()));
        files.extend(aliases.into_iter().map(|(name, _)| name));
        self.trace.doubts.extend(doubts_about(left_out));
        let whole = format!("./{}", join(&globset::escape(&glob.root), &glob.pattern));
        Ok(Matches { root: glob.root, glob: whole, files })
    }
}

fn doubts_about(mut left_out: Vec<(String, String)>) -> impl Iterator<Item = Doubt> {
    let more = left_out.split_off(left_out.len().min(MOST_NAMED));
    let doubt = |message, files| Doubt::new(DoubtKind::Unread, message).about(files);
    let of_the_rest = (!more.is_empty()).then(|| {
        let message = format!("{} more files or folders are left out too.", more.len());
        doubt(message, more.into_iter().map(|(name, _)| name).collect())
    });
    let named = left_out.into_iter().map(move |(name, reason)| {
        doubt(format!("`{}` is left out, since {reason}.", excerpt(&name, 300)), vec![name])
    });
    named.chain(of_the_rest)
}

impl Glob {
    fn new(workspace: &Workspace, start: &str, pattern: &str) -> Result<Self, ToolError> {
        let at_start = locate(workspace, start)?.ok_or_else(|| workspace.missing(start))?;
        let path = match pattern.contains('/') {
            true => pattern.trim_start_matches("./").to_owned(),
            false => format!("**/{pattern}"),
        };
        let plain = &path[..path.find(WILDCARDS).unwrap_or(path.len())];
        let (folder, rest) = path.split_at(plain.rfind('/').map_or(0, |at| at + 1));
        let in_folder = Path::new(start).join(folder.trim_end_matches('/'));
        let ((on_disk, root), pattern) = match locate(workspace, &in_folder.to_string_lossy())? {
            Some(found) => (found, if rest.is_empty() { "**" } else { rest }),
            // It may be there in another letter case.
            None => (at_start, &*path),
        };
        let pattern: String = pattern.nfc().collect();
        let glob =
            GlobBuilder::new(&pattern).case_insensitive(true).literal_separator(true).build();
        Ok(Self { on_disk, root, matcher: glob?.compile_matcher(), pattern })
    }

    /// How many names a match has below the root, if that is fixed.
    fn depth(&self) -> Option<usize> {
        (!self.pattern.contains("**")).then(|| self.pattern.split('/').count())
    }

    fn names_hidden(&self) -> bool {
        self.pattern.split('/').any(|part| part.starts_with('.'))
    }

    fn is_match(&self, name: &str) -> bool {
        let below = if name == self.root { Some(own_name(name)) } else { self.below_root(name) };
        below.is_some_and(|path| self.matcher.is_match(path.nfc().collect::<String>()))
    }

    /// Whether something inside this folder or archive could match.
    fn reaches_into(&self, name: &str) -> bool {
        let steps = self.below_root(name).map_or(0, |path| Path::new(path).iter().count());
        self.depth().is_none_or(|depth| steps < depth)
    }

    fn below_root<'n>(&self, name: &'n str) -> Option<&'n str> {
        Path::new(name).strip_prefix(&self.root).ok()?.to_str()
    }
}

/// The folder or file that `path` is or leads into, and the name of `path` itself.
fn locate(workspace: &Workspace, path: &str) -> Result<Option<(String, String)>, ToolError> {
    let path = path.strip_suffix('/').filter(|path| !path.is_empty()).unwrap_or(path);
    let mut splits = path.match_indices('/').map(|(at, _)| path.split_at(at));
    let (outer, inner) =
        splits.find(|(outer, _)| workspace.folder.is_file(outer)).unwrap_or((path, ""));
    let outer = workspace.readable(outer)?;
    Ok(workspace.folder.exists(&outer).then(|| (outer.clone(), outer + inner)))
}
