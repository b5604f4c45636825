//! Which system calls name a path, and what each is about to do with it.

use std::{
    ffi::{CStr, OsStr},
    fs::{self, File},
    io,
    os::{
        fd::AsRawFd,
        unix::{ffi::OsStrExt, fs::FileExt},
    },
    path::{Path, PathBuf},
};

use libc::{AT_FDCWD, c_long};
use rustix::fs::{Mode, OFlags};
use taskloom_folder::{Manner, Operation};

use super::{listing::Listing, seccomp::Notification};

/// This would get past us. Programs that use it fall back on the others.
pub(super) const REFUSED: &[c_long] = &[libc::SYS_io_uring_setup];
const FCHMODAT2: c_long = 452;

/// What a call does. Its paths come first among its arguments.
#[derive(Clone, Copy, PartialEq)]
enum Action {
    Open,
    Truncate,
    Link,
    /// Its path comes after the target.
    Symlink,
    MakeFolder,
    SetMode,
    /// It has a descriptor, and no path.
    SetModeOfOpenFile,
    Remove,
    Rename,
    Look,
    List,
}

/// How a call gives a path.
#[derive(Clone, Copy)]
enum Naming {
    /// As a folder's descriptor, and a path from there.
    At,
    Plain,
}

const CALLS: &[(c_long, Action, Naming)] = &[
    (libc::SYS_openat, Action::Open, Naming::At),
    (libc::SYS_openat2, Action::Open, Naming::At),
    (libc::SYS_truncate, Action::Truncate, Naming::Plain),
    (libc::SYS_linkat, Action::Link, Naming::At),
    (libc::SYS_symlinkat, Action::Symlink, Naming::At),
    (libc::SYS_mkdirat, Action::MakeFolder, Naming::At),
    (libc::SYS_fchmodat, Action::SetMode, Naming::At),
    (libc::SYS_fchmod, Action::SetModeOfOpenFile, Naming::Plain),
    (FCHMODAT2, Action::SetMode, Naming::At),
    (libc::SYS_unlinkat, Action::Remove, Naming::At),
    (libc::SYS_renameat2, Action::Rename, Naming::At),
    (libc::SYS_newfstatat, Action::Look, Naming::At),
    (libc::SYS_statx, Action::Look, Naming::At),
    (libc::SYS_faccessat, Action::Look, Naming::At),
    (libc::SYS_faccessat2, Action::Look, Naming::At),
    (libc::SYS_chdir, Action::Look, Naming::Plain),
    (libc::SYS_execve, Action::Look, Naming::Plain),
    (libc::SYS_getdents64, Action::List, Naming::Plain),
];

#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[(c_long, Action, Naming)] = &[
    (libc::SYS_open, Action::Open, Naming::Plain),
    (libc::SYS_creat, Action::Truncate, Naming::Plain),
    (libc::SYS_link, Action::Link, Naming::Plain),
    (libc::SYS_symlink, Action::Symlink, Naming::Plain),
    (libc::SYS_mkdir, Action::MakeFolder, Naming::Plain),
    (libc::SYS_chmod, Action::SetMode, Naming::Plain),
    (libc::SYS_unlink, Action::Remove, Naming::Plain),
    (libc::SYS_rmdir, Action::Remove, Naming::Plain),
    (libc::SYS_rename, Action::Rename, Naming::Plain),
    (libc::SYS_renameat, Action::Rename, Naming::At),
    (libc::SYS_stat, Action::Look, Naming::Plain),
    (libc::SYS_lstat, Action::Look, Naming::Plain),
    (libc::SYS_access, Action::Look, Naming::Plain),
];
/// `renameat`, which the `libc` crate does not name here.
#[cfg(target_arch = "aarch64")]
const OLDER_CALLS: &[(c_long, Action, Naming)] = &[(38, Action::Rename, Naming::At)];

/// What a held call asks for.
pub(super) enum Request {
    Operation(Operation),
    List(Listing),
}

/// The calls to hold. Those that only look matter only if something is to be hidden from them.
pub(super) fn held(has_overlay: bool) -> Vec<c_long> {
    let matters = |action| has_overlay || !matches!(action, Action::Look | Action::List);
    CALLS.iter().chain(OLDER_CALLS).filter(|call| matters(call.1)).map(|call| call.0).collect()
}

/// None if the call has nothing to do with the folder at `root`.
pub(super) fn decode(call: &Notification, root: &Path) -> io::Result<Option<Request>> {
    let number = call.number.ok_or_else(|| io::Error::other("it is of another architecture"))?;
    let Some(&(_, action, naming)) = CALLS.iter().chain(OLDER_CALLS).find(|it| it.0 == number)
    else {
        return Ok(None);
    };
    let caller = Caller { call, naming, root, process: format!("/proc/{}", call.thread).into() };
    let request = match action {
        Action::List => Listing::of(call).map(|it| Some(Request::List(it))),
        _ => caller.operation(action).map(|it| it.map(Request::Operation)),
    };
    match request {
        // The caller has died, or the kernel will refuse its arguments.
        Err(error) if error.kind() != io::ErrorKind::PermissionDenied => Ok(None),
        request => request,
    }
}

/// Whether a link at the end of a path stands for its target.
#[derive(Clone, Copy, PartialEq)]
enum Links {
    Followed,
    Kept,
}

struct Caller<'a> {
    call: &'a Notification,
    naming: Naming,
    root: &'a Path,
    /// Its folder in `/proc`.
    process: PathBuf,
}

impl Caller<'_> {
    fn operation(&self, action: Action) -> io::Result<Option<Operation>> {
        let next = match self.naming {
            Naming::At => 2,
            Naming::Plain => 1,
        };
        let write = |creates, manner| move |path| Operation::Write { path, creates, manner };
        Ok(match action {
            Action::Open => {
                let flags = self.open_how()?.map_or(self.call.arguments[next], |[flags, ..]| flags);
                let flags = OFlags::from_bits_retain(flags as u32);
                let [creates, truncates] =
                    [OFlags::CREATE, OFlags::TRUNC].map(|it| flags.contains(it));
                let writes =
                    creates || truncates || flags.intersects(OFlags::WRONLY | OFlags::RDWR);
                // `mv`, `cp` and `ln` open their target so, to see whether it is a folder.
                if flags.intersects(OFlags::DIRECTORY | OFlags::PATH) {
                    self.path_to_read()?.map(Operation::Look)
                } else if writes {
                    self.path(0, Links::Followed)?.map(write(creates, manner_of(flags)))
                } else {
                    self.path_to_read()?.map(Operation::Read)
                }
            }
            Action::Truncate => self.path(0, Links::Followed)?.map(write(true, Manner::Truncating)),
            Action::Symlink => self.path(1, Links::Kept)?.map(Operation::Create),
            Action::Link => match (self.path(0, Links::Kept)?, self.path(next, Links::Kept)?) {
                (Some(from), Some(to)) => Some(Operation::Link(from, to)),
                (_, to) => to.map(Operation::Create),
            },
            Action::MakeFolder => self.path(0, Links::Kept)?.map(Operation::MakeFolder),
            Action::SetMode => self.path(0, Links::Followed)?.map(Operation::SetMode),
            Action::SetModeOfOpenFile => {
                let descriptor = format!("fd/{}", self.call.arguments[0] as i32);
                let path = fs::read_link(self.process.join(descriptor))?;
                (path.starts_with(self.root) && path.exists()).then_some(Operation::SetMode(path))
            }
            Action::Remove => self.path(0, Links::Kept)?.map(Operation::Remove),
            Action::Rename => {
                let paths = self.path(0, Links::Kept)?.zip(self.path(next, Links::Kept)?);
                paths.map(|(from, to)| Operation::Rename(from, to))
            }
            Action::Look | Action::List => self.path_to_read()?.map(Operation::Look),
        })
    }

    /// For `openat2`, its flags, its mode, and how it resolves its path.
    fn open_how(&self) -> io::Result<Option<[u64; 3]>> {
        if self.call.number != Some(libc::SYS_openat2) {
            return Ok(None);
        }
        let mut fields = [[0; 8]; 3];
        let memory = File::open(self.process.join("mem"))?;
        memory.read_exact_at(fields.as_flattened_mut(), self.call.arguments[2])?;
        Ok(Some(fields.map(u64::from_ne_bytes)))
    }

    /// Most reads are of libraries, and are not worth resolving.
    fn path_to_read(&self) -> io::Result<Option<PathBuf>> {
        let Some(path) = self.absolute_path(0)?.filter(|it| it.starts_with(self.root)) else {
            return Ok(None);
        };
        Ok(Some(self.resolve(&path, Links::Kept)))
    }

    /// The path that starts at this argument, without links, if it is in the working folder.
    fn path(&self, argument: usize, links: Links) -> io::Result<Option<PathBuf>> {
        let path = self.absolute_path(argument)?.map(|path| self.resolve(&path, links));
        Ok(path.filter(|path| path.starts_with(self.root)))
    }

    /// None if the call is about an open file.
    fn absolute_path(&self, argument: usize) -> io::Result<Option<PathBuf>> {
        let (folder, address) = match (self.naming, &self.call.arguments[argument..]) {
            (Naming::At, [folder, address, ..]) => (*folder as i32, *address),
            (_, arguments) => (AT_FDCWD, arguments[0]),
        };
        let mut bytes = [0; libc::PATH_MAX as usize];
        let length = File::open(self.process.join("mem"))?.read_at(&mut bytes, address)?;
        let text = CStr::from_bytes_until_nul(&bytes[..length]).map_err(io::Error::other)?;
        let path = Path::new(OsStr::from_bytes(text.to_bytes()));
        let is_rooted = self.open_how()?.is_some_and(|[.., how]| how & libc::RESOLVE_IN_ROOT != 0);
        let path = path.strip_prefix("/").ok().filter(|_| is_rooted).unwrap_or(path);
        if text.is_empty() || path.is_absolute() {
            return Ok((!text.is_empty()).then(|| path.to_owned()));
        }
        let base = if folder == AT_FDCWD { "cwd".to_owned() } else { format!("fd/{folder}") };
        Ok(Some(fs::read_link(self.process.join(base))?.join(path)))
    }

    /// Follows the links of an absolute path as the caller's mounts have them, as far as it exists.
    fn resolve(&self, path: &Path, links: Links) -> PathBuf {
        // These lead through `/proc/self`, which would be ours.
        let stream = ["/dev/stdin", "/dev/stdout", "/dev/stderr"]
            .iter()
            .position(|it| path == Path::new(it));
        let descriptor =
            ["/dev/fd", "/proc/self/fd"].iter().find_map(|it| path.strip_prefix(it).ok());
        if let Some(name) =
            descriptor.map(Path::to_owned).or(stream.map(|it| it.to_string().into()))
        {
            let target = fs::read_link(self.process.join("fd").join(name)).ok();
            return target.filter(|_| links == Links::Followed).unwrap_or_default();
        }
        let keeps_last = links == Links::Kept && path.file_name().is_some();
        for start in path.ancestors().skip(keeps_last.into()) {
            let seen = self.process.join("root").join(start.strip_prefix("/").unwrap_or(start));
            let Ok(found) = rustix::fs::open(&seen, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
            else {
                continue;
            };
            if let Ok(mut real) = fs::read_link(format!("/proc/self/fd/{}", found.as_raw_fd())) {
                real.extend(path.strip_prefix(start).into_iter().flatten());
                return real;
            }
        }
        path.to_owned()
    }
}

fn manner_of(flags: OFlags) -> Manner {
    if flags.contains(OFlags::CREATE | OFlags::EXCL) {
        Manner::New
    } else if flags.contains(OFlags::TRUNC) {
        Manner::Truncating
    } else if flags.contains(OFlags::APPEND) {
        Manner::Appending
    } else if flags.contains(OFlags::RDWR) {
        Manner::Updating
    } else {
        Manner::Blind
    }
}
