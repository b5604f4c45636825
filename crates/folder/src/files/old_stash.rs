//! Brings back the files that version 0.1.1 had moved to its home when it was killed in a rerun.

use std::{fs, io, path::Path};

use serde::Deserialize;
use taskloom_protocol::Digest;

use super::disk::{Disk, Source};
use crate::Content;

/// One entry of a stash's list. The real file is stashed under the entry's index.
#[derive(Deserialize)]
struct Swap {
    path: String,
    shown: Option<Content>,
}

/// Puts each stashed file of `workdir` back, or beside the one that has taken its place.
pub fn recover(home: &Path, workdir: &Path) -> io::Result<()> {
    let Ok(disk) = Disk::open(workdir) else { return Ok(()) };
    let name = Digest::of(disk.root.as_os_str().as_encoded_bytes());
    let stash = home.join("stash").join(name.as_str());
    let Ok(list) = fs::read(stash.join("list.json")) else { return Ok(()) };
    let lock = fs::File::create(stash.with_extension("lock"))?;
    if lock.try_lock().is_err() {
        return Ok(());
    }
    for (index, swap) in serde_json::from_slice::<Vec<Swap>>(&list)?.into_iter().enumerate() {
        let stashed = stash.join(index.to_string());
        if !stashed.exists() {
            continue;
        }
        let mut place = disk.look(&swap.path)?;
        while place.content.is_some() && (place.content != swap.shown || place.name != swap.path) {
            place = disk.look(&format!("{}.recovered", place.name))?;
        }
        disk.replace(&place, Source::Link(stashed.clone()), None)?;
        fs::remove_file(stashed)?;
    }
    fs::remove_dir_all(stash)
}
