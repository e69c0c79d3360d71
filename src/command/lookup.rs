//! Finding a row by name, through a hash table that is built at compile time.

use super::Command;
use super::table::COMMANDS;

const SLOT_BITS: u32 = 10;
const SLOTS: usize = 1 << SLOT_BITS;
/// Not the index of any row.
const EMPTY: u8 = u8::MAX;

/// The name of each row.
static NAMES: [Name; COMMANDS.len()] = {
    let mut names = [Name { head: 0, tail: 0, len: 0 }; COMMANDS.len()];
    let mut row = 0;
    while row < names.len() {
        names[row] = Name::new(COMMANDS[row].name.as_bytes()).expect("a name has 3 to 16 letters");
        row += 1;
    }
    names
};

/// Indexes of rows, placed by linear probing.
static ROWS: [u8; SLOTS] = {
    assert!(NAMES.len() <= EMPTY as usize);
    let mut rows = [EMPTY; SLOTS];
    let mut row = 0;
    while row < NAMES.len() {
        let mut slot = NAMES[row].first_slot();
        while rows[slot] != EMPTY {
            slot = (slot + 1) % SLOTS;
        }
        rows[slot] = row as u8;
        row += 1;
    }
    rows
};

/// A name in lower case, as two words that overlap, so that no step loops over its bytes.
#[derive(Clone, Copy, PartialEq)]
struct Name {
    head: u64,
    tail: u64,
    len: usize,
}

impl Name {
    #[inline]
    const fn new(text: &[u8]) -> Option<Self> {
        /// Names are all letters, and only a letter turns into one when this bit is set.
        const LOWER_CASE: u64 = u64::from_ne_bytes([0x20; 8]);
        let (head, tail) = match text.len() {
            3 => ends::<2>(text),
            4..8 => ends::<4>(text),
            8..=16 => ends::<8>(text),
            _ => return None,
        };
        Some(Self { head: head | LOWER_CASE, tail: tail | LOWER_CASE, len: text.len() })
    }

    #[inline]
    const fn first_slot(self) -> usize {
        let hash = (self.head ^ self.tail.rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (hash >> (u64::BITS - SLOT_BITS)) as usize
    }
}

/// The first and the last `N` bytes.
#[inline]
const fn ends<const N: usize>(text: &[u8]) -> (u64, u64) {
    const fn word<const N: usize>(bytes: Option<&[u8; N]>) -> u64 {
        let mut word = [0; 8];
        *word.first_chunk_mut().unwrap() = *bytes.unwrap();
        u64::from_le_bytes(word)
    }
    (word::<N>(text.first_chunk()), word::<N>(text.last_chunk()))
}

#[inline]
pub(super) fn find(name: &[u8]) -> Option<&'static Command> {
    let name = Name::new(name)?;
    let mut slot = name.first_slot();
    loop {
        let row = usize::from(ROWS[slot]);
        if *NAMES.get(row)? == name {
            return COMMANDS.get(row);
        }
        slot = (slot + 1) % SLOTS;
    }
}
