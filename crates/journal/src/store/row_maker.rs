//! From events and records to rows, with their long strings taken out.
//!
//! A row is JSON, and what is taken out of it is the inside of each long string. A very long string
//! is cut where its content says, so that two which share most of their text share most pieces.

use std::{collections::HashSet, io, ops::Range};

use fastcdc::v2020::FastCDC;
use serde::Serialize;
use serde_json::{Serializer, ser::Formatter};
use taskloom_protocol::{Digest, Event};

use super::{
    Row, StoredRecord,
    contents::{Contents, MARK},
};
use crate::Record;

/// A shorter string costs less to repeat than to look up.
const SHORTEST: usize = 256;
const SMALLEST_PIECE: usize = 2048;
const USUAL_PIECE: usize = 4096;
const LARGEST_PIECE: usize = 16_384;
/// How much of an event's JSON is held before its long strings are taken out.
const BUFFER_BYTES: usize = 1 << 16;

/// Makes rows, which must be stored in the same order: only the first to have a text brings it.
#[derive(Default)]
pub(crate) struct RowMaker {
    known: HashSet<Digest>,
    fresh: Contents,
}

impl RowMaker {
    pub fn row(&mut self, event: Option<&Event>, record: Option<Record>) -> Row {
        let event = event.map(|event| self.encode(event));
        let mut record = record.map(StoredRecord::from);
        record.iter_mut().for_each(|record| self.take_from(&mut record.body));
        Row { event, signal: false, record, contents: std::mem::take(&mut self.fresh) }
    }

    /// The end of a fan-out holds all of its items' outputs, so the JSON is never held whole.
    fn encode(&mut self, event: &Event) -> String {
        let mut sink = Extracting { maker: self, buffer: Vec::with_capacity(256), done: None };
        let mut serializer = Serializer::with_formatter(&mut sink, FlushBetweenEntries);
        event.serialize(&mut serializer).expect("journalled types serialise");
        sink.drain();
        sink.done.unwrap_or_default()
    }

    /// Replaces the long strings in `text` by references, and keeps those that are new.
    fn take_from(&mut self, text: &mut String) {
        let parts = match text.contains(MARK) {
            true => std::iter::once(0..text.len()).collect(),
            false => long_strings(text),
        };
        if parts.is_empty() {
            return;
        }
        let mut rest = String::new();
        let mut copied = 0;
        for part in parts {
            rest += &text[copied..part.start];
            copied = part.end;
            for piece in pieces(&text[part]) {
                let digest = Digest::of(piece);
                rest.push(MARK);
                rest += digest.as_str();
                if self.known.insert(digest.clone()) {
                    self.fresh.insert(digest, piece.to_owned());
                }
            }
        }
        *text = rest + &text[copied..];
    }
}

/// Takes in JSON, and must be flushed only outside its strings.
struct Extracting<'a> {
    maker: &'a mut RowMaker,
    buffer: Vec<u8>,
    done: Option<String>,
}

impl Extracting<'_> {
    fn drain(&mut self) {
        let mut text = String::from_utf8(std::mem::take(&mut self.buffer)).expect("JSON is UTF-8");
        self.maker.take_from(&mut text);
        match &mut self.done {
            Some(done) => *done += &text,
            None => self.done = Some(text),
        }
    }
}

impl io::Write for Extracting<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.buffer.write(bytes)
    }

    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.buffer.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.buffer.len() > BUFFER_BYTES {
            self.drain();
        }
        Ok(())
    }
}

struct FlushBetweenEntries;

impl Formatter for FlushBetweenEntries {
    fn end_array_value<W: io::Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        writer.flush()
    }
}

/// Where the insides of the long strings of some JSON are.
fn long_strings(json: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    if json.len() < SHORTEST {
        return found;
    }
    let mut opened = None;
    for at in memchr::memchr_iter(b'"', json.as_bytes()) {
        let backslashes = json.as_bytes()[..at].iter().rev().take_while(|&&it| it == b'\\').count();
        if backslashes % 2 == 1 {
            continue;
        }
        match opened.take() {
            None => opened = Some(at + 1),
            Some(start) => found.extend((at - start >= SHORTEST).then_some(start..at)),
        }
    }
    found
}

fn pieces(text: &str) -> Vec<&str> {
    if text.len() <= LARGEST_PIECE {
        return vec![text];
    }
    let cuts = FastCDC::new(text.as_bytes(), SMALLEST_PIECE, USUAL_PIECE, LARGEST_PIECE);
    let piece = |start, end| &text[text.floor_char_boundary(start)..text.floor_char_boundary(end)];
    cuts.map(|cut| piece(cut.offset, cut.offset + cut.length)).collect()
}

#[cfg(test)]
mod tests {
    use super::{super::contents::DIGEST_BYTES, *};

    #[test]
    fn any_text_is_what_its_references_stand_for() {
        const PARTS: [&str; 8] = ["\"", "\\", "\\\"", "\u{1}", "报", "{", "word ", ","];
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut original = String::new();
            for _ in 0..random.usize(..12) {
                let part = PARTS[random.usize(..PARTS.len())];
                original += &part.repeat([1, 2, 300, 9000][random.usize(..4)]);
            }
            let mut maker = RowMaker::default();
            let mut text = original.clone();
            maker.take_from(&mut text);

            let mut parts = text.split(MARK);
            let mut whole = parts.next().unwrap_or_default().to_owned();
            for (digest, after) in parts.map(|part| part.split_at(DIGEST_BYTES)) {
                whole.extend([&maker.fresh[&Digest::from_hex(digest)], after]);
            }
            assert!(whole == original, "seed {seed}");
        }
    }
}
