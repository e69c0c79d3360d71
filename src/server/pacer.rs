//! When to sync for the connections whose replies are held.
//!
//! Clients that shared one sync tend to come back together. Syncing for the first to return would
//! split them into groups that each pay for their own.

use std::time::{Duration, Instant};

const MAX_WAIT: Duration = Duration::from_micros(300);

#[derive(Default)]
pub(super) struct Pacer {
    expected: usize,
    waiting_since: Option<Instant>,
}

impl Pacer {
    /// A sync has ended with this many connections held, whether it covered them or not.
    pub fn note_sync(&mut self, held: usize) {
        self.expected = held;
    }

    /// Whether to sync now for this many connections. A lone writer never waits.
    pub fn is_due(&mut self, held: usize) -> bool {
        let is_due = held >= self.expected
            || self.waiting_since.get_or_insert_with(Instant::now).elapsed() >= MAX_WAIT;
        self.waiting_since.take_if(|_| is_due);
        is_due
    }

    pub fn is_waiting(&self) -> bool {
        self.waiting_since.is_some()
    }
}
