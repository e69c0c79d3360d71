use std::task::{Context, Waker};
use std::thread;
use std::time::Duration;

use zsetdb::{Attempt, Cancel, Clock, End, Entry, ErrorKind, Expiry, Line, Wait};

use crate::{kind, still_db};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn a_watch_notices_commits_to_its_keys_and_nothing_else() {
    let (db, _) = still_db();
    db.set("watched").insert("a").unwrap();
    let watch = db.watch(["watched", "missing"]).unwrap();
    db.set("watched").insert("a").unwrap();
    db.key("watched").copy("other").unwrap();
    db.key("missing").delete().unwrap();
    let rolled_back = db.write(|tx| tx.keys().clear().and(tx.key("missing").rename("x")));
    assert!(rolled_back.is_err() && !watch.has_changed());
    db.key("other").rename("missing").unwrap();
    assert!(watch.has_changed());
}

#[test]
fn a_flush_changes_only_keys_that_existed() {
    let (db, _) = still_db();
    db.set("present").insert("a").unwrap();
    let watches = ["present", "missing"].map(|key| db.watch([key]).unwrap());
    db.keys().clear().unwrap();
    assert_eq!(watches.map(|watch| watch.has_changed()), [true, false]);
}

#[test]
fn an_expiry_is_a_change_but_reclaiming_the_key_is_not() {
    let (db, clock) = still_db();
    db.string("k").set_with("v", Expiry::In(SECOND)).unwrap();
    let mut before = db.watch(["k"]).unwrap();
    let waiter = thread::spawn(move || before.wait(Wait::forever()));
    clock.advance(SECOND);
    assert!(waiter.join().unwrap().unwrap());
    let after = db.watch(["k"]).unwrap();
    while db.step() {}
    assert!(!after.has_changed());
}

#[test]
fn a_wait_ends_at_its_deadline_on_cancel_and_on_close() {
    let (db, clock) = still_db();
    let (zset, cancel) = (db.zset("z"), Cancel::new());
    let waits =
        [Wait::until(clock.now() + SECOND), Wait::forever().unless(&cancel), Wait::forever()];
    thread::scope(|scope| {
        let [timed, cancelled, endless] =
            waits.map(|wait| scope.spawn(|| zset.wait_pop(End::Min, wait)));
        clock.advance(SECOND);
        assert_eq!(timed.join().unwrap().unwrap(), None);
        cancel.cancel();
        assert_eq!(cancelled.join().unwrap().unwrap(), None);
        db.close().unwrap();
        assert_eq!(kind(endless.join().unwrap()), Some(ErrorKind::Closed));
    });
}

fn try_pop(line: &mut Line) -> Option<Entry> {
    let attempt = line
        .attempt(|tx, key| Ok(tx.zset(key).pop(End::Min)?.map_or(Attempt::NotYet, Attempt::Done)));
    if let Attempt::Done(entry) = attempt.unwrap() { Some(entry) } else { None }
}

fn is_woken(line: &mut Line) -> bool {
    line.poll_changed(&mut Context::from_waker(Waker::noop())).is_ready()
}

#[test]
fn a_line_serves_in_order_of_arrival_and_wakes_one_at_a_time() {
    let (db, _) = still_db();
    let mut lines = [(); 3].map(|()| db.line(["z"]));
    assert!(lines.iter_mut().all(|line| try_pop(line).is_none()));
    db.zset("z").insert_many([("a", 1.0), ("b", 2.0)]).unwrap();
    assert_eq!(lines.each_mut().map(is_woken), [true, false, false]);

    let [mut first, second, mut third] = lines;
    assert_eq!(try_pop(&mut third), None);
    assert_eq!(try_pop(&mut first).unwrap().member, "a");
    assert!(!is_woken(&mut third));
    drop(second);
    assert!(is_woken(&mut third));
    assert_eq!(try_pop(&mut third).unwrap().member, "b");
}

#[test]
fn a_blocked_pop_takes_from_the_first_key_that_gets_a_member() {
    let (db, _) = still_db();
    thread::scope(|scope| {
        let waiter = scope.spawn(|| db.zsets(["a", "b"]).wait_pop(End::Max, 1, Wait::forever()));
        db.zset("b").insert_many([("low", 1.0), ("high", 2.0)]).unwrap();
        let (key, entries) = waiter.join().unwrap().unwrap().unwrap();
        assert!(key == "b" && entries[0].member == "high");
    });
    db.set("a").insert("member").unwrap();
    assert_eq!(kind(db.zset("a").wait_pop(End::Min, SECOND)), Some(ErrorKind::WrongType));
}

#[test]
fn a_blocking_pop_of_no_members_is_refused() {
    let (db, _) = still_db();
    let refused = db.zsets(["k"]).wait_pop(End::Min, 0, Wait::forever());
    assert_eq!(kind(refused), Some(ErrorKind::InvalidArgument));
}
