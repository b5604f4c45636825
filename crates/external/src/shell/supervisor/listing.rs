//! Lists a folder in a command's stead, without the entries that it is not to see.

use std::{
    collections::HashSet,
    ffi::{OsStr, OsString},
    fs::{self, File},
    io,
    os::unix::{ffi::OsStrExt, fs::FileExt},
    path::PathBuf,
};

use rustix::{
    fs::{FileType, RawDir, RawDirEntry},
    process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open},
};

use super::seccomp::{Notification, Reply};

/// The most bytes of entries that one call gets. It comes again for the rest.
const MAX_BYTES: usize = 1 << 16;
/// Where the name starts in a `linux_dirent64`.
const NAME_OFFSET: usize = 19;

/// A call of `getdents64`.
pub(super) struct Listing {
    pub folder: PathBuf,
    thread: u32,
    descriptor: i32,
    address: u64,
    capacity: usize,
}

impl Listing {
    pub fn of(call: &Notification) -> io::Result<Self> {
        let [descriptor, address, capacity, ..] = call.arguments;
        let (thread, descriptor) = (call.thread, descriptor as i32);
        let folder = fs::read_link(format!("/proc/{thread}/fd/{descriptor}"))?;
        Ok(Self { folder, thread, descriptor, address, capacity: MAX_BYTES.min(capacity as usize) })
    }

    /// Gives the caller its next entries. Our copy of its descriptor shares its position.
    pub fn without(self, hidden: &HashSet<OsString>) -> io::Result<Reply> {
        if hidden.is_empty() {
            return Ok(Reply::Proceed);
        }
        let memory = File::options().write(true).open(format!("/proc/{}/mem", self.thread))?;
        let process = pidfd_open(self.process()?, PidfdFlags::empty())?;
        let folder = pidfd_getfd(process, self.descriptor, PidfdGetfdFlags::empty())?;
        let mut buffer = Vec::with_capacity(self.capacity);
        let mut entries = RawDir::new(folder, &mut buffer.spare_capacity_mut()[..self.capacity]);
        let mut shown = Vec::new();
        while let Some(entry) = entries.next().transpose()? {
            if !hidden.contains(OsStr::from_bytes(entry.file_name().to_bytes())) {
                encode(&entry, &mut shown);
            }
            // An empty reply would end the listing.
            if entries.is_buffer_empty() && !shown.is_empty() {
                break;
            }
        }
        memory.write_all_at(&shown, self.address)?;
        Ok(Reply::Value(shown.len() as i64))
    }

    fn process(&self) -> io::Result<Pid> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.thread))?;
        let id = status.lines().find_map(|line| line.strip_prefix("Tgid:")?.trim().parse().ok());
        id.and_then(Pid::from_raw).ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}

/// Appends a `linux_dirent64`.
fn encode(entry: &RawDirEntry<'_>, bytes: &mut Vec<u8>) {
    let name = entry.file_name().to_bytes_with_nul();
    let length = (NAME_OFFSET + name.len()).next_multiple_of(8);
    let end = bytes.len() + length;
    let kind = match entry.file_type() {
        FileType::Unknown => libc::DT_UNKNOWN,
        kind => (kind.as_raw_mode() >> 12) as u8,
    };
    bytes.extend(entry.ino().to_ne_bytes());
    bytes.extend(entry.next_entry_cookie().to_ne_bytes());
    bytes.extend((length as u16).to_ne_bytes());
    bytes.push(kind);
    bytes.extend(name);
    bytes.resize(end, 0);
}
