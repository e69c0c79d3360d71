//! Stand-ins for the outside world, for testing code that uses zsetdb.

mod fake_clock;

pub use fake_clock::FakeClock;
