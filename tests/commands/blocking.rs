//! Blocking pops, on real threads and a fake clock.

use std::cell::Cell;
use std::sync::mpsc;
use std::task::Waker;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use zsetdb::testing::FakeClock;
use zsetdb::{Clock, Db, ErrorKind, Reply, Result, Timestamp};

use crate::fixture::{Lines, seeded};
use crate::value::{Protocol, Value};

thread_local! {
    static WHEN_ASLEEP: Cell<Option<mpsc::Sender<()>>> = const { Cell::new(None) };
}

/// Tells when a thread first goes to sleep, by which time it has its place in line.
struct TellingClock(FakeClock);

impl Clock for TellingClock {
    fn now(&self) -> Timestamp {
        self.0.now()
    }

    fn wake_when_set(&self, sleeper: &Waker) {
        self.0.wake_when_set(sleeper);
        WHEN_ASLEEP.take().inspect(|sender| sender.send(()).unwrap());
    }
}

fn open() -> (Db, FakeClock) {
    let clock = FakeClock::default();
    (seeded(TellingClock(clock.clone())).in_memory().unwrap(), clock)
}

struct Blocked(JoinHandle<Result<Reply>>);

impl Blocked {
    /// Returns once the command is waiting.
    fn on(db: &Db, line: &'static str) -> Self {
        let (db, (sender, asleep)) = (db.clone(), mpsc::channel());
        let thread = thread::spawn(move || {
            WHEN_ASLEEP.set(Some(sender));
            db.try_run(line)
        });
        asleep.recv().expect("the command did not block");
        Self(thread)
    }

    fn outcome(self) -> Result<Reply> {
        self.0.join().unwrap()
    }

    fn words(self) -> String {
        let strings = Value::new(self.outcome(), Protocol::Resp2).strings();
        strings.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn callers_are_served_in_order_of_arrival() {
    let (db, _) = open();
    let lines = ["BZPOPMIN z 0", "BZMPOP 0 1 z MIN COUNT 2", "BZPOPMAX other z 0", "BZPOPMIN z 0"];
    let blocked = lines.map(|line| Blocked::on(&db, line));
    db.run("ZADD z 1 a 2 b 3 c 4 d 5 e 6 f");
    assert_eq!(blocked.map(Blocked::words), ["z a 1", "z b 2 c 3", "z f 6", "z d 4"]);
    assert_eq!(db.strings("ZRANGE z 0 -1"), ["e"]);
}

#[test]
fn members_that_come_one_by_one_go_to_callers_in_order() {
    let (db, _) = open();
    let blocked = [(); 8].map(|()| Blocked::on(&db, "BZPOPMIN z 0"));
    for (turn, caller) in blocked.into_iter().enumerate() {
        db.run(&format!("ZADD z 1 m{turn}"));
        assert_eq!(caller.words(), format!("z m{turn} 1"));
    }
}

#[test]
fn a_caller_that_times_out_leaves_the_line_to_the_next() {
    let (db, clock) = open();
    let [brief, patient] = ["BZPOPMIN z 0.5", "BZPOPMIN z 0.501"].map(|it| Blocked::on(&db, it));
    clock.advance(Duration::from_millis(500));
    assert_eq!(brief.outcome().unwrap(), Reply::NullArray);
    db.run("ZADD z 1 a");
    assert_eq!(patient.words(), "z a 1");
}

#[test]
fn every_way_to_make_a_sorted_set_wakes_a_caller() {
    for line in [
        "ZINCRBY z 1 a",
        "RENAME from z",
        "COPY from z",
        "ZRANGESTORE z from 0 -1",
        "ZUNIONSTORE z 1 from",
    ] {
        let (db, _) = open();
        db.run("ZADD from 1 a");
        let caller = Blocked::on(&db, "BZPOPMIN z 0");
        db.run(line);
        assert_eq!(caller.words(), "z a 1", "{line}");
    }
}

#[test]
fn a_caller_waits_through_a_rollback_a_flush_and_a_key_of_another_type() {
    let (db, _) = open();
    let caller = Blocked::on(&db, "BZPOPMIN z 0");
    db.write(|tx| tx.try_run("ZADD z 1 undone").and(tx.try_run("ZADD"))).unwrap_err();
    db.write(|tx| tx.try_run("ZADD z 1 brief").and(tx.try_run("DEL z"))).unwrap();
    for line in ["SET z text", "FLUSHALL", "ZADD z 2 kept"] {
        db.run(line);
    }
    assert_eq!(caller.words(), "z kept 2");
}

#[test]
fn closing_wakes_every_caller() {
    let (db, _) = open();
    let blocked = ["BZPOPMIN z 0", "BZMPOP 9 2 y z MAX"].map(|line| Blocked::on(&db, line));
    db.close().unwrap();
    assert_eq!(blocked.map(|it| it.outcome().unwrap_err().kind()), [ErrorKind::Closed; 2]);
}
