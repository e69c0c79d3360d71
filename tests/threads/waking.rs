//! Races between going to sleep, waking, closing and snapshots.

use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::thread::{self, JoinHandle};

use zsetdb::testing::FakeClock;
use zsetdb::{Attempt, Cancel, Clock, Db, Expiry, Result, Timestamp, Wait};

use crate::{PATIENCE, SECOND, eventually, finish, spawn};

/// Starts a thread that waits for "lock" to be missing, and returns once it has found it held.
fn wait_for_lock(db: &Db, wait: Wait) -> JoinHandle<Result<Option<()>>> {
    let (sender, attempts) = mpsc::channel();
    let waiter = spawn(db, move |db| {
        db.line(["lock"]).wait_for(wait, |tx, key| {
            let _ = sender.send(());
            Ok(if tx.key(key).exists()? { Attempt::NotYet } else { Attempt::Done(()) })
        })
    });
    attempts.recv_timeout(PATIENCE).unwrap();
    waiter
}

fn locked(clock: impl Clock) -> Result<Db> {
    let db = Db::builder().clock(clock).in_memory()?;
    db.string("lock").set_with("held", Expiry::In(60 * SECOND))?;
    Ok(db)
}

#[test]
fn a_line_is_woken_by_every_way_in_which_its_key_can_go() -> Result<()> {
    let removals: [fn(&Db, &FakeClock) -> Result<()>; 4] = [
        |db, _| db.key("lock").delete().map(drop),
        |db, _| db.key("lock").rename("elsewhere"),
        |db, _| db.keys().clear(),
        |db, clock| db.read(|_| Ok(60 * SECOND)).map(|life| clock.advance(life)),
    ];
    for remove in removals {
        let clock = FakeClock::default();
        let db = locked(clock.clone())?;
        let waiter = wait_for_lock(&db, Wait::forever());
        remove(&db, &clock)?;
        assert_eq!(finish(waiter)?, Some(()));
    }
    Ok(())
}

#[test]
fn a_timeout_counts_from_the_start_of_the_call() -> Result<()> {
    let clock = FakeClock::default();
    let waiter = spawn(&locked(clock.clone())?, move |db| {
        let late = clock.now() + SECOND;
        db.line(["lock"]).wait_for(SECOND, |_, _| {
            clock.set(late);
            Ok(Attempt::<()>::NotYet)
        })
    });
    assert_eq!(finish(waiter)?, None);
    Ok(())
}

#[test]
fn a_cancel_that_races_with_going_to_sleep_is_not_lost() -> Result<()> {
    let db = locked(FakeClock::default())?;
    for _ in 0..100 {
        let cancel = Cancel::new();
        let waiter = wait_for_lock(&db, Wait::forever().unless(&cancel));
        cancel.cancel();
        assert_eq!(finish(waiter)?, None);
    }
    Ok(())
}

/// Runs a function when woken, as an executor that polls in place does.
struct InPlace<F>(F);

impl<F: Fn() + Send + Sync + 'static> Wake for InPlace<F> {
    fn wake(self: Arc<Self>) {
        self.0();
    }
}

#[test]
fn a_waker_on_the_background_thread_can_join_in_a_close() -> Result<()> {
    let clock = FakeClock::default();
    let (db, (sender, woken)) = (locked(clock.clone())?, mpsc::channel());
    let (mut watch, handle) = (db.watch(["lock"])?, db.clone());
    let waker = Waker::from(Arc::new(InPlace(move || {
        sender.send(()).unwrap();
        eventually("the close has begun", || handle.keys().len().is_err());
        handle.close().unwrap();
    })));
    assert!(watch.poll_changed(&mut Context::from_waker(&waker)).is_pending());
    clock.advance(60 * SECOND);
    woken.recv_timeout(PATIENCE).unwrap();
    finish(spawn(&db, |db| db.close()))
}

#[test]
fn a_replaced_waker_can_use_the_database_as_it_is_dropped() -> Result<()> {
    struct Task(Db);
    impl Wake for Task {
        fn wake(self: Arc<Self>) {}
    }
    impl Drop for Task {
        fn drop(&mut self) {
            self.0.string("status").set("gone").unwrap();
        }
    }
    let poller = spawn(&Db::in_memory()?, |db| {
        let mut watch = db.watch(["status"])?;
        let _ = watch.poll_changed(&mut Context::from_waker(&Arc::new(Task(db.clone())).into()));
        Result::Ok(watch.poll_changed(&mut Context::from_waker(Waker::noop())))
    });
    assert!(finish(poller)?.is_ready());
    Ok(())
}

/// When the thread called "held" asks for the time, says so and stops it at the mutex.
struct Gate(mpsc::SyncSender<()>, Arc<std::sync::Mutex<()>>);

impl Clock for Gate {
    fn now(&self) -> Timestamp {
        if thread::current().name() == Some("held") {
            let _ = self.0.try_send(());
            drop(self.1.lock());
        }
        Timestamp::from_millis(0)
    }
}

#[test]
fn starting_a_snapshot_does_not_wait_for_one_that_is_running() -> Result<()> {
    let (dir, (sender, arrived)) = (tempfile::tempdir().unwrap(), mpsc::sync_channel(1));
    let gate = Arc::new(std::sync::Mutex::new(()));
    let db = Db::builder().clock(Gate(sender, gate.clone())).open(&dir)?;
    db.set("online").insert("ada")?;
    let (shut, handle) = (gate.lock(), db.clone());
    let held = thread::Builder::new().name("held".into()).spawn(move || handle.snapshot());
    arrived.recv_timeout(PATIENCE).unwrap();
    finish(spawn(&db, |db| db.start_snapshot()))?;
    drop(shut);
    finish(held.unwrap())?;
    eventually("the second snapshot ends", || !db.stats().unwrap().is_snapshotting);
    Ok(())
}
