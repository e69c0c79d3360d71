//! Everyone gets a turn, at the lock and in a line.

use std::collections::BTreeSet;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use zsetdb::{Attempt, Db, End, Result, Wait};

use crate::PATIENCE;
use crate::crew::Crew;

/// Keeps the lock for long enough that a crowd of its kind never leaves it free.
fn linger() -> Result<()> {
    let start = Instant::now();
    while start.elapsed() < Duration::from_micros(100) {}
    Ok(())
}

#[test]
fn a_crowd_of_readers_does_not_starve_a_writer() -> Result<()> {
    let mut crew = Crew::new(&Db::in_memory()?);
    (0..4).for_each(|_| crew.hire("reader", 100, |db, _| db.read(|_| linger())));
    crew.hire("writer", 100, |db, _| db.write(|_| linger()));
    crew.close();
    Ok(())
}

#[test]
fn a_crowd_of_writers_starves_neither_a_reader_nor_one_of_its_own() -> Result<()> {
    let mut crew = Crew::new(&Db::in_memory()?);
    (0..4).for_each(|_| crew.hire("writer", 100, |db, _| db.write(|_| linger())));
    crew.hire("reader", 100, |db, _| db.read(|_| linger()));
    crew.close();
    Ok(())
}

#[test]
fn each_member_is_popped_once_while_other_waiters_come_and_go() -> Result<()> {
    const MEMBERS: usize = 1000;
    let (db, (sender, popped)) = (Db::in_memory()?, mpsc::channel());
    let mut crew = Crew::new(&db);
    for keys in [["a", "b"], ["b", "c"], ["c", "a"]] {
        for wait in [Wait::forever(), Wait::at_most(Duration::from_millis(1))] {
            let sender = sender.clone();
            crew.hire("popper", 0, move |db, _| {
                let taken = db.zsets(keys).wait_pop(End::Min, 1, wait.clone())?;
                taken.into_iter().for_each(|(_, entries)| sender.send(entries[0].score).unwrap());
                Ok(())
            });
        }
    }
    crew.hire("ditherer", 0, |db, _| {
        db.line(["a", "b", "c"]).attempt(|_, _| Ok(Attempt::<()>::NotYet)).map(drop)
    });
    // No later write hides a lost wake-up: each round waits for its own members.
    for first in (0..MEMBERS).step_by(4) {
        let pushed: BTreeSet<_> = (first..first + 4).collect();
        let key = ["a", "b", "c"][first % 3];
        db.zset(key).insert_many(pushed.iter().map(|&n| (n.to_string(), n as f64)))?;
        let taken = pushed.iter().map(|_| popped.recv_timeout(PATIENCE).unwrap() as usize);
        assert_eq!(taken.collect::<BTreeSet<_>>(), pushed);
    }
    crew.close();
    assert_eq!(popped.try_iter().count(), 0);
    Ok(())
}
