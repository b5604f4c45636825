//! The parts of a `.git`, by the names that changes have.

/// The `.git` that `name` is or lies in.
pub(crate) fn holding(name: &str) -> Option<&str> {
    let mut ends = name.match_indices('/').map(|(slash, _)| slash).chain([name.len()]);
    ends.find_map(|end| Some(&name[..end]).filter(|it| *it == ".git" || it.ends_with("/.git")))
}

/// Whether it is a branch, a log or the like. The rest are objects, which never change, and which
/// any later commit may need.
pub(crate) fn is_state(name: &str) -> bool {
    holding(name).is_some_and(|repository| {
        let inside = &name[repository.len()..];
        let is_branch = inside.contains("/refs/") || inside.starts_with("/logs/");
        !name.ends_with('/') && (is_branch || !inside.contains("/objects/"))
    })
}
