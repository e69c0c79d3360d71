//! A rate limiter with both algorithms: a crash hands back no quota that was durably taken.

use std::collections::BTreeMap;
use std::time::Duration;

use zsetdb::limiter::Limit;
use zsetdb::{Db, Error, ErrorKind, Quota, RateLimiter, Result, Timestamp};

use crate::harness::{Dice, Workload};

const USERS: [&str; 3] = ["ada", "bob", "cy"];
const LIMIT: usize = 4;
const WINDOW: Duration = Duration::from_millis(1200);
const QUOTAS: [Quota; 2] =
    [Quota::sliding_window(LIMIT as u64, WINDOW), Quota::gcra(LIMIT as u64, WINDOW)];

/// For each user and quota, when each unit that was taken comes back, in order.
#[derive(Clone, Default)]
pub struct Limiter(BTreeMap<(&'static str, usize), Vec<Timestamp>>);

impl Limiter {
    /// How long until `cost` units are free.
    fn wait(&self, user: &'static str, quota: usize, cost: usize, now: Timestamp) -> Duration {
        let mut latest_first = self.0.get(&(user, quota)).into_iter().flatten().rev();
        latest_first.nth(LIMIT - cost).map_or(Duration::ZERO, |back| back.since(now))
    }

    fn take_unit(&mut self, user: &'static str, quota: usize, now: Timestamp) {
        let units = self.0.entry((user, quota)).or_default();
        units.retain(|back| *back > now);
        let evenly = *units.last().unwrap_or(&now) + WINDOW / LIMIT as u32;
        units.push([now + WINDOW, evenly][quota]);
    }
}

/// Every request that could be made: a user, a quota and a cost.
fn requests() -> impl Iterator<Item = (&'static str, usize, usize)> {
    let counts = USERS.into_iter().flat_map(|user| [(user, 0), (user, 1)]);
    counts.flat_map(|(user, quota)| (1..=LIMIT).map(move |cost| (user, quota, cost)))
}

fn limit((user, quota, cost): (&'static str, usize, usize)) -> Limit<'static> {
    Limit::new(user, QUOTAS[quota]).cost(cost as u64)
}

impl Workload for Limiter {
    /// How long each of the `requests` would have to wait.
    type View = Vec<Duration>;

    fn step(&mut self, db: &Db, dice: &mut Dice, now: Timestamp) -> Result<()> {
        let (limiter, user) = (RateLimiter::new(db, "api"), dice.pick(&USERS));
        let quotas = dice.pick(&[&[0][..], &[1], &[0, 1]]);
        if dice.one_in(8) {
            self.0.remove(&(user, quotas[0]));
            return limiter.reset(user, QUOTAS[quotas[0]]).map(drop);
        }
        let cost = dice.pick(&[1, 1, 1, 2, LIMIT]);
        let allowed = quotas.iter().all(|&quota| self.wait(user, quota, cost, now).is_zero());
        for &quota in quotas.iter().filter(|_| allowed) {
            (0..cost).for_each(|_| self.take_unit(user, quota, now));
        }
        let limits: Vec<_> = quotas.iter().map(|&quota| limit((user, quota, cost))).collect();
        assert_eq!(limiter.acquire_all(&limits)?.allowed, allowed);
        // A denial is no commit, and promises nothing about the disk.
        if allowed { Ok(()) } else { Err(Error::new(ErrorKind::InvalidArgument, "denied")) }
    }

    fn expected(&self, now: Timestamp) -> Self::View {
        requests().map(|(user, quota, cost)| self.wait(user, quota, cost, now)).collect()
    }

    fn observe(db: &Db) -> Result<Self::View> {
        let limiter = RateLimiter::new(db, "api");
        requests().map(|request| Ok(limiter.peek_all(&[limit(request)])?.retry_after)).collect()
    }
}
