//! The files inside a ZIP archive or a mail. They are unpacked into memory, one at a time.

use std::{
    collections::{BTreeMap, HashSet},
    io::{Cursor, Read},
    sync::Arc,
};

use zip::ZipArchive;

use super::{Budget, binary::number, damaged, mail::Mail};
use crate::documents::has_members;

/// Counting those inside others.
const MAX_MEMBERS: usize = 10_000;
/// A mail in an archive is at depth 1, and its attachment at 2.
const MAX_DEPTH: usize = 5;
/// Each takes a copy of the archive.
const MAX_OF_ONE_NAME: usize = 10;
const ENTRY_HEAD_BYTES: usize = 46;

/// The members of an archive or a mail, and theirs in turn, by their paths within it.
pub struct Members {
    by_path: BTreeMap<String, Member>,
    max_file_bytes: u64,
    budget: Budget,
}

enum Member {
    Zipped(ZipArchive<Cursor<Arc<[u8]>>>, usize),
    Attached(Vec<u8>),
}

impl Members {
    /// Fails if the file `name` is damaged, or past a limit on nesting, count or unpacked size.
    pub fn of(name: &str, bytes: Vec<u8>, max_file_bytes: u64) -> Result<Self, String> {
        let budget = Budget::for_file_limit(max_file_bytes);
        let mut members = Self { by_path: BTreeMap::new(), max_file_bytes, budget };
        members.add_all("", entries(name, bytes)?, 1)?;
        Ok(members)
    }

    /// In order.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.by_path.keys().map(String::as_str)
    }

    /// A member's bytes, or none if there is no such member.
    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>, String> {
        self.by_path.get(path).map(|member| member.unpack(self.max_file_bytes)).transpose()
    }

    fn add_all(&mut self, prefix: &str, entries: Vec<Entry>, depth: usize) -> Result<(), String> {
        if depth > MAX_DEPTH && !entries.is_empty() {
            return Err(format!("its archives and mails are nested more than {MAX_DEPTH} deep"));
        }
        for Entry { name, size, member } in entries {
            self.budget.spend(size)?;
            if self.by_path.len() == MAX_MEMBERS {
                return Err(format!("it holds more than {MAX_MEMBERS} files"));
            }
            let path = format!("{prefix}{name}");
            // One that is damaged is still listed, and says so when it is read.
            let inner = has_members(&name).then(|| member.unpack(self.max_file_bytes));
            if let Some(Ok(inner)) = inner.map(|bytes| self::entries(&name, bytes?)) {
                self.add_all(&format!("{path}/"), inner, depth + 1)?;
            }
            self.by_path.insert(path, member);
        }
        Ok(())
    }
}

impl Member {
    fn unpack(&self, max_bytes: u64) -> Result<Vec<u8>, String> {
        let (mut archive, index) = match self {
            Self::Attached(bytes) => return Ok(bytes.clone()),
            Self::Zipped(archive, index) => (archive.clone(), *index),
        };
        if archive.by_index_raw(index).is_ok_and(|file| file.encrypted()) {
            return Err("it is protected by a password".into());
        }
        let file = archive.by_index(index).map_err(damaged)?;
        let declared = file.size();
        if declared > max_bytes {
            return Err(format!("it is larger than the limit of {} MB", max_bytes / 1_000_000));
        }
        // The limits went by the size that it declares, so it is held to that.
        let mut bytes = Vec::new();
        file.take(declared + 1).read_to_end(&mut bytes).map_err(damaged)?;
        if bytes.len() as u64 == declared { Ok(bytes) } else { Err(damaged("its size is wrong")) }
    }
}

struct Entry {
    name: String,
    size: u64,
    member: Member,
}

fn entries(name: &str, bytes: Vec<u8>) -> Result<Vec<Entry>, String> {
    if !name.to_lowercase().ends_with(".zip") {
        let attachment = |(name, bytes): (String, Vec<u8>)| Entry {
            name,
            size: bytes.len() as u64,
            member: Member::Attached(bytes),
        };
        return Ok(Mail::parse(&bytes)?.attachments.into_iter().map(attachment).collect());
    }
    let (mut bytes, mut files) = (Arc::<[u8]>::from(bytes), Vec::new());
    // The library shows only the last entry of a name, so those that it has shown are moved first.
    let mut shown_bytes = 0;
    for round in 0.. {
        let mut archive = ZipArchive::new(Cursor::new(Arc::clone(&bytes))).map_err(damaged)?;
        let directory = archive.central_directory_start() as usize;
        let mut shown = HashSet::new();
        for index in 0..archive.len() {
            let member = Member::Zipped(archive.clone(), index);
            let file = archive.by_index_raw(index).map_err(damaged)?;
            let name = file.name().map_err(damaged)?.replace('\\', "/");
            let start = (file.central_header_start() as usize).saturating_sub(directory);
            shown.insert(start);
            // macOS adds a folder of its own records.
            if start >= shown_bytes && file.is_file() && !name.starts_with("__MACOSX/") {
                files.push(Entry { name, size: file.size(), member });
            }
        }
        let (earlier, later): (Vec<_>, Vec<_>) =
            directory_entries(bytes.get(directory..).unwrap_or_default()).partition(
                |(start, entry)| *start < shown_bytes || shown.contains(start) || is_folder(entry),
            );
        if later.is_empty() || !archive.has_duplicate_names() {
            break;
        } else if round + 1 == MAX_OF_ONE_NAME {
            return Err(format!("more than {MAX_OF_ONE_NAME} of its files have the same name"));
        }
        shown_bytes = earlier.iter().map(|(_, entry)| entry.len()).sum();
        let moved = Vec::from_iter(
            earlier.iter().chain(&later).flat_map(|(_, entry)| entry.iter().copied()),
        );
        bytes = [&bytes[..directory], &moved, &bytes[directory + moved.len()..]].concat().into();
    }
    let names = unique_names(files.iter().map(|it| it.name.clone()));
    Ok(names.into_iter().zip(files).map(|(name, file)| Entry { name, ..file }).collect())
}

/// The entries of a ZIP archive's central directory, each with its position there.
fn directory_entries(directory: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = directory.get(start..).filter(|it| it.starts_with(b"PK\x01\x02"))?;
        let lengths = [28, 30, 32].into_iter().map(|it| number::<2>(rest, it));
        let entry = rest.get(..ENTRY_HEAD_BYTES + lengths.sum::<Option<usize>>()?)?;
        start += entry.len();
        Some((start - entry.len(), entry))
    })
}

fn is_folder(entry: &[u8]) -> bool {
    number::<2>(entry, 28).is_some_and(|it| entry[..ENTRY_HEAD_BYTES + it].ends_with(b"/"))
}

/// The names as paths that stay inside their archive, with a number before each that repeats.
pub(super) fn unique_names(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut taken = HashSet::new();
    let unique = |(index, name): (usize, String)| {
        let name = name.replace(char::is_control, " ");
        let steps = name.split('/').map(str::trim).filter(|it| !matches!(*it, "" | "." | ".."));
        let mut name = Vec::from_iter(steps).join("/");
        while name.is_empty() || !taken.insert(name.clone()) {
            name.insert_str(name.rfind('/').map_or(0, |it| it + 1), &format!("{}-", index + 1));
        }
        name
    };
    names.enumerate().map(unique).collect()
}
