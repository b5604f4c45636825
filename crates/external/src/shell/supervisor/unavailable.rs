//! Stands in for the supervisor on the systems that have none.

use std::io;

use taskloom_folder::{CommandView, Trace};

pub(super) fn is_available() -> bool {
    false
}

pub(super) enum Supervision {}

impl Supervision {
    pub async fn start<T>(
        _: CommandView,
        _: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<(Self, T)> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub async fn end(self) -> Trace {
        match self {}
    }
}
