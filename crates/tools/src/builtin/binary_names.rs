//! File names that promise something other than text. No program would open text saved under one.

use std::path::Path;

/// Extensions, and what to do instead of writing text to such a file.
const KINDS: &[(&str, &str)] = &[
    (
        "xlsx xlsm xlsb xls ods numbers",
        "Use write_table to make an .xlsx workbook, or write a .csv file",
    ),
    (
        "parquet feather arrow avro sqlite sqlite3",
        "Use write_table, or write a .csv or .jsonl file",
    ),
    ("pdf docx docm doc odt pages epub pptx ppt odp", "Use write_file for a .md or .html file"),
    ("png jpg jpeg gif webp bmp tif tiff ico heic avif", "Use write_file for an .svg file"),
    ("zip gz tgz tar bz2 xz zst 7z rar jar", "Use write_file for each file by itself"),
    (
        "mp3 wav ogg flac m4a mp4 mov avi mkv webm exe dll wasm ttf otf woff woff2",
        "Use another name",
    ),
];

/// Why text may not be saved as `path`, if it may not.
pub(crate) fn objection(path: &str) -> Option<String> {
    let extension = Path::new(path).extension()?.to_str()?.trim().to_ascii_lowercase();
    let (_, advice) = KINDS.iter().find(|(kinds, _)| kinds.split(' ').any(|it| it == extension))?;
    Some(format!("a .{extension} file is not text, so no program would open it. {advice}"))
}
