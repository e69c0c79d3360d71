//! Workers that go on until the database is closed under them.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;

use zsetdb::{Db, Error, ErrorKind, Result};

use crate::{eventually, finish, spawn};

/// Threads that each repeat one piece of work until the database closes.
pub struct Crew {
    db: Db,
    workers: Vec<Worker>,
}

struct Worker {
    role: &'static str,
    rounds: Arc<AtomicUsize>,
    quota: usize,
    thread: JoinHandle<Error>,
}

impl Crew {
    pub fn new(db: &Db) -> Self {
        Self { db: db.clone(), workers: Vec::new() }
    }

    /// `work` is given the number of its round, and must get through `quota` of them.
    pub fn hire(
        &mut self,
        role: &'static str,
        quota: usize,
        mut work: impl FnMut(&Db, usize) -> Result<()> + Send + 'static,
    ) {
        let rounds = Arc::new(AtomicUsize::new(0));
        let counter = rounds.clone();
        let thread = spawn(&self.db, move |db| {
            loop {
                match work(&db, counter.load(Relaxed)) {
                    Ok(()) => counter.fetch_add(1, Relaxed),
                    Err(error) => return error,
                };
            }
        });
        self.workers.push(Worker { role, rounds, quota, thread });
    }

    /// Closes the database under the workers once all have met their quotas.
    pub fn close(self) -> Vec<(&'static str, usize)> {
        for Worker { role, rounds, quota, thread } in &self.workers {
            eventually(&format!("the {role} has done {quota} rounds"), || {
                rounds.load(Relaxed) >= *quota || thread.is_finished()
            });
        }
        let closers = [(); 2].map(|()| spawn(&self.db, |db| db.close()));
        closers.into_iter().for_each(|closer| finish(closer).unwrap());
        let dismiss = |Worker { role, rounds, thread, .. }| {
            let error = finish(thread);
            assert_eq!(error.kind(), ErrorKind::Closed, "the {role} met this: {error}");
            (role, rounds.load(Relaxed))
        };
        self.workers.into_iter().map(dismiss).collect()
    }
}
