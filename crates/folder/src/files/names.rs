//! Records hold names as text. A byte that is not UTF-8 is written as a private character.

use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::PathBuf,
};

/// Plus a byte, a character near the end of the last private plane.
const ESCAPES: u32 = 0x10_FE00;

pub(crate) fn escape(name: &OsStr) -> String {
    let mut text = String::new();
    for chunk in name.as_bytes().utf8_chunks() {
        text += chunk.valid();
        text.extend(
            chunk.invalid().iter().filter_map(|&it| char::from_u32(ESCAPES + u32::from(it))),
        );
    }
    text
}

/// The path that `name` stands for.
pub(crate) fn unescape(name: &str) -> PathBuf {
    let mut bytes = Vec::with_capacity(name.len());
    for character in name.chars() {
        match byte_of(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    OsString::from_vec(bytes).into()
}

pub(super) fn is_escaped(name: &str) -> bool {
    name.chars().any(|character| byte_of(character).is_some())
}

fn byte_of(character: char) -> Option<u8> {
    u8::try_from(u32::from(character).checked_sub(ESCAPES)?).ok().filter(|it| !it.is_ascii())
}
