//! Finding a row by name, through a hash table that is built at compile time.

use super::Command;
use super::table::COMMANDS;

const SLOT_BITS: u32 = 10;
const SLOTS: usize = 1 << SLOT_BITS;
const LONGEST_NAME: usize = 16;
/// Not the index of any row.
const EMPTY: u8 = u8::MAX;

/// Indexes of rows, placed by linear probing.
static ROWS: [u8; SLOTS] = {
    assert!(COMMANDS.len() <= EMPTY as usize);
    let mut rows = [EMPTY; SLOTS];
    let mut row = 0;
    while row < COMMANDS.len() {
        assert!(COMMANDS[row].name.len() <= LONGEST_NAME);
        let mut slot = first_slot(COMMANDS[row].name.as_bytes());
        while rows[slot] != EMPTY {
            slot = (slot + 1) % SLOTS;
        }
        rows[slot] = row as u8;
        row += 1;
    }
    rows
};

/// Names are all letters, and only a letter folds to one.
const fn fold_case(byte: u8) -> u8 {
    byte | 0x20
}

#[inline]
const fn first_slot(mut name: &[u8]) -> usize {
    let mut hash = 0u64;
    while let [byte, rest @ ..] = name {
        (hash, name) = (hash.rotate_left(7) ^ fold_case(*byte) as u64, rest);
    }
    (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SLOT_BITS)) as usize
}

#[inline]
pub(super) fn find(name: &[u8]) -> Option<&'static Command> {
    if name.len() > LONGEST_NAME {
        return None;
    }
    let mut slot = first_slot(name);
    loop {
        let command = COMMANDS.get(usize::from(ROWS[slot]))?;
        if command.name.bytes().eq(name.iter().copied().map(fold_case)) {
            return Some(command);
        }
        slot = (slot + 1) % SLOTS;
    }
}
