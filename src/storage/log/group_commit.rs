//! Group commit: writers that wait at the same time share one sync, which one of them runs.
//!
//! Writers that commit in a loop fall into two groups that take turns, if each sync starts as soon
//! as the last has ended. So the next sync waits a moment for those just released, and serves all.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::error::Result;
use crate::storage::Seq;

/// The longest wait for returning writers, however slow the last sync was.
const MAX_WAIT: Duration = Duration::from_millis(2);

/// After a wait in vain, this many syncs start at once.
const SYNCS_WITHOUT_WAITING: u32 = 32;

#[derive(Default)]
pub(super) struct GroupCommit {
    /// Never held across I/O.
    state: Mutex<State>,
    /// Only the first writer of a group waits here.
    sync_ended: Condvar,
}

#[derive(Default)]
struct State {
    /// The group being served, and the last commit that its sync covers.
    running: Option<(Group, Seq)>,
    next: Group,
    /// How many writers the next sync waits for, and until when.
    expected: Option<(usize, Instant)>,
    syncs_without_waiting: u32,
}

#[derive(Default)]
struct Group {
    writers: usize,
    /// Setting it wakes the whole group in one system call, and they need no lock to leave.
    outcome: Arc<OnceLock<Result<()>>>,
}

impl Group {
    fn add_writer(&mut self) -> Arc<OnceLock<Result<()>>> {
        self.writers += 1;
        self.outcome.clone()
    }
}

impl GroupCommit {
    /// Returns the outcome of a sync that covers `seq`. If that falls to this thread, it calls
    /// `sync` with what `last_seq` returns. No two syncs overlap.
    pub fn join(
        &self,
        seq: Seq,
        last_seq: impl FnOnce() -> Seq,
        sync: impl FnOnce(Seq) -> Result<()>,
    ) -> Result<()> {
        let mut state = self.state.lock();
        let is_first = state.next.writers == 0;
        let (outcome, leads) = match &mut state.running {
            Some((group, target)) if seq <= *target => (group.add_writer(), false),
            _ if is_first => (state.next.add_writer(), self.await_turn(&mut state)),
            _ => (state.next.add_writer(), state.running.is_none() && state.deadline().is_none()),
        };
        if !leads {
            drop(state);
            return outcome.wait().clone();
        }
        let target = last_seq();
        state.running = Some((std::mem::take(&mut state.next), target));
        drop(state);

        let started = Instant::now();
        let synced = sync(target);
        self.state.lock().end_sync(started);
        self.sync_ended.notify_all();
        outcome.get_or_init(|| synced).clone()
    }

    /// The first writer of a group sees to it that the group is served. Returns false if the
    /// writer that completed the group has done that.
    fn await_turn(&self, state: &mut MutexGuard<'_, State>) -> bool {
        let group = state.next.outcome.clone();
        let mut has_timed_out = false;
        while Arc::ptr_eq(&group, &state.next.outcome) {
            match (&state.running, state.deadline()) {
                (Some(_), _) => self.sync_ended.wait(state),
                (None, Some(at)) => {
                    has_timed_out = self.sync_ended.wait_until(state, at).timed_out()
                }
                (None, None) => {
                    if has_timed_out {
                        state.syncs_without_waiting = SYNCS_WITHOUT_WAITING;
                    }
                    return true;
                }
            }
        }
        false
    }
}

impl State {
    /// Until when the next sync should wait for more writers.
    fn deadline(&self) -> Option<Instant> {
        let (writers, deadline) = self.expected?;
        (self.next.writers < writers && Instant::now() < deadline).then_some(deadline)
    }

    fn end_sync(&mut self, started: Instant) {
        let writers = self.running.take().map_or(0, |(group, _)| group.writers) + self.next.writers;
        // A wait longer than the sync itself would cost more than it saves.
        let deadline = || Instant::now() + MAX_WAIT.min(started.elapsed());
        let is_worthwhile = writers > 1 && self.syncs_without_waiting == 0;
        self.expected = is_worthwhile.then(|| (writers, deadline()));
        self.syncs_without_waiting = self.syncs_without_waiting.saturating_sub(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;

    #[test]
    fn writers_that_miss_a_sync_share_the_next_and_its_outcome() {
        let (commit, targets) = (&GroupCommit::default(), &Mutex::new(Vec::new()));
        let failing_sync = |target| {
            targets.lock().push(target);
            Err(Error::closed())
        };
        let waiting = || {
            let state = commit.state.lock();
            (state.running.as_ref().map(|(group, _)| group.writers), state.next.writers)
        };
        std::thread::scope(|scope| {
            let slow_sync = |_| {
                for seq in 1..=5 {
                    let join = move || commit.join(seq, || 5, failing_sync);
                    scope.spawn(move || assert_eq!(join().is_ok(), seq <= 2));
                }
                while waiting() != (Some(3), 3) {
                    std::thread::yield_now();
                }
                Ok(())
            };
            commit.join(2, || 2, slow_sync).unwrap();
        });
        assert_eq!(*targets.lock(), [5]);
    }
}
