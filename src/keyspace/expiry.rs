//! Finding expired keys without an index of deadlines.
//!
//! Each group of neighbouring slots keeps a time before which none of them expires. That costs a
//! bit a key and one comparison a write; a sweep reads only the groups that are due.

use super::{Keyspace, Slot};
use crate::clock::Timestamp;

const GROUP_LEN: usize = 64;
const NEVER: Timestamp = Timestamp::from_millis(i64::MAX);

#[derive(Default)]
pub(super) struct Horizons {
    groups: Vec<Timestamp>,
    overall: Option<Timestamp>,
}

impl Horizons {
    #[inline]
    pub fn note(&mut self, slot: usize, deadline: Option<Timestamp>) {
        let Some(deadline) = deadline else { return };
        let group = slot / GROUP_LEN;
        if group >= self.groups.len() {
            self.groups.resize(group + 1, NEVER);
        }
        self.groups[group] = self.groups[group].min(deadline);
        self.overall = Some(self.overall.map_or(deadline, |overall| overall.min(deadline)));
    }
}

/// How far a sweep has come. It goes down, because removing a key moves the last one.
pub(crate) struct Sweep {
    groups_left: usize,
}

impl Sweep {
    pub fn new() -> Self {
        Self { groups_left: usize::MAX }
    }
}

impl Keyspace {
    /// No key expires before this.
    pub fn expiry_horizon(&self) -> Option<Timestamp> {
        self.horizons.overall
    }

    pub fn count_expired(&self, now: Timestamp) -> usize {
        if self.horizons.overall.is_none_or(|horizon| horizon > now) {
            return 0;
        }
        let due = self.horizons.groups.iter().enumerate().filter(|(_, horizon)| **horizon <= now);
        due.map(|(group, _)| self.expired_in(group, now).count()).sum()
    }

    /// The expired slots of the next group that is due, highest first, which is the order in
    /// which they can be removed. Call [`Self::tighten_horizon`] once they are.
    pub fn next_expired(&mut self, sweep: &mut Sweep, now: Timestamp) -> Option<Vec<Slot>> {
        let groups = &self.horizons.groups;
        let ahead = &groups[..groups.len().min(sweep.groups_left)];
        let Some(group) = ahead.iter().rposition(|&horizon| horizon <= now) else {
            self.horizons.groups.truncate(self.len().div_ceil(GROUP_LEN));
            self.horizons.overall =
                self.horizons.groups.iter().copied().min().filter(|&at| at < NEVER);
            return None;
        };
        sweep.groups_left = group;
        Some(self.expired_in(group, now).rev().map(|slot| Slot(slot as u32)).collect())
    }

    pub fn tighten_horizon(&mut self, sweep: &Sweep) {
        let deadlines =
            self.slots_of(sweep.groups_left).filter_map(|slot| self.entries[slot].deadline());
        self.horizons.groups[sweep.groups_left] = deadlines.min().unwrap_or(NEVER);
    }

    fn slots_of(&self, group: usize) -> std::ops::Range<usize> {
        group * GROUP_LEN..self.len().min((group + 1) * GROUP_LEN)
    }

    fn expired_in(&self, group: usize, now: Timestamp) -> impl DoubleEndedIterator<Item = usize> {
        self.slots_of(group).filter(move |&slot| self.entries[slot].is_expired(|| now))
    }
}
