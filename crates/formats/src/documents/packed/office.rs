//! The parts of an Office file, and how they refer to each other.

use std::{
    collections::HashMap,
    fmt::Display,
    io::{Cursor, Read, Write},
};

use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use super::{
    Budget,
    archive::{Archive, measure},
    damaged,
    xml::Element,
};

/// The archive, if it unpacks to no more than `budget`.
pub(super) fn open(bytes: &[u8], budget: Budget) -> Result<Archive<'_>, String> {
    let mut archive = Archive::new(Cursor::new(bytes)).map_err(damaged)?;
    measure(&mut archive, budget)?;
    Ok(archive)
}

pub(super) fn part(archive: &mut Archive<'_>, name: &str) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    archive.by_name(name).map_err(damaged)?.read_to_end(&mut bytes).map_err(damaged)?;
    Ok(bytes)
}

pub(super) fn tree(archive: &mut Archive<'_>, name: &str) -> Result<Element, String> {
    Element::parse(&encoding_rs::UTF_8.decode(&part(archive, name)?).0)
}

/// The archive with some parts replaced.
pub(super) fn repack(
    archive: &mut Archive<'_>,
    edited: &HashMap<String, impl Display>,
) -> Result<Vec<u8>, String> {
    let mut copy = ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let replaced = Vec::from_iter(edited.keys().filter_map(|name| archive.index_for_name(name)));
    for index in (0..archive.len()).filter(|index| !replaced.contains(index)) {
        copy.raw_copy_file(archive.by_index_raw(index).map_err(damaged)?).map_err(damaged)?;
    }
    for (name, tree) in edited {
        copy.start_file(name, stored).map_err(damaged)?;
        copy.write_all(tree.to_string().as_bytes()).map_err(damaged)?;
    }
    Ok(copy.finish().map_err(damaged)?.into_inner())
}

/// What one part of the archive says of another.
pub(super) struct Relationship {
    pub id: String,
    /// Such as `chart`: the last word of the type's URL.
    pub kind: String,
    pub part: String,
}

/// The parts that the part `name` refers to. Those of the whole archive have the empty name.
pub(super) fn relationships(
    archive: &mut Archive<'_>,
    name: &str,
) -> Result<Vec<Relationship>, String> {
    let (folder, file) = name.rsplit_once('/').unwrap_or(("", name));
    let list = resolve(folder, &format!("_rels/{file}.rels"));
    if archive.index_for_name(&list).is_none() {
        return Ok(Vec::new());
    }
    let relationship = |entry: &Element| {
        Some(Relationship {
            id: entry.get("Id")?.to_owned(),
            kind: entry.get("Type")?.rsplit('/').next()?.to_owned(),
            part: resolve(folder, entry.get("Target")?),
        })
    };
    let mut all = Vec::from_iter(tree(archive, &list)?.elements().filter_map(relationship));
    all.retain(|it| archive.index_for_name(&it.part).is_some());
    Ok(all)
}

/// The name of the part that holds the document itself.
pub(super) fn main_part(archive: &mut Archive<'_>, usual: &str) -> Result<String, String> {
    let main = relationships(archive, "")?.into_iter().find(|it| it.kind == "officeDocument");
    Ok(main.map_or_else(|| usual.to_owned(), |it| it.part))
}

/// The name of the part that `target` means, seen from `folder`.
pub(super) fn resolve(folder: &str, target: &str) -> String {
    let mut path = Vec::new();
    let start = if target.starts_with('/') { "" } else { folder };
    for step in start.split('/').chain(target.split('/')) {
        match step {
            "" | "." => {}
            ".." => _ = path.pop(),
            step => path.push(step),
        }
    }
    path.join("/")
}
