//! Redis's sorted sets and sets as a durable embedded database.

mod clock;
mod error;
pub mod limits;
mod random;
mod storage;

#[cfg(feature = "testing")]
pub mod testing;

pub use clock::{Clock, SystemClock, Timestamp};
pub use error::{Error, ErrorKind, Result};
pub use storage::{AppendPath, CheckReport, Recovery, TornTail};
