//! The text in a part of a Word or PowerPoint file, whose markups share their element names: a line
//! for each paragraph, table row or series of a chart, with tracked changes accepted.

use quick_xml::{Reader, escape::unescape, events::Event};

pub(super) fn paragraphs(xml: &str) -> Result<String, quick_xml::Error> {
    let mut reader = Reader::from_str(xml);
    let mut text = String::new();
    let mut in_text = false;
    let mut open_cells = 0_usize;
    loop {
        let line_break = if open_cells > 0 { ' ' } else { '\n' };
        match reader.read_event()? {
            Event::Start(tag) => match tag.local_name().as_ref() {
                // `v` is a chart's name, label or number.
                "t" | "v" => in_text = true,
                "br" => text.push(line_break),
                "pic" => text
                    .extend(["[Picture]", if tag.name().as_ref() == "p:pic" { "\n" } else { "" }]),
                "fld" if tag.contains("\"slidenum\"") => _ = reader.read_to_end(tag.name())?,
                "tc" => open_cells += 1,
                // Formatting, a second copy of a text box, and text that was moved away.
                "pPr" | "Fallback" | "moveFrom" => _ = reader.read_to_end(tag.name())?,
                _ => {}
            },
            Event::End(tag) => match tag.local_name().as_ref() {
                "t" => in_text = false,
                "v" => {
                    in_text = false;
                    text.push_str(" | ");
                }
                "p" | "tr" | "strCache" | "numCache" | "lvl" => text.push(line_break),
                "tc" => {
                    open_cells = open_cells.saturating_sub(1);
                    text.push_str("| ");
                }
                _ => {}
            },
            Event::Empty(tag) => match tag.local_name().as_ref() {
                "tab" => text.push('\t'),
                "br" | "cr" | "p" => text.push(line_break),
                "noBreakHyphen" => text.push('-'),
                _ => {}
            },
            Event::Text(run) if in_text => text.push_str(&run),
            Event::GeneralRef(name) if in_text => {
                text.push_str(&unescape(&format!("&{};", &*name))?)
            }
            Event::Eof => return Ok(text.replace(" | \n", "\n")),
            _ => {}
        }
    }
}
