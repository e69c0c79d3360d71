//! What a transfer copied, and what it could not.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use crate::failure::{Exit, Failure, Result, note};
use crate::output::{counted, quoted};

const EXAMPLES: usize = 3;
const EXAMPLE_BYTES: usize = 60;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Remark {
    Exists,
    /// With the name of the type.
    Unsupported(String),
    TooLarge,
    ChangedType,
    Vanished,
    LostFieldDeadlines,
    LostSubscores,
}

#[derive(Default)]
pub(super) struct Summary {
    pub copied: u64,
    remarks: BTreeMap<Remark, (u64, Vec<String>)>,
}

impl Summary {
    pub fn remark(&mut self, remark: Remark, key: &[u8]) {
        let (count, examples) = self.remarks.entry(remark).or_default();
        *count += 1;
        if examples.len() < EXAMPLES {
            let cut = if key.len() > EXAMPLE_BYTES { "..." } else { "" };
            examples.push(quoted(&key[..key.len().min(EXAMPLE_BYTES)]) + cut);
        }
    }

    /// Tells the user, and fails if keys were left out. `copied` follows the count of keys.
    pub fn report(&self, copied: &str, pattern: &OsStr) -> Result<()> {
        note(&format!("copied {} {copied}", counted(self.copied, "key")));
        if self.copied == 0 && self.remarks.is_empty() && pattern != "*" {
            note(&format!("no key matches {}", quoted(pattern.as_encoded_bytes())));
        }
        for (remark, (count, examples)) in &self.remarks {
            let more = if *count > EXAMPLES as u64 { ", ..." } else { "" };
            let keys = format!("{} ({}{more})", counted(*count, "key"), examples.join(", "));
            note(&remark.describe(&keys));
        }
        match self.remarks.keys().any(Remark::leaves_key_out) {
            true => Err(Failure::silent(Exit::KeysLeftOut)),
            false => Ok(()),
        }
    }
}

impl Remark {
    fn leaves_key_out(&self) -> bool {
        !matches!(self, Self::Vanished | Self::LostFieldDeadlines | Self::LostSubscores)
    }

    fn describe(&self, keys: &str) -> String {
        match self {
            Self::Exists => format!("left out {keys}: already there; --overwrite replaces them"),
            Self::Unsupported(name) => {
                format!("left out {keys}: the type \"{name}\" is not supported")
            }
            Self::TooLarge => format!("left out {keys}: past zsetdb's size limits"),
            Self::ChangedType => format!("left out {keys}: changed type while being read"),
            Self::Vanished => format!("{keys} expired or went away during the copy"),
            Self::LostFieldDeadlines => format!(
                "warning: the fields of {keys} lost their deadlines, and will not expire: zsetdb \
                 has deadlines only on whole keys"
            ),
            Self::LostSubscores => format!(
                "warning: the subscores of {keys} cannot be carried over: Redis orders equal \
                 scores by member"
            ),
        }
    }
}
