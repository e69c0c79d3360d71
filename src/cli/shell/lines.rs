//! The lines of a script, which may end in LF, CRLF or CR, and the words of a line.

use std::io::{self, BufRead, BufReader, Read};

use memchr::memchr2;
use zsetdb::command::split_line;

use crate::failure::{Exit, Failure, Result};

const BUFFER_BYTES: usize = 1 << 20;
/// As for a request to the server.
const MAX_LINE_BYTES: usize = 1 << 30;

/// What word processors and web pages put in place of spaces and quotes.
const LOOKALIKES: [(&[char], &str, &str); 2] = [
    (&['\u{a0}', '\u{202f}', '\u{3000}'], " ", "a non-breaking or wide space"),
    (&['\u{201c}', '\u{201d}'], "\"", "a curly quote"),
];

/// A command's name and arguments.
pub(super) type Words = Vec<Vec<u8>>;

pub(super) struct Lines<R> {
    input: BufReader<R>,
    line: Vec<u8>,
    /// An LF that comes next belongs to the previous line.
    follows_cr: bool,
}

impl<R: Read> Lines<R> {
    pub fn new(input: R) -> Self {
        let input = BufReader::with_capacity(BUFFER_BYTES, input);
        Self { input, line: Vec::new(), follows_cr: false }
    }

    /// Whether `next` will return without waiting for input.
    pub fn is_ready(&self) -> bool {
        let buffer = self.input.buffer();
        memchr2(b'\n', b'\r', &buffer[self.leftover(buffer)..]).is_some()
    }

    pub fn next(&mut self) -> io::Result<Option<&[u8]>> {
        self.line.clear();
        while !self.input.fill_buf()?.is_empty() {
            let buffer = self.input.buffer();
            let start = self.leftover(buffer);
            let end = memchr2(b'\n', b'\r', &buffer[start..]).map(|length| start + length);
            self.line.extend(&buffer[start..end.unwrap_or(buffer.len())]);
            self.follows_cr = end.is_some_and(|end| buffer[end] == b'\r');
            self.input.consume(end.map_or(buffer.len(), |end| end + 1));
            if self.line.len() > MAX_LINE_BYTES {
                return Err(io::Error::other("the line is longer than 1 GiB"));
            }
            if end.is_some() {
                return Ok(Some(&self.line));
            }
        }
        Ok((!self.line.is_empty()).then_some(&self.line))
    }

    fn leftover(&self, buffer: &[u8]) -> usize {
        usize::from(self.follows_cr && buffer.starts_with(b"\n"))
    }
}

/// A blank line and a comment have no words.
pub(super) fn words_of(line: &[u8]) -> Result<Words> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii_start();
    if line.starts_with(b"#") {
        return Ok(Words::new());
    }
    let words = split_line(line)?;
    if !line.is_ascii() {
        refuse_lookalikes(line, &words)?;
    }
    Ok(words)
}

/// Fails if the line would split another way with the plain character in a lookalike's place.
fn refuse_lookalikes(line: &[u8], words: &Words) -> Result<()> {
    let text = String::from_utf8_lossy(line);
    for (lookalikes, plain, name) in LOOKALIKES.iter().filter(|(it, ..)| text.contains(*it)) {
        let mend = |bytes: &[u8]| String::from_utf8_lossy(bytes).replace(*lookalikes, plain);
        let mend_all = |words: &Words| words.iter().map(|word| mend(word)).collect::<Vec<_>>();
        if split_line(mend(line).as_bytes()).is_ok_and(|it| mend_all(&it) != mend_all(words)) {
            let message = format!(
                "{name} is outside quotes: type the plain character, or put it in 'quotes' to \
                 keep it"
            );
            return Err(Failure::new(Exit::CommandFailed, message));
        }
    }
    Ok(())
}
