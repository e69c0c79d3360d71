//! What a limiter writes, when it waits for the disk, and when it lets go.

use zsetdb::limiter::AtCap;
use zsetdb::testing::{FakeClock, SimDisk};
use zsetdb::{Clock, Db, Error, ErrorKind, Fsync, RateLimiter, Result, Scores};

use crate::{DAY, MINUTE, SECOND, both, still_limiter, use_up};

fn open(disk: &SimDisk, clock: &FakeClock) -> (RateLimiter, Db) {
    let db = Db::builder().disk(disk.clone()).clock(clock.clone()).stepped().open("/db").unwrap();
    (RateLimiter::new(&db, "l"), db)
}

#[test]
fn an_allowed_request_is_one_commit_and_survives_a_power_cut() -> Result<()> {
    for quota in both(5) {
        let (disk, clock) = (SimDisk::new(1), FakeClock::default());
        let (limiter, db) = open(&disk, &clock);
        assert!(limiter.acquire_n("k", quota, 3)?.allowed);
        assert!(db.stats()?.commits == 1 && db.ticket().is_durable());
        assert_eq!(use_up(&open(&disk.after_power_cut(), &clock).0, "k", quota), 2);
    }
    Ok(())
}

#[test]
fn a_denial_waits_for_no_sync_and_writes_only_once_after_the_clock_steps_back() -> Result<()> {
    for (quota, denied_key) in both(2).into_iter().flat_map(|it| [(it, "k"), (it, "over the cap")])
    {
        let clock = FakeClock::default();
        let (limiter, db) = open(&SimDisk::new(2), &clock);
        let limiter = limiter.max_keys(1, AtCap::DenyNew);
        use_up(&limiter, "k", quota);
        db.with_fsync(Fsync::Never).string("unsynced").set("")?;
        for expected_commits in [3, 4] {
            for _ in 0..5 {
                assert!(!limiter.acquire(denied_key, quota)?.allowed);
                clock.advance(SECOND);
            }
            assert_eq!(db.stats()?.commits, expected_commits);
            assert!(!db.ticket().is_durable());
            clock.set(clock.now() - DAY);
        }
    }
    Ok(())
}

#[test]
fn a_request_joins_a_transaction_and_rolls_back_with_it() -> Result<()> {
    let (limiter, db) = open(&SimDisk::new(3), &FakeClock::default());
    let relaxed = db.with_fsync(Fsync::Never);
    for quota in both(5) {
        let failed = relaxed.write(|tx| {
            assert_eq!(limiter.within(tx).acquire("k", quota)?.remaining, 4);
            Err::<(), _>(Error::new(ErrorKind::InvalidArgument, "no"))
        });
        assert!(failed.is_err());
        assert!(relaxed.write(|tx| limiter.within(tx).acquire("k", quota))?.allowed);
        assert!(db.ticket().is_durable());
        assert_eq!(db.read(|view| limiter.within(view).peek("k", quota))?.remaining, 4);
    }
    Ok(())
}

#[test]
fn idle_keys_vanish_and_their_memory_returns() -> Result<()> {
    let (limiter, clock, db) = still_limiter();
    for limiter in [limiter.clone(), limiter.max_keys(1_000_000, AtCap::DenyNew)] {
        for (number, quota) in (0..20_000).zip(both(5).into_iter().cycle()) {
            assert!(limiter.acquire(number.to_string(), quota)?.allowed);
        }
        let busy = db.stats()?.memory_bytes;
        clock.advance(MINUTE);
        while db.step() {}
        let idle = db.stats()?;
        assert_eq!(idle.keys, 0);
        assert!(idle.memory_bytes < busy / 100, "{} of {busy} bytes", idle.memory_bytes);
    }
    Ok(())
}

#[test]
fn the_stored_keys_are_as_documented() -> Result<()> {
    let (limiter, clock, db) = still_limiter();
    let limiter = limiter.max_keys(9, AtCap::DenyNew);
    let [window, gcra] = both(10);
    assert!(limiter.acquire_n("k", window, 3)?.allowed);
    clock.advance(SECOND);
    assert!(limiter.acquire_n("k", window, 2)?.allowed && limiter.acquire("k", gcra)?.allowed);
    let (now, millis) = (clock.now(), clock.now().as_millis());

    let second = db.zset("limit:1:l:w:60000:k").get(3_u64.to_be_bytes())?;
    assert_eq!(second, Some(Scores { score: millis as f64, subscore: 1 }));
    let debt = [&millis.to_le_bytes()[..], &10_u64.to_le_bytes(), &60_000_u128.to_le_bytes()];
    assert_eq!(db.string("limit:1:l:g:60000:k").get()?.unwrap(), debt.concat());
    let tracked = db.zset("limit:1:l:keys").get("g:60000:k")?;
    assert_eq!(tracked, Some(Scores { score: millis as f64 + 6000.0, subscore: 6000 }));
    for (part, life) in [("w:60000:k", MINUTE), ("g:60000:k", SECOND * 6), ("keys", MINUTE)] {
        assert_eq!(db.key(format!("limit:1:l:{part}")).deadline()?, Some(now + life));
    }
    assert_eq!(db.keys().len()?, 3);
    Ok(())
}

#[test]
fn a_count_changed_from_outside_is_named_and_can_be_reset() -> Result<()> {
    let (limiter, _, db) = still_limiter();
    db.zset("limit:1:l:w:60000:k").insert("junk", 1.0)?;
    db.string("limit:1:l:g:60000:k").set([0; 32])?;
    for quota in both(2) {
        let error = limiter.acquire("k", quota).unwrap_err();
        assert!(error.to_string().contains(":60000:k\" was changed from outside"), "{error}");
        assert!(limiter.reset("k", quota)?);
        assert_eq!(use_up(&limiter, "k", quota), 2);
    }
    Ok(())
}
