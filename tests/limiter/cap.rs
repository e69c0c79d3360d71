//! The cap on tracked keys.

use zsetdb::limiter::{AtCap, Denial, Limit};
use zsetdb::{Clock, ErrorKind, Quota, Result};

use crate::{DAY, MILLI, MINUTE, SECOND, both, still_limiter, use_up};

const QUOTA: Quota = Quota::sliding_window(5, MINUTE);

#[test]
fn at_the_cap_a_new_key_is_denied_until_one_goes_idle() -> Result<()> {
    let (limiter, clock, _) = still_limiter();
    let limiter = limiter.max_keys(2, AtCap::DenyNew);
    assert!(limiter.acquire("a", QUOTA)?.allowed);
    clock.advance(SECOND * 10);
    assert!(limiter.acquire("b", QUOTA)?.allowed);
    let denied = limiter.acquire("c", QUOTA)?;
    assert_eq!(denied, limiter.peek("c", QUOTA)?);
    assert_eq!((denied.denied_by, denied.remaining), (Some(Denial::KeyCap), 0));
    assert_eq!(denied.retry_after, SECOND * 50);
    assert_eq!(use_up(&limiter, "b", QUOTA), 4, "tracked keys go on");
    clock.advance(denied.retry_after - MILLI);
    assert!(!limiter.acquire("c", QUOTA)?.allowed);
    clock.advance(MILLI);
    assert!(limiter.acquire("c", QUOTA)?.allowed);

    assert!(!limiter.acquire("d", QUOTA)?.allowed);
    limiter.reset("b", QUOTA)?;
    assert!(limiter.acquire("d", QUOTA)?.allowed);
    Ok(())
}

#[test]
fn a_key_of_the_request_makes_no_room_by_going_idle() -> Result<()> {
    let (limiter, clock, _) = still_limiter();
    let limiter = limiter.max_keys(3, AtCap::DenyNew);
    for key in ["a", "b", "c"] {
        assert!(limiter.acquire(key, QUOTA)?.allowed);
        clock.advance(SECOND);
    }
    for (keys, seconds) in [
        (&["new", "c"][..], 57),
        (&["new", "a"], 58),
        (&["new", "a", "b"], 59),
        (&["new", "newer", "b"], 59),
        (&["new", "newer", "c"], 58),
    ] {
        let request: Vec<_> = keys.iter().map(|key| Limit::new(key, QUOTA)).collect();
        assert_eq!(limiter.acquire_all(&request)?.retry_after, SECOND * seconds, "{keys:?}");
    }
    let four = ["a", "b", "c", "d"].map(|key| Limit::new(key, QUOTA));
    assert_eq!(limiter.acquire_all(&four).unwrap_err().kind(), ErrorKind::InvalidArgument);
    Ok(())
}

#[test]
fn at_the_cap_the_idlest_other_key_can_be_forgotten() -> Result<()> {
    let (limiter, clock, db) = still_limiter();
    let limiter = limiter.max_keys(2, AtCap::ForgetIdlest);
    for key in ["a", "b", "a"] {
        assert!(limiter.acquire(key, QUOTA)?.allowed);
        clock.advance(SECOND);
    }
    assert_eq!(use_up(&limiter, "brief", Quota::sliding_window(3, SECOND)), 3);
    assert_eq!(["a", "b"].map(|key| limiter.peek(key, QUOTA).unwrap().remaining), [3, 5]);
    for number in 0..1000 {
        assert!(limiter.acquire(number.to_string(), QUOTA)?.allowed);
        assert_eq!(db.keys().len()?, 3, "two counts and their index");
    }
    Ok(())
}

#[test]
fn a_clock_stepped_back_keeps_new_keys_out_for_one_window_at_most() -> Result<()> {
    for quota in both(1) {
        let (limiter, clock, db) = still_limiter();
        let limiter = limiter.max_keys(3, AtCap::DenyNew);
        assert_eq!(["a", "b", "c", "d"].map(|key| use_up(&limiter, key, quota)), [1, 1, 1, 0]);
        clock.set(clock.now() - DAY);
        assert_eq!(limiter.acquire("d", quota)?.retry_after, MINUTE);
        clock.advance(MINUTE);
        assert_eq!(["d", "e", "f", "g"].map(|key| use_up(&limiter, key, quota)), [1, 1, 1, 0]);
        assert_eq!(db.keys().len()?, 4);
    }
    Ok(())
}
