//! What all handles on a database share, and the path that every read and commit takes.

use std::path::PathBuf;
use std::sync::Arc;
use std::task::Waker;

use parking_lot::RwLockWriteGuard;

use super::janitor::Janitor;
use super::lock::Lock;
use super::reentry::{self, Inside};
use super::snapshot::Snapshots;
use super::watchers::Watchers;
use crate::error::{Error, Result};
use crate::keyspace::Keyspace;
use crate::storage::{Appender, Recovery, Seq, Storage};
use crate::tx::{Environment, Fsync, Journal, Moment, Tx, View};

pub(super) struct Shared {
    /// `None` once closed.
    pub state: Lock<Option<State>>,
    pub environment: Environment,
    /// `None` for a database in memory.
    pub disk: Option<Disk>,
    pub watchers: Watchers,
    pub janitor: Janitor,
    pub snapshots: Snapshots,
    pub recovery: Recovery,
}

pub(super) struct State {
    pub keyspace: Keyspace,
    pub journal: Journal,
    pub appender: Option<Appender>,
    /// Since opening.
    pub commits: u64,
}

pub(super) struct Disk {
    pub storage: Arc<Storage>,
    pub path: PathBuf,
}

/// A commit that is in the log, and the policy that it has yet to meet.
#[derive(Clone, Copy)]
pub(super) struct Commit {
    /// For a transaction that changed nothing, the last commit that it saw.
    pub seq: Seq,
    pub fsync: Fsync,
}

/// Rolls back whatever has not been committed, after an error and after a panic alike.
struct Uncommitted<'a>(&'a mut State, &'a Janitor);

impl Drop for Uncommitted<'_> {
    #[inline]
    fn drop(&mut self) {
        let State { keyspace, journal, .. } = self.0;
        if !journal.is_empty() || journal.is_bloated() {
            journal.roll_back(Default::default(), keyspace);
            journal.forget(keyspace, |garbage| self.1.discard(garbage));
        }
    }
}

impl Shared {
    #[inline(always)]
    pub fn read<T, E: From<Error>>(
        &self,
        read: impl FnOnce(View<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let _inside = Inside::enter(self)?;
        let state = self.state.read();
        let keyspace = &state.as_ref().ok_or_else(Error::closed)?.keyspace;
        read(View { keyspace, moment: &Moment::new(&self.environment) })
    }

    #[inline(always)]
    pub fn write<T, E: From<Error>>(
        &self,
        fsync: Fsync,
        write: impl FnOnce(&Tx<'_>) -> Result<T, E>,
    ) -> Result<(T, Commit), E> {
        let (inside, mut woken) = (Inside::enter(self)?, Vec::new());
        let result = self.transact(&mut self.state.write(), fsync, &mut woken, write);
        drop(inside);
        woken.into_iter().for_each(Waker::wake);
        result
    }

    /// Holds the lock for one step of long work, and then hands it straight to whoever waits.
    pub fn take_turn<T>(&self, step: impl FnOnce(&mut Option<State>) -> Result<T>) -> Result<T> {
        let mut state = self.state.write();
        let result = step(&mut state);
        RwLockWriteGuard::unlock_fair(state);
        result
    }

    /// The caller wakes `woken` once it has released the lock.
    #[inline(always)]
    pub fn transact<T, E: From<Error>>(
        &self,
        state: &mut Option<State>,
        fsync: Fsync,
        woken: &mut Vec<Waker>,
        write: impl FnOnce(&Tx<'_>) -> Result<T, E>,
    ) -> Result<(T, Commit), E> {
        let pending = Uncommitted(state.as_mut().ok_or_else(Error::closed)?, &self.janitor);
        let moment = Moment::new(&self.environment);
        let tx = Tx::new(&mut pending.0.keyspace, &mut pending.0.journal, &moment, fsync);
        let value = write(&tx)?;
        let fsync = tx.fsync();
        Ok((value, Commit { seq: self.commit(pending.0, woken)?, fsync }))
    }

    fn commit(&self, state: &mut State, woken: &mut Vec<Waker>) -> Result<Seq> {
        let State { keyspace, journal, appender, commits } = state;
        if !journal.is_empty() {
            if let Some(appender) = appender {
                appender.append(journal.effects())?;
            }
            *commits += 1;
            self.watchers.note_commit(journal.effects(), woken);
            journal.forget(keyspace, |garbage| self.janitor.discard(garbage));
        }
        Ok(appender.as_ref().map_or(0, Appender::last_seq))
    }

    #[inline]
    pub fn meet_policy(&self, commit: Commit) -> Result<()> {
        match (&self.disk, commit.fsync) {
            (Some(disk), Fsync::Always) => return disk.storage.wait_durable(commit.seq),
            (Some(disk), Fsync::EverySecond) => disk.storage.sync_soon(),
            _ => {}
        }
        Ok(())
    }

    /// Fails inside one of this database's closures, where locking or blocking would never end.
    pub fn check_outside(&self) -> Result<()> {
        reentry::check_outside(self)
    }

    #[inline]
    pub fn check_is(&self, environment: &Environment) -> Result<()> {
        if std::ptr::eq(&self.environment, environment) {
            return Ok(());
        }
        Err(Error::invalid("the transaction or view belongs to another database"))
    }
}
