//! Redis's sorted sets and sets as a durable embedded database.

mod autocomplete;
mod bytes;
mod clock;
mod collections;
pub mod command;
mod db;
mod effect;
mod error;
mod job_access;
mod job_key;
mod keyspace;
pub mod leaderboard;
mod limiter;
pub mod limits;
mod ops;
mod queue;
mod random;
mod score;
#[cfg(feature = "server")]
pub mod server;
mod storage;
mod tx;

#[cfg(feature = "testing")]
pub mod testing;

pub use autocomplete::Autocomplete;
pub use bytes::{ByteStr, Bytes};
pub use clock::{Clock, SystemClock, Timestamp};
pub use command::Reply;
pub use db::{Attempt, Builder, Cancel, Db, Line, Stats, Ticket, Wait, Watch};
pub use error::{Error, ErrorKind, Result};
pub use job_access::{JobReads, JobWrites, Standalone};
pub use keyspace::KeyType;
pub use leaderboard::Leaderboard;
pub use limiter::{AtCap, Decision, Denial, Limit, Quota, RateLimiter};
pub use ops::{
    Aggregate, Cursor, Draw, End, Entry, Expiry, Hash, Key, Keys, Outcome, Page, Place, Scan,
    Scores, Select, Set, SetCombination, Sets, Str, Subscores, Tally, When, ZSet, ZSetCombination,
    ZSets,
};
pub use queue::{DeadJob, DelayQueue, Due, Job, JobCounts, JobState, Receipt, Retry};
pub use storage::{AppendPath, CheckReport, Recovery, TornTail};
pub use tx::{Fsync, Reads, Tx, View, Writes};
