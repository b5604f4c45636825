//! Programs that are declared by dropping a file into a tools folder. The file names the tool.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{ProgramConfig, launch::expand_config_dir, program::Program};

const MAX_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
enum Format {
    Toml,
    Json,
}

/// The programs declared in `folder`, in the order of their files. An error names the file.
pub(super) fn load_folder(folder: &Path) -> Result<Vec<Program>, String> {
    let paths = list(folder)
        .map_err(|error| format!("cannot read the tools folder {}: {error}", folder.display()))?;
    let manifests = paths.iter().filter_map(|path| Some((path, identify(path)?)));
    manifests
        .map(|(path, (stem, format))| {
            load(path, stem, format)
                .map_err(|error| format!("in the manifest {}: {error}", path.display()))
        })
        .collect()
}

fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    // A program starts elsewhere, so `{config_dir}` has to be absolute.
    let entries = fs::read_dir(std::path::absolute(folder)?)?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// None for the scripts beside the manifests, and for hidden files such as an editor leaves.
fn identify(path: &Path) -> Option<(&str, Format)> {
    let format = match path.extension()?.to_ascii_lowercase().to_str()? {
        "toml" => Format::Toml,
        "json" => Format::Json,
        _ => return None,
    };
    let stem = path.file_stem()?.to_str()?;
    (!stem.starts_with('.') && path.is_file()).then_some((stem, format))
}

fn load(path: &Path, stem: &str, format: Format) -> Result<Program, Box<dyn std::error::Error>> {
    if path.metadata()?.len() > MAX_BYTES {
        return Err("it is larger than 1 MiB".into());
    }
    let text = taskloom_protocol::saved_text(&fs::read(path)?)?;
    let mut fields: serde_json::Map<String, Value> = match format {
        Format::Toml => toml::from_str(&text)?,
        Format::Json => serde_json::from_str(&text)?,
    };
    let name = match fields.remove("name") {
        None => stem.to_owned(),
        Some(Value::String(name)) if !name.is_empty() => name,
        Some(_) => return Err("`name` must be text, and not empty".into()),
    };
    let mut config: ProgramConfig = serde_path_to_error::deserialize(fields)?;
    config.check()?;
    expand_config_dir(&mut config.command, path.parent().unwrap_or(path));
    Ok(Program { name, config })
}
