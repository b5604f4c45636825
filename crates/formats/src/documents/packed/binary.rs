//! What the Office files from before 2007 share: streams, numbers and pictures.

use std::io::{Cursor, Read, Write};

use cfb::CompoundFile;

use super::{damaged, pictures::Picture};
use crate::images;

pub(super) type File = CompoundFile<Cursor<Vec<u8>>>;

pub(super) fn open(bytes: &[u8]) -> Result<File, String> {
    File::open(Cursor::new(bytes.to_vec())).map_err(damaged)
}

pub(super) fn read(file: &mut File, name: &str) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    file.open_stream(name).and_then(|mut it| it.read_to_end(&mut bytes)).map_err(damaged)?;
    Ok(bytes)
}

pub(super) fn write(file: &mut File, name: &str, bytes: &[u8]) -> Result<(), String> {
    let mut stream = file.open_stream(name).map_err(damaged)?;
    stream.write_all(bytes).and_then(|()| stream.flush()).map_err(damaged)
}

/// The little-endian number of `N` bytes at `position`.
pub(super) fn number<const N: usize>(bytes: &[u8], position: usize) -> Option<usize> {
    let bytes = bytes.get(position..)?.get(..N)?;
    Some(bytes.iter().rev().fold(0, |number, byte| number << 8 | usize::from(*byte)))
}

/// Text in UTF-16, or with only the low byte of each unit.
pub(super) fn units(bytes: &[u8], is_wide: bool) -> Vec<u16> {
    match is_wide {
        true => bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair)).collect(),
        false => bytes.iter().map(|&byte| byte.into()).collect(),
    }
}

/// The image file in the [MS-ODRAW] record at `start`, if that is one of a JPEG or a PNG.
pub(super) fn picture_at(stream: &[u8], start: usize) -> Option<&[u8]> {
    const JPEG: usize = 0xf01d;
    const PNG: usize = 0xf01e;
    number::<2>(stream, start + 2).filter(|&kind| kind == JPEG || kind == PNG)?;
    let record = stream.get(start + 8..)?.get(..number::<4>(stream, start + 4)?)?;
    // One or two digests and a tag come first.
    let mut files = [17, 33].into_iter().filter_map(|skipped| record.get(skipped..));
    files.find(|file| images::format_of(file).is_some())
}

/// All such pictures in a stream.
pub(super) fn pictures_in(stream: &[u8]) -> Vec<Picture> {
    let (mut pictures, mut position) = (Vec::new(), 0);
    while position < stream.len() {
        let file = picture_at(stream, position);
        pictures.extend(file.map(Picture::of));
        position += file.map_or(1, <[u8]>::len);
    }
    pictures
}
