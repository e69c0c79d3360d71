use std::panic::{AssertUnwindSafe, catch_unwind};

use zsetdb::testing::SimDisk;
use zsetdb::{Db, Error, ErrorKind, Fsync, Result};

use crate::{kind, still_db};

#[test]
fn a_panic_rolls_back_and_leaves_the_database_usable() {
    let (db, _) = still_db();
    db.zset("z").insert("a", 1.0).unwrap();
    let panicked = catch_unwind(AssertUnwindSafe(|| {
        db.write(|tx| -> Result<()> {
            tx.zset("z").increment("a", 1.0)?;
            tx.set("s").insert_many((0..1000).map(|n| (100 / (999 - n)).to_string()))?;
            Ok(())
        })
    }));
    assert!(panicked.is_err());
    assert_eq!(db.zset("z").increment("a", 5.0).unwrap(), 6.0);
    assert_eq!(db.keys().len().unwrap(), 1);
}

#[test]
fn a_failed_call_undoes_only_itself() {
    let (db, _) = still_db();
    let committed = db.write(|tx| {
        tx.zset("z").insert("a", 1.0)?;
        assert!(tx.zset("z").insert_many([("a", 2.0), ("b", 2.0), ("c", f64::NAN)]).is_err());
        tx.zset("z").insert("d", 3.0)
    });
    committed.unwrap();
    assert_eq!(db.zset("z").score_many(["a", "b", "d"]).unwrap(), [Some(1.0), None, Some(3.0)]);
}

#[test]
fn a_rollback_restores_the_order_of_a_small_hash() {
    let (db, _) = still_db();
    db.hash("h").insert_many([("c", "1"), ("a", "2"), ("b", "3")]).unwrap();
    let rolled_back = db.write(|tx| {
        tx.hash("h").remove("c")?;
        tx.hash("h").insert_many((0..2000).map(|n| (n.to_string(), "x")))?;
        tx.key("missing").rename("other")
    });
    assert_eq!(kind(rolled_back), Some(ErrorKind::NoSuchKey));
    assert_eq!(db.hash("h").fields().unwrap(), ["c", "a", "b"]);
}

#[test]
fn a_rollback_restores_the_order_of_a_hash_of_any_size_up_to_the_packed_limit() {
    let (db, _) = still_db();
    for count in 1..=155 {
        db.hash("h").insert(format!("{count:03}"), [0; 100]).unwrap();
        db.hash("h").insert("001", [1; 100]).unwrap();
        let before = db.hash("h").fields().unwrap();
        assert!(before.is_sorted());
        let rolled_back = db.write(|tx| {
            tx.hash("h").remove(&before[count / 2])?;
            tx.hash("h").insert("001", [2; 270])?;
            tx.hash("h").insert("new", [3; 200])?;
            tx.key("missing").rename("other")
        });
        assert_eq!(kind(rolled_back), Some(ErrorKind::NoSuchKey));
        assert_eq!(db.hash("h").fields().unwrap(), before);
    }
}

#[test]
fn the_callers_own_error_rolls_back() {
    #[derive(Debug)]
    enum Refusal {
        Poor,
        Database,
    }
    impl From<Error> for Refusal {
        fn from(_: Error) -> Self {
            Self::Database
        }
    }
    let (db, _) = still_db();
    let paid = db.try_write(|tx| match tx.string("coins").increment(-5)? {
        ..0 => Err(Refusal::Poor),
        left => Ok(left),
    });
    assert!(matches!(paid, Err(Refusal::Poor)));
    assert_eq!(db.string("coins").get().unwrap(), None);
}

#[test]
fn using_a_database_inside_its_own_closure_is_an_error() {
    let ((db, _), (other, _)) = (still_db(), still_db());
    let reentrant = Some(ErrorKind::Reentrant);
    assert_eq!(kind(db.read(|_| db.keys().len())), reentrant);
    assert_eq!(kind(db.read(|_| db.set("s").insert("a"))), reentrant);
    assert_eq!(kind(db.write(|_| db.clone().keys().len())), reentrant);
    assert_eq!(kind(db.write(|_| other.read(|_| db.sync()))), reentrant);
    assert_eq!(kind(db.write(|_| db.snapshot())), reentrant);
    assert_eq!(kind(db.write(|_| db.close())), reentrant);
    assert_eq!(kind(db.write(|tx| tx.read(|_| tx.set("s").insert("a")))), reentrant);
    assert!(db.write(|_| other.set("s").insert("a")).unwrap());
    assert_eq!(kind(db.write(|tx| tx.join(&other))), Some(ErrorKind::InvalidArgument));
}

#[test]
fn closing_closes_every_clone() {
    let (db, _) = still_db();
    let clone = db.with_fsync(Fsync::Never);
    db.close().unwrap();
    assert_eq!(kind(clone.keys().len()), Some(ErrorKind::Closed));
    assert_eq!(kind(clone.set("s").insert("a")), Some(ErrorKind::Closed));
    clone.close().unwrap();
}

#[test]
fn dropping_the_last_clone_closes_cleanly_even_with_a_watch_alive() {
    let dir = tempfile::tempdir().unwrap();
    let db = Db::open(&dir).unwrap();
    let watch = db.watch(["s"]).unwrap();
    drop((db.clone(), db));
    assert!(watch.has_changed());
    assert!(!Db::open(&dir).unwrap().recovery().crashed);
}

fn lazy_db() -> Db {
    Db::builder().disk(SimDisk::new(0)).stepped().fsync(Fsync::Never).open("/db").unwrap()
}

#[test]
fn the_strictest_policy_in_a_transaction_wins() {
    let db = lazy_db();
    db.set("s").insert("a").unwrap();
    assert!(!db.ticket().is_durable());
    let strict = db.with_fsync(Fsync::Always);
    db.write(|tx| tx.join(&strict).and_then(|()| tx.join(&db)).and(tx.set("s").insert("b")))
        .unwrap();
    assert!(db.ticket().is_durable());
}

#[test]
fn a_write_that_changes_nothing_waits_for_what_it_saw() {
    let db = lazy_db();
    db.set("s").insert("a").unwrap();
    assert!(!db.with_fsync(Fsync::Always).set("s").insert("a").unwrap());
    assert!(db.ticket().is_durable());
}

#[test]
fn a_ticket_covers_the_commits_before_it() {
    let db = lazy_db().with_fsync(Fsync::Always);
    let [first, second] =
        ["a", "b"].map(|it| db.write_with_ticket(|tx| tx.set("s").insert(it)).unwrap().1);
    assert!(!first.is_durable());
    second.wait().unwrap();
    assert!(first.is_durable());
}
