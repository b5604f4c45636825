//! Secrets that a client shows.

use std::io;

/// 128 random bits, which are too many to find from a hash or by trying.
pub fn new_token() -> io::Result<String> {
    let random =
        || getrandom::u64().map_err(|it| io::Error::other(format!("no random token: {it}")));
    Ok(format!("{:016x}{:016x}", random()?, random()?))
}
