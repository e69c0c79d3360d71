//! What leaderboards, autocompleters, queues and limiters have in common.

mod access;
mod key;

pub use access::{JobReads, JobWrites, Standalone};
pub(crate) use key::key_prefix;
