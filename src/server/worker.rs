//! A thread that does one slow job, an fsync or a snapshot, whenever the event loop asks.
//!
//! Asking is by numbered rounds. One run of the job serves every round asked for before it began.

use std::io;
use std::sync::Arc;
use std::task::Waker;
use std::thread::{self, JoinHandle};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::error::{Error, Result};

/// The first is 1.
pub(super) type Round = u64;

pub(super) struct Worker {
    shared: Arc<Shared>,
    next_round: Round,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    asked: Condvar,
}

#[derive(Default)]
struct State {
    wanted: Round,
    progress: Progress,
    is_dismissed: bool,
}

/// The last round served, and how that run went.
#[derive(Clone, Default)]
pub(super) struct Progress {
    pub round: Round,
    pub failure: Option<Error>,
}

impl Worker {
    /// Wakes `done` after each run.
    pub fn spawn(
        name: &str,
        done: Waker,
        job: impl Fn() -> Result<()> + Send + 'static,
    ) -> io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let theirs = shared.clone();
        let thread = thread::Builder::new().name(name.to_owned()).spawn(move || {
            let mut state = theirs.state.lock();
            loop {
                let round = state.wanted;
                if round > state.progress.round {
                    let failure = MutexGuard::unlocked(&mut state, &job).err();
                    state.progress = Progress { round, failure };
                    MutexGuard::unlocked(&mut state, || done.wake_by_ref());
                } else if state.is_dismissed {
                    return;
                } else {
                    theirs.asked.wait(&mut state);
                }
            }
        })?;
        Ok(Self { shared, next_round: 1, thread: Some(thread) })
    }

    /// The round that the next `ask` is for.
    pub fn next_round(&self) -> Round {
        self.next_round
    }

    pub fn ask(&mut self) -> Round {
        let round = self.next_round;
        self.next_round += 1;
        self.shared.state.lock().wanted = round;
        self.shared.asked.notify_one();
        round
    }

    /// Serves the next round on the caller's thread. The worker must not be busy.
    pub fn run_here(&mut self, job: impl FnOnce() -> Result<()>) {
        let progress = Progress { round: self.next_round, failure: job().err() };
        self.next_round += 1;
        self.shared.state.lock().progress = progress;
    }

    pub fn progress(&self) -> Progress {
        self.shared.state.lock().progress.clone()
    }

    pub fn is_busy(&self) -> bool {
        self.progress().round + 1 < self.next_round
    }
}

impl Drop for Worker {
    /// Waits for the rounds that were asked for.
    fn drop(&mut self) {
        self.shared.state.lock().is_dismissed = true;
        self.shared.asked.notify_one();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
