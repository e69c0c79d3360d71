//! Redis's sorted sets and sets as a durable embedded database.

mod bytes;
mod clock;
mod collections;
mod error;
pub mod limits;
mod random;
mod storage;
mod score;

#[cfg(feature = "testing")]
pub mod testing;

pub use clock::{Clock, SystemClock, Timestamp};
pub use error::{Error, ErrorKind, Result};
pub use storage::{AppendPath, CheckReport, Recovery, TornTail};
