//! The working folder at a glance, for a planner: every folder, and as many names as there is room
//! for, shared out among them.

use std::{cmp::Reverse, collections::BTreeMap, fmt, path::Path};

use super::{MAX_FILES, MembersOf, Workspace};

/// Past this many folders, the deepest are counted with the folder above them.
const MAX_FOLDERS: usize = 100;
const MAX_TYPES_IN_FOLDER: usize = 5;
const FEW_NAMES: usize = 5;

/// What the working folder holds. It displays as a model should read it.
#[derive(Clone, Debug, Default)]
pub struct FolderListing {
    /// By path. Empty for the top.
    folders: BTreeMap<String, FolderSummary>,
    /// How many more folders there are than can be shown.
    folders_left_out: usize,
    file_count: usize,
    /// The size of the files that are named.
    named_bytes: u64,
    /// Why the folder could not be listed.
    failure: Option<String>,
}

#[derive(Clone, Debug, Default)]
struct FolderSummary {
    /// How many files have each extension.
    types: BTreeMap<String, usize>,
    /// The paths of some files, or of all.
    names: Vec<String>,
}

impl FolderListing {
    /// Lists `workspace` with at most `max_names` names.
    pub fn of(workspace: &Workspace, max_names: usize, members_of: MembersOf) -> Self {
        let with_members =
            |name: String| members_of(workspace, &name).into_iter().flatten().chain([name]);
        let files = workspace.walk("", None).flat_map(with_members);
        let mut files: Vec<_> = files.take(MAX_FILES).collect();
        if files.len() == MAX_FILES {
            // One huge folder must not hide the files at the top.
            files.retain(|file| file.contains('/'));
            files.extend(workspace.walk("", Some(1)).take(MAX_FILES));
        }
        let surroundings = &workspace.files.surroundings;
        let files: Vec<_> = files.into_iter().map(|file| surroundings.redact(file)).collect();
        let mut groups = Vec::from_iter(by_folder(&files));
        // The folders nearest the top come first wherever there is no room for all.
        groups.sort_by_key(|(folder, _)| Path::new(folder).iter().count());
        let folders_left_out = groups.len().saturating_sub(MAX_FOLDERS);
        if files.len() > max_names {
            groups.truncate(MAX_FOLDERS);
        }
        let shares = share_out(max_names, &groups);
        let folders = groups.into_iter().zip(shares);
        let folders = folders
            .map(|((path, files), share)| (path.to_owned(), FolderSummary::of(files, share)));
        let mut listing = Self {
            folders: folders.collect(),
            folders_left_out,
            file_count: files.len(),
            ..Self::default()
        };
        listing.named_bytes = listing.names().filter_map(|name| workspace.folder.size(name)).sum();
        listing
    }

    /// The listing of a folder that could not be listed.
    pub fn failed(reason: String) -> Self {
        Self { failure: Some(reason), ..Self::default() }
    }

    /// The paths of the files that the listing names: all of them, if there was room.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.folders.values().flat_map(|folder| &folder.names).map(String::as_str)
    }
}

/// The files by their folder, cut to the greatest depth at which the folders are few enough.
fn by_folder(files: &[String]) -> BTreeMap<&str, Vec<&str>> {
    let at_depth = |depth: usize| {
        let mut folders = BTreeMap::<_, Vec<_>>::new();
        for file in files {
            let end = file.match_indices('/').take(depth).last().map_or(0, |(at, _)| at);
            folders.entry(&file[..end]).or_default().push(file.as_str());
        }
        folders
    };
    let deepest = files.iter().map(|file| file.matches('/').count()).max().unwrap_or(0);
    let deeper = (2..=deepest).map(at_depth).take_while(|folders| folders.len() <= MAX_FOLDERS);
    deeper.last().unwrap_or_else(|| at_depth(1))
}

/// How many names each group gets. Each gets a few, and then small groups are named whole: a large
/// one mostly holds files of one kind, of which more names tell little. The rest is dealt out evenly.
fn share_out(mut names: usize, groups: &[(&str, Vec<&str>)]) -> Vec<usize> {
    let sizes = Vec::from_iter(groups.iter().map(|(_, files)| files.len()));
    let mut shares = vec![0; sizes.len()];
    deal(&mut names, &mut shares, &sizes, FEW_NAMES);
    let mut by_size = Vec::from_iter(0..sizes.len());
    by_size.sort_by_key(|&group| sizes[group]);
    for group in by_size {
        if let Some(left) = names.checked_sub(sizes[group] - shares[group]) {
            (names, shares[group]) = (left, sizes[group]);
        }
    }
    let rounds = names;
    deal(&mut names, &mut shares, &sizes, rounds);
    shares
}

/// In each round, gives one of `names` to each group that has a file left.
fn deal(names: &mut usize, shares: &mut [usize], sizes: &[usize], rounds: usize) {
    for _ in 0..rounds.min(sizes.iter().copied().max().unwrap_or(0)) {
        for (share, size) in shares.iter_mut().zip(sizes) {
            if *names > 0 && *share < *size {
                *share += 1;
                *names -= 1;
            }
        }
    }
}

fn extension(path: &str) -> String {
    let extension = Path::new(path).extension().map(|it| it.to_string_lossy().to_lowercase());
    extension.filter(|it| (1..=10).contains(&it.len())).unwrap_or_else(|| "other".into())
}

impl FolderSummary {
    /// Names one file of each type before a second of any, so that a lone one is not hidden.
    fn of(files: Vec<&str>, max_names: usize) -> Self {
        let mut types = BTreeMap::<_, usize>::new();
        let ranked = files.into_iter().map(|file| {
            let count = types.entry(extension(file)).or_default();
            *count += 1;
            (*count, file)
        });
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        let mut names: Vec<_> = ranked.iter().take(max_names).map(|it| it.1.to_owned()).collect();
        names.sort();
        Self { types, names }
    }

    fn counts(&self) -> String {
        let mut types = Vec::from_iter(&self.types);
        types.sort_by_key(|(_, count)| Reverse(**count));
        let (common, rare) = types.split_at(types.len().min(MAX_TYPES_IN_FOLDER));
        let mut counts: Vec<_> = common.iter().map(|(kind, n)| format!("{n} {kind}")).collect();
        if !rare.is_empty() {
            counts.push(format!("{} more", rare.iter().map(|(_, count)| *count).sum::<usize>()));
        }
        counts.join(", ")
    }
}

/// A path on each line, and a total on the last. Folders have lines only if some files have none.
impl fmt::Display for FolderListing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(failure) = &self.failure {
            return write!(f, "({failure})");
        }
        let mut names = Vec::from_iter(self.names());
        let named = names.len();
        if named == self.file_count {
            names.sort();
            names.iter().try_for_each(|name| writeln!(f, "{name}"))?;
        } else {
            for (path, folder) in &self.folders {
                let path = if path.is_empty() { "." } else { path };
                writeln!(f, "[{path}/ holds {}]", folder.counts())?;
                folder.names.iter().try_for_each(|name| writeln!(f, "{name}"))?;
            }
            if self.folders_left_out > 0 {
                writeln!(f, "[and {} more folders]", self.folders_left_out)?;
            }
        }
        let at_least = if self.file_count >= MAX_FILES { "at least " } else { "" };
        write!(
            f,
            "({named} of {at_least}{} files, {} bytes together)",
            self.file_count, self.named_bytes
        )
    }
}

#[cfg(test)]
mod tests {
    use super::share_out;

    #[test]
    fn a_small_folder_is_named_whole_beside_large_ones() {
        let groups = [1, 52, 26, 52].map(|size| ("", vec![""; size]));
        assert_eq!(share_out(60, &groups), [1, 17, 26, 16]);
        assert_eq!(share_out(3, &groups), [1, 1, 1, 0]);
    }
}
