//! The checksummed frame that holds one commit or one chunk of a snapshot:
//! a LEB128 length, the payload, and a CRC-32.
//!
//! The checksum is seeded with where the frame belongs, so a frame is valid only in its own file,
//! at its own offset, and straight after its predecessor. That is what links one log segment to
//! the next.

use std::io;

use super::fs::File;

const MAX_LENGTH_BYTES: usize = 5;
const CHECKSUM_BYTES: usize = 4;

/// Copying a payload up to this size is cheaper than two more system calls.
const MAX_COPIED_BYTES: usize = 32 << 10;

/// The place of the next frame in a file.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cursor {
    pub salt: u32,
    pub offset: u64,
    /// How many frames come before: in the whole log, or in this snapshot.
    pub count: u64,
}

impl Cursor {
    #[inline]
    fn checksum(&self, payload: &[u8]) -> [u8; CHECKSUM_BYTES] {
        let place = self.offset.wrapping_add(self.count).wrapping_add(payload.len() as u64);
        let mut hasher = crc32fast::Hasher::new_with_initial(self.salt.wrapping_add(place as u32));
        hasher.update(payload);
        let crc = hasher.finalize();
        // The last byte is never zero, or reserved space could complete a write that fell short.
        (if crc >> 24 == 0 { crc | 0xff << 24 } else { crc }).to_le_bytes()
    }

    /// The frame for `payload` at this place. The payload is not empty and under 4 GiB.
    #[inline]
    pub fn frame<'a>(&self, payload: &'a [u8]) -> Frame<'a> {
        debug_assert!(!payload.is_empty() && u32::try_from(payload.len()).is_ok());
        let (mut length, mut length_bytes) = ([0; MAX_LENGTH_BYTES], 0);
        let mut rest = payload.len() as u32;
        while rest >= 0x80 {
            length[length_bytes] = rest as u8 | 0x80;
            length_bytes += 1;
            rest >>= 7;
        }
        length[length_bytes] = rest as u8;
        Frame { length, length_bytes: length_bytes + 1, payload, checksum: self.checksum(payload) }
    }

    #[inline]
    pub fn advance(&mut self, frame_bytes: u64) {
        self.offset += frame_bytes;
        self.count = self.count.wrapping_add(1);
    }

    /// Steps over the frame at this place in `file` and returns its payload, if it is valid.
    #[inline]
    pub fn read<'a>(&mut self, file: &'a [u8]) -> Option<&'a [u8]> {
        let bytes = file.get(usize::try_from(self.offset).ok()?..)?;
        let (length, length_bytes) = read_length(bytes)?;
        let (payload, rest) = bytes[length_bytes..].split_at_checked(length)?;
        if length == 0 || *rest.first_chunk()? != self.checksum(payload) {
            return None;
        }
        self.advance((length_bytes + length + CHECKSUM_BYTES) as u64);
        Some(payload)
    }

    /// Adds a frame for this place to `bytes` and steps over it.
    pub fn push(&mut self, bytes: &mut Vec<u8>, payload: &[u8]) {
        let frame = self.frame(payload);
        frame.parts().iter().for_each(|part| bytes.extend_from_slice(part));
        self.advance(frame.len());
    }

    /// Writes a frame at this place and steps over it. `buffer` is scratch space.
    pub fn write(
        &mut self,
        file: &dyn File,
        payload: &[u8],
        buffer: &mut Vec<u8>,
    ) -> io::Result<()> {
        let frame = self.frame(payload);
        let parts = frame.parts();
        if payload.len() <= MAX_COPIED_BYTES {
            buffer.clear();
            parts.iter().for_each(|part| buffer.extend_from_slice(part));
            file.write_at(self.offset, buffer)?;
        } else {
            let mut offset = self.offset;
            for part in parts {
                file.write_at(offset, part)?;
                offset += part.len() as u64;
            }
        }
        self.advance(frame.len());
        Ok(())
    }
}

#[inline]
fn read_length(bytes: &[u8]) -> Option<(usize, usize)> {
    let mut length = 0;
    for (index, &byte) in bytes.iter().take(MAX_LENGTH_BYTES).enumerate() {
        length |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Some((length.try_into().ok()?, index + 1));
        }
    }
    None
}

/// The most bytes that the frame around `payload` can take.
#[inline]
pub(super) fn max_len(payload: &[u8]) -> u64 {
    (MAX_LENGTH_BYTES + payload.len() + CHECKSUM_BYTES) as u64
}

pub(super) struct Frame<'a> {
    length: [u8; MAX_LENGTH_BYTES],
    length_bytes: usize,
    payload: &'a [u8],
    pub checksum: [u8; CHECKSUM_BYTES],
}

impl Frame<'_> {
    /// The bytes before the payload.
    #[inline]
    pub fn head(&self) -> &[u8] {
        &self.length[..self.length_bytes]
    }

    fn parts(&self) -> [&[u8]; 3] {
        [self.head(), self.payload, &self.checksum]
    }

    #[inline]
    pub fn len(&self) -> u64 {
        (self.length_bytes + self.payload.len() + CHECKSUM_BYTES) as u64
    }
}
