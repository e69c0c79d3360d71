//! The lines of a script, which may end in LF, CRLF or CR.

use std::io::{self, BufRead, BufReader, Read};

use memchr::memchr2;

const BUFFER_BYTES: usize = 1 << 20;
/// As for a request to the server.
const MAX_LINE_BYTES: usize = 1 << 30;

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
