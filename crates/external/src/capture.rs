//! The start and the end of a stream, in memory that does not grow with the stream.

use std::{collections::VecDeque, fmt};

/// Keeps at most `limit` bytes: half from the start, where a command says what it does, and half
/// from the end, where it says how that went.
#[derive(Debug)]
pub(super) struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    half: usize,
    total: u64,
}

impl Capture {
    pub fn new(limit: usize) -> Self {
        Self { head: Vec::new(), tail: VecDeque::new(), half: limit.div_ceil(2), total: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (head, rest) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend(head);
        self.tail.extend(&rest[rest.len().saturating_sub(self.half)..]);
        self.tail.drain(..self.tail.len().saturating_sub(self.half));
    }

    /// How many bytes were pushed, kept or not.
    pub fn total(&self) -> u64 {
        self.total
    }
}

/// What was kept, without the line ends that close it.
impl fmt::Display for Capture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let left_out = self.total - (self.head.len() + self.tail.len()) as u64;
        let mut bytes = self.head.clone();
        if left_out > 0 {
            bytes.extend(format!("\n[… {left_out} bytes left out …]\n").bytes());
        }
        bytes.extend(&self.tail);
        f.write_str(String::from_utf8_lossy(&bytes).trim_end_matches(['\r', '\n']))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ends_are_kept_however_the_stream_is_cut_up() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let text: String = (0..rng.usize(..80)).map(|_| rng.alphanumeric()).collect();
            let half = rng.usize(1..30);
            let mut capture = Capture::new(2 * half);
            text.as_bytes().chunks(rng.usize(1..50)).for_each(|chunk| capture.push(chunk));
            let expected = match text.len().saturating_sub(2 * half) {
                0 => text,
                n => format!("{}\n[… {n} bytes left out …]\n{}", &text[..half], &text[half + n..]),
            };
            assert_eq!(capture.to_string(), expected);
        }
    }
}
