//! The data in a report file. Each part is an element of its own, so that it is parsed only when it is
//! needed, and a large one is compressed.

use std::io::{self, Write};

use base64::{prelude::BASE64_STANDARD, write::EncoderWriter};
use flate2::{Compression, write::GzEncoder};
use serde::Serialize;

/// A small report stays readable as text.
const LONGEST_PLAIN: usize = 256 << 10;

pub(super) fn embed(out: &mut impl Write, name: &str, data: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_string(data)?;
    if json.len() <= LONGEST_PLAIN {
        // Without a `<`, nothing in the JSON can end its element.
        let json = json.replace('<', "\\u003c");
        return write!(out, r#"<script type="application/json" id="{name}">{json}</script>"#);
    }
    write!(out, r#"<script type="application/gzip" id="{name}">"#)?;
    let base64 = EncoderWriter::new(out, &BASE64_STANDARD);
    let mut gzip = GzEncoder::new(base64, Compression::new(3));
    gzip.write_all(json.as_bytes())?;
    gzip.finish()?.finish()?.write_all(b"</script>")
}
