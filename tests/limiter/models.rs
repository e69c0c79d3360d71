//! Random requests and clock steps, against the textbook form of each algorithm.

use std::time::Duration;

use zsetdb::{Clock, Quota, Timestamp};

use crate::still_limiter;

const LIMIT: i64 = 70;
const WINDOW: i64 = 300;

trait Model: Default {
    fn quota() -> Quota;
    fn remaining(&self, now: i64) -> i64;
    fn take(&mut self, now: i64, cost: i64);
    fn pull_back(&mut self, now: i64);
}

/// The time of each unit that was taken.
#[derive(Default)]
struct Log(Vec<i64>);

impl Model for Log {
    fn quota() -> Quota {
        Quota::sliding_window(LIMIT as u64, Duration::from_millis(WINDOW as u64))
    }

    fn remaining(&self, now: i64) -> i64 {
        (LIMIT - self.0.iter().filter(|&&time| time > now - WINDOW).count() as i64).max(0)
    }

    fn take(&mut self, now: i64, cost: i64) {
        self.0.retain(|&time| time > now - WINDOW);
        self.0.extend((0..cost).map(|_| now));
    }

    fn pull_back(&mut self, now: i64) {
        self.0.iter_mut().for_each(|time| *time = now.min(*time));
    }
}

/// The theoretical arrival time, in units of 1/LIMIT ms, and when it was set.
#[derive(Default)]
struct Arrival {
    time: i64,
    set_at: i64,
}

impl Model for Arrival {
    fn quota() -> Quota {
        Quota::gcra(LIMIT as u64, Duration::from_millis(WINDOW as u64))
    }

    fn remaining(&self, now: i64) -> i64 {
        ((now + WINDOW) * LIMIT - self.time.max(now * LIMIT)) / WINDOW
    }

    fn take(&mut self, now: i64, cost: i64) {
        *self = Self { time: self.time.max(now * LIMIT) + cost * WINDOW, set_at: now };
    }

    fn pull_back(&mut self, now: i64) {
        let step = (self.set_at - now).max(0);
        *self = Self { time: self.time - step * LIMIT, set_at: self.set_at - step };
    }
}

fn agrees_with<M: Model>(seed: u64) {
    let (limiter, clock, _) = still_limiter();
    let (mut model, mut rng) = (M::default(), fastrand::Rng::with_seed(seed));
    for step in 0..3000 {
        let now = clock.now().as_millis()
            + match rng.u8(..100) {
                0 => rng.i64(-2 * WINDOW..2 * WINDOW),
                1 => rng.i64(-10..0),
                _ => rng.i64(0..8),
            };
        clock.set(Timestamp::from_millis(now));
        let cost = if rng.u8(..10) == 0 { rng.i64(1..=LIMIT) } else { rng.i64(1..3) };

        model.pull_back(now);
        let wait_for = |model: &M, cost| (0..).find(|wait| model.remaining(now + wait) >= cost);
        let retry_after = wait_for(&model, cost).unwrap();
        if retry_after == 0 {
            model.take(now, cost);
        }
        let reset_after = wait_for(&model, LIMIT).unwrap();
        let expected = (retry_after == 0, model.remaining(now), retry_after, reset_after);

        let it = limiter.acquire_n("k", M::quota(), cost as u64).unwrap();
        let (retry, reset) = (it.retry_after.as_millis() as i64, it.reset_after.as_millis() as i64);
        assert_eq!((it.allowed, it.remaining as i64, retry, reset), expected, "{seed}, {step}");
        assert!(retry <= WINDOW);
    }
}

#[test]
fn the_sliding_window_agrees_with_a_log_of_every_unit() {
    (0..8).for_each(agrees_with::<Log>);
}

#[test]
fn gcra_agrees_with_a_theoretical_arrival_time() {
    (0..8).for_each(agrees_with::<Arrival>);
}
