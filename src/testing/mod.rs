//! Stand-ins for the outside world, for testing code that uses zsetdb.

mod fake_clock;
mod raw_database;
mod sim_disk;

pub use fake_clock::FakeClock;
pub use raw_database::write_raw_database;
pub use sim_disk::{Fault, SimDisk};
