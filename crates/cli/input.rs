//! Text that the user hands over in a file or on standard input.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use crate::exit::BadUsage;

/// The most that a goal or an instruction file may hold.
pub const PROMPT_MIB: u64 = 1;
/// The most that an export of a run or of the memory may hold.
pub const EXPORT_MIB: u64 = 1024;

/// The text of a file, or of standard input for `-`.
pub fn read(path: &Path, limit_mib: u64) -> Result<String, BadUsage> {
    let past_limit = (limit_mib << 20) + 1;
    let mut bytes = Vec::new();
    let (name, read) = if path == "-" {
        ("standard input".into(), io::stdin().take(past_limit).read_to_end(&mut bytes))
    } else {
        let read = File::open(path).and_then(|file| file.take(past_limit).read_to_end(&mut bytes));
        (path.to_string_lossy(), read)
    };
    read.map_err(|error| BadUsage(format!("{name}: {error}")))?;
    decode(&bytes, limit_mib, &name)
}

/// The same text whatever its BOM and line ends. An error begins with `name`.
pub fn decode(bytes: &[u8], limit_mib: u64, name: &str) -> Result<String, BadUsage> {
    if bytes.len() as u64 > limit_mib << 20 {
        return Err(BadUsage(format!("{name} may hold at most {limit_mib} MiB")));
    }
    taskloom_protocol::saved_text(bytes).map_err(|error| BadUsage(format!("{name}: {error}")))
}

/// The argument itself, or standard input for `-`.
pub fn text_or_stdin(argument: String) -> Result<String, BadUsage> {
    if argument != "-" {
        return Ok(argument);
    }
    Ok(read(Path::new("-"), PROMPT_MIB)?.trim().to_owned())
}
