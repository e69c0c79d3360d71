//! What leaderboards, autocompleters, queues and limiters have in common.

mod key;
mod scope;

pub(crate) use key::key_prefix;
pub use scope::{ReadScope, Standalone, WriteScope};
