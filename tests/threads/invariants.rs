//! Readers, writers, rollbacks, blocked pops, expiry, snapshots, backups and a close, all at once.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use zsetdb::testing::FakeClock;
use zsetdb::{Attempt, Db, End, ErrorKind, Expiry, Fsync, Result, Select, View, Wait};

use crate::SECOND;
use crate::crew::Crew;

/// Enough for the large encodings, which a snapshot shares block by block.
const ACCOUNTS: usize = 600;

fn number(view: View<'_>, key: &str) -> Result<i64> {
    Ok(view.string(key).get()?.map_or(0, |text| text.to_string().parse().unwrap()))
}

/// Checks what holds after every commit, and returns how many transfers there have been.
fn audit(view: View<'_>) -> Result<i64> {
    let (mut total, mut overdrawn) = (0.0, 0);
    for entry in view.zset("balances").iter(Select::all())? {
        assert_eq!(view.hash("ledger").get(entry.member)?.unwrap(), entry.score.to_string());
        assert_eq!(view.set("overdrawn").contains(entry.member)?, entry.score < 0.0);
        total += entry.score;
        overdrawn += usize::from(entry.score < 0.0);
    }
    assert_eq!((total, view.zset("balances").len()?), (0.0, ACCOUNTS));
    assert_eq!(view.set("overdrawn").len()?, overdrawn);
    let jobs = view.zset("jobs").len()? + view.set("done").len()?;
    assert_eq!(jobs as i64, number(view, "pushed")?);
    assert_eq!(view.key("lease").exists()?, view.key("holder").exists()?);
    number(view, "transfers")
}

fn transfer(db: &Db, round: usize) -> Result<i64> {
    let mut random = fastrand::Rng::with_seed(round as u64);
    let amount = random.i64(1..100);
    db.write(|tx| {
        for change in [-amount, amount] {
            let account = random.usize(..ACCOUNTS).to_string();
            tx.zset("balances").increment(&account, change as f64)?;
            match tx.hash("ledger").increment(&account, change)? {
                ..0 => tx.set("overdrawn").insert(&account)?,
                _ => tx.set("overdrawn").remove(&account)?,
            };
        }
        tx.string("transfers").increment(1)
    })
}

fn wreck_and_roll_back(db: &Db, round: usize) -> Result<()> {
    let wrecked = db.write(|tx| {
        tx.zset("balances").remove_range(Select::ranks(100..200))?;
        tx.key("ledger").rename("overdrawn")?;
        if round.is_multiple_of(2) {
            tx.keys().clear()?;
        }
        tx.key("missing").rename("anything")
    });
    wrecked.or_else(|error| if error.kind() == ErrorKind::NoSuchKey { Ok(()) } else { Err(error) })
}

fn push_job(db: &Db) -> Result<()> {
    db.write(|tx| {
        let job = tx.string("pushed").increment(1)?;
        tx.zset("jobs").insert(job.to_string(), job as f64).map(drop)
    })
}

fn do_job(db: &Db) -> Result<()> {
    let done = db.line(["jobs"]).wait_for(Wait::forever(), |tx, key| {
        let Some(job) = tx.zset(key).pop(End::Min)? else { return Ok(Attempt::NotYet) };
        tx.set("done").insert(job.member).map(Attempt::Done)
    })?;
    assert_eq!(done, Some(true), "a job was handed out twice");
    Ok(())
}

/// Reads in one call and writes in another, so only the watch keeps it from losing updates.
fn increment_optimistically(db: &Db) -> Result<()> {
    loop {
        let watch = db.watch(["optimistic"])?;
        let next = (db.read(|view| number(view, "optimistic"))? + 1).to_string();
        let is_written = db.write(|tx| match tx.has_changed(&watch) {
            true => Ok(false),
            false => tx.string("optimistic").set(&next).map(|()| true),
        })?;
        if is_written {
            return Ok(());
        }
    }
}

fn await_transfer(db: &Db) -> Result<()> {
    let before = db.read(|view| number(view, "transfers"))?;
    assert!(db.watch(["transfers"])?.wait(Wait::forever())?);
    assert!(db.read(|view| number(view, "transfers"))? > before, "a rollback woke a watch");
    Ok(())
}

fn renew_lease(db: &Db, clock: &FakeClock) -> Result<()> {
    clock.advance(SECOND);
    db.write(|tx| {
        tx.string("lease").set_new("held", Expiry::In(2 * SECOND))?;
        tx.string("holder").set_new("ada", Expiry::In(2 * SECOND)).map(drop)
    })
}

fn audit_backup(db: &Db, acknowledged: &AtomicI64) -> Result<()> {
    let (dir, earliest) = (tempfile::tempdir().unwrap(), acknowledged.load(Relaxed));
    db.backup(&dir)?;
    assert!(
        Db::builder().clock(FakeClock::default()).open_existing(&dir)?.read(audit)? >= earliest
    );
    Ok(())
}

fn open_with_small_files(dir: &Path, clock: &FakeClock) -> Result<Db> {
    let builder = Db::builder().fsync(Fsync::EverySecond).clock(clock.clone());
    builder.segment_bytes(16 << 10).snapshot_after_log_bytes(32 << 10).open(dir)
}

#[test]
fn invariants_across_keys_hold_while_everything_happens_at_once() -> Result<()> {
    let (dir, clock) = (tempfile::tempdir().unwrap(), FakeClock::default());
    let db = open_with_small_files(dir.path(), &clock)?;
    db.zset("balances").insert_many((0..ACCOUNTS).map(|account| (account.to_string(), 0.0)))?;
    db.hash("ledger").insert_many((0..ACCOUNTS).map(|account| (account.to_string(), "0")))?;

    let (mut crew, acknowledged) = (Crew::new(&db), Arc::new(AtomicI64::new(0)));
    for (fsync, quota) in [(Fsync::Never, 500), (Fsync::EverySecond, 500), (Fsync::Always, 10)] {
        let acknowledged = acknowledged.clone();
        crew.hire("teller", quota, move |db, round| {
            acknowledged.fetch_max(transfer(&db.with_fsync(fsync), round)?, Relaxed);
            Ok(())
        });
    }
    for _ in 0..2 {
        let acknowledged = acknowledged.clone();
        crew.hire("auditor", 50, move |db, _| {
            let earliest = acknowledged.load(Relaxed);
            db.read(audit).map(|transfers| assert!(transfers >= earliest))
        });
        crew.hire("optimist", 20, |db, _| increment_optimistically(db));
        crew.hire("consumer", 20, |db, _| do_job(db));
    }
    crew.hire("producer", 20, |db, _| push_job(db));
    crew.hire("wrecker", 50, wreck_and_roll_back);
    crew.hire("watcher", 20, |db, _| await_transfer(db));
    let ticking = clock.clone();
    crew.hire("tenant", 20, move |db, _| renew_lease(db, &ticking));
    crew.hire("snapshotter", 3, |db, _| db.start_snapshot().and_then(|()| db.snapshot()));
    crew.hire("archivist", 2, move |db, _| audit_backup(db, &acknowledged));
    crew.hire("idler", 0, |db, _| db.zset("nothing").wait_pop(End::Min, Wait::forever()).map(drop));
    let rounds = crew.close();

    // Exactly the calls that returned are in the files, those that raced with the close too.
    let done_by = |role| rounds.iter().filter(|it| it.0 == role).map(|it| it.1 as i64).sum::<i64>();
    open_with_small_files(dir.path(), &clock)?.read(|view| {
        assert_eq!(audit(view)?, done_by("teller"));
        assert_eq!(number(view, "optimistic")?, done_by("optimist"));
        assert_eq!(number(view, "pushed")?, done_by("producer"));
        assert_eq!(view.set("done").len()? as i64, done_by("consumer"));
        Ok(())
    })
}
