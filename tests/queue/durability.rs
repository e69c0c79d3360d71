//! Commits, restarts and the stored format.

use zsetdb::queue::Due;
use zsetdb::testing::{FakeClock, SimDisk};
use zsetdb::{Clock, Db, DelayQueue, Error, ErrorKind, Fsync, Result, Scores};

use crate::{LEASE, SECOND, claim, claim_all, counts, kind, push_all, still_queue};

fn open(disk: &SimDisk, clock: &FakeClock) -> (DelayQueue, Db) {
    let db = Db::builder().disk(disk.clone()).clock(clock.clone()).stepped().open("/db").unwrap();
    (DelayQueue::new(&db, "q"), db)
}

#[test]
fn after_a_power_cut_a_held_job_is_redelivered_and_its_old_receipt_is_void() -> Result<()> {
    let (disk, clock) = (SimDisk::new(1), FakeClock::default());
    let (queue, _) = open(&disk, &clock);
    push_all(&queue, &["acked", "dead", "held", "still held", "z"]);
    queue.ack(&claim(&queue).receipt)?;
    queue.fail(&claim(&queue).receipt, "no")?;
    let (held, still_held) = (claim(&queue), claim(&queue));

    let (queue, _) = open(&disk.after_power_cut(), &clock);
    push_all(&queue, &["a"]);
    assert_eq!(counts(&queue), [0, 2, 2, 1]);
    assert!(queue.ack(&still_held.receipt)?);
    clock.advance(SECOND);
    assert_eq!(claim_all(&queue), ["z", "a"]);
    clock.advance(LEASE - SECOND);
    let again = claim(&queue);
    assert_eq!((again.id(), again.attempt), (held.id(), 2));
    assert!(!queue.ack(&held.receipt)? && queue.ack(&again.receipt)?);
    Ok(())
}

#[test]
fn a_receipt_cannot_ack_a_reused_id_after_a_restart() -> Result<()> {
    let (disk, clock) = (SimDisk::new(2), FakeClock::default());
    let (queue, _) = open(&disk, &clock);
    push_all(&queue, &["a"]);
    let old = claim(&queue).receipt;
    queue.ack(&old)?;

    let (queue, _) = open(&disk.after_kill(), &clock);
    push_all(&queue, &["a"]);
    claim(&queue);
    assert!(!queue.ack(&old)?);
    Ok(())
}

#[test]
fn each_operation_is_one_commit() -> Result<()> {
    let (queue, db) = open(&SimDisk::new(3), &FakeClock::default());
    let commits = || db.stats().unwrap().commits;
    push_all(&queue, &["a", "b", "c", "d"]);
    let jobs = queue.claim_many(4, LEASE)?;
    assert_eq!(commits(), 5);
    queue.ack(&jobs[0].receipt)?;
    queue.retry(&jobs[1].receipt, "no")?;
    queue.fail(&jobs[2].receipt, "no")?;
    queue.purge_dead()?;
    assert_eq!(commits(), 9);
    assert!(queue.claim(LEASE)?.is_none() && !queue.push_with_id("b", "", Due::NOW)?);
    assert_eq!(commits(), 9);
    Ok(())
}

#[test]
fn an_ack_and_its_reward_commit_or_roll_back_together() -> Result<()> {
    let (queue, _, db) = still_queue();
    push_all(&queue, &["ada"]);
    let job = claim(&queue);
    for (outcome, points, leased) in
        [(Err(Error::new(ErrorKind::InvalidArgument, "no")), None, 1), (Ok(()), Some(10.0), 0)]
    {
        let _ = db.write(|tx| {
            assert!(queue.within(tx).ack(&job.receipt)?);
            tx.zset("points").increment(&job.payload, 10.0)?;
            outcome
        });
        assert_eq!(db.zset("points").score("ada")?, points);
        assert_eq!(db.read(|view| queue.within(view).counts())?.leased, leased);
    }
    Ok(())
}

#[test]
fn a_transaction_meets_the_policy_of_a_queue_that_joins_it() -> Result<()> {
    let (queue, db) = open(&SimDisk::new(4), &FakeClock::default());
    db.with_fsync(Fsync::Never).write(|tx| queue.within(tx).push("a", Due::NOW))?;
    assert!(db.ticket().is_durable());
    let elsewhere = Db::in_memory()?.write(|tx| queue.within(tx).push("a", Due::NOW));
    assert_eq!(kind(elsewhere), Some(ErrorKind::InvalidArgument));
    Ok(())
}

#[test]
fn the_stored_keys_are_as_documented() -> Result<()> {
    let (queue, clock, db) = still_queue();
    push_all(&queue, &["dead", "leased", "waiting"]);
    queue.fail(&claim(&queue).receipt, "why")?;
    let token = claim(&queue).receipt.token;
    let now = clock.now().as_millis();
    let stored = |part: &str| db.zset(format!("queue:1:q:{part}")).get(part).unwrap().unwrap();

    assert_eq!(stored("waiting"), Scores { score: now as f64, subscore: 3 << 16 });
    assert_eq!(stored("leased"), Scores { score: now as f64 + 30_000.0, subscore: token });
    assert_eq!(token & 0xffff, 1);
    assert_eq!(stored("dead"), Scores { score: now as f64, subscore: 4 << 16 | 1 });
    let record = [&now.to_le_bytes()[..], &2_u64.to_le_bytes(), b"leased"].concat();
    assert_eq!(db.hash("queue:1:q:jobs").get("leased")?.unwrap(), record);
    assert_eq!(db.hash("queue:1:q:errors").get("dead")?.unwrap(), "why");
    assert_eq!(db.string("queue:1:q:tickets").get()?.unwrap(), "4");
    assert_eq!(db.keys().len()?, 6);
    Ok(())
}
