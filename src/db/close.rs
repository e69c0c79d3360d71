//! Closing, on request or when the last handle goes.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;

use super::shared::Shared;
use crate::error::Result;

/// Only handles hold this. Background work and watches do not keep a database open.
pub(super) struct Owner {
    shared: Arc<Shared>,
    /// Locked throughout a close, so that a second one returns only when the first has ended.
    janitor: Mutex<Option<JoinHandle<()>>>,
}

impl Owner {
    pub fn new(shared: Arc<Shared>, janitor: Option<JoinHandle<()>>) -> Self {
        Self { shared, janitor: Mutex::new(janitor) }
    }

    pub fn close(&self) -> Result<()> {
        let (shared, mut janitor) = (&self.shared, self.janitor.lock());
        shared.janitor.stop();
        shared.end_snapshots();
        let state = shared.state.write().take();
        let appender = state.and_then(|state| state.appender);
        let log = shared.disk.as_ref().zip(appender);
        let closed = log.map_or(Ok(()), |(disk, appender)| disk.storage.close(appender));
        // A waker that the janitor calls may be closing too, here or behind the lock.
        let janitor_thread = janitor.take().filter(|it| it.thread().id() != thread::current().id());
        drop(janitor);
        shared.watchers.close();
        let _ = janitor_thread.map(JoinHandle::join);
        closed
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let _ = self.close();
    }
}
