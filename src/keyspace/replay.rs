//! Applying the log's commits, a few effects at a time so that their cache misses overlap.

use arrayvec::ArrayVec;

use super::{Keyspace, Slot, Text, Value};
use crate::collections::BATCH;
use crate::effect::{Change, Effect, decode};
use crate::error::{Error, Result};
use crate::score::SortKey;

struct Step<'a> {
    commit: usize,
    effect: Effect<'a>,
}

/// The key that effects are about, and where it is.
#[derive(Clone, Copy)]
struct Selected<'a> {
    commit: usize,
    key: &'a [u8],
    slot: Option<Slot>,
}

/// Room for a [`BATCH`] of commits that each select a key and change it.
type Steps<'a> = ArrayVec<Step<'a>, { 2 * BATCH }>;

impl Keyspace {
    /// Fails with the index of the first commit that this database could not have written.
    pub(super) fn replay(&mut self, commits: &[&[u8]]) -> Result<(), (usize, Error)> {
        let (mut steps, mut selected) = (Steps::new(), None);
        for (commit, effects) in commits.iter().enumerate() {
            for effect in decode(effects) {
                if steps.is_full() || effect.is_err() {
                    self.take_steps(&mut steps, &mut selected)?;
                }
                steps.push(Step { commit, effect: effect.map_err(|cause| (commit, cause))? });
            }
        }
        self.take_steps(&mut steps, &mut selected)
    }

    fn take_steps<'a>(
        &mut self,
        steps: &mut Steps<'a>,
        selected: &mut Option<Selected<'a>>,
    ) -> Result<(), (usize, Error)> {
        self.prefetch_steps(steps, selected.and_then(|selected| selected.slot));
        for &Step { commit, effect } in &*steps {
            match (effect, &mut *selected) {
                (Effect::Select { key }, _) => {
                    *selected = Some(Selected { commit, key, slot: self.find(key) });
                }
                (Effect::Flush, _) => {
                    self.flush();
                    *selected = None;
                }
                (_, Some(it)) if it.commit == commit => {
                    it.slot =
                        apply(self, it.key, it.slot, effect).map_err(|cause| (commit, cause))?;
                }
                _ => return Err((commit, misplaced())),
            }
        }
        steps.clear();
        Ok(())
    }

    fn prefetch_steps(&self, steps: &Steps<'_>, mut slot: Option<Slot>) {
        self.prefetch(steps.iter().filter_map(|step| match step.effect {
            Effect::Select { key } => Some(key),
            _ => None,
        }));
        let mut changes = ArrayVec::<(Slot, Change<'_>), { 2 * BATCH }>::new();
        for step in steps {
            match step.effect {
                Effect::Select { key } => slot = self.find(key),
                Effect::Element(change) => changes.extend(slot.map(|slot| (slot, change))),
                _ => {}
            }
        }
        changes.sort_unstable_by_key(|(slot, _)| slot.index());
        for batch in changes.chunk_by(|a, b| a.0 == b.0).flat_map(|run| run.chunks(BATCH)) {
            self.entry(batch[0].0)
                .value
                .prefetch(batch.iter().filter_map(|&(_, change)| element_of(change)));
        }
    }
}

/// The member or field that a change looks up, and the sort key that it gives to it.
fn element_of(change: Change<'_>) -> Option<(&[u8], Option<SortKey>)> {
    match change {
        Change::SetScore { member, key } => Some((member, Some(key))),
        Change::RemoveRanks { .. } => None,
        Change::RemoveScore { member: name }
        | Change::AddMember { member: name }
        | Change::RemoveMember { member: name }
        | Change::SetField { name, .. }
        | Change::RemoveField { name } => Some((name, None)),
    }
}

/// Returns where the key is afterwards.
#[inline]
fn apply(
    keyspace: &mut Keyspace,
    key: &[u8],
    slot: Option<Slot>,
    effect: Effect<'_>,
) -> Result<Option<Slot>> {
    match (effect, slot) {
        (Effect::Element(change), _) => {
            let slot = slot.unwrap_or_else(|| keyspace.insert(key, Value::empty_for(change)));
            let applied = keyspace.apply(slot, change);
            let is_emptied = keyspace.entry(slot).value.len() == 0;
            if is_emptied {
                keyspace.remove(slot);
            }
            return applied.map(|()| (!is_emptied).then_some(slot));
        }
        (Effect::SetString { value }, None) => {
            return Ok(Some(keyspace.insert(key, Value::String(Text::new(value)))));
        }
        (Effect::SetString { value }, Some(slot)) => {
            keyspace.replace(slot, Value::String(Text::new(value)));
        }
        (Effect::SetDeadline(deadline), Some(slot)) => keyspace.set_deadline(slot, deadline),
        (Effect::Copy { to }, Some(slot)) => {
            require_absent(keyspace, to)?;
            keyspace.copy(slot, to);
        }
        (Effect::Rename { to }, Some(slot)) => {
            require_absent(keyspace, to)?;
            keyspace.rename(slot, to);
            return Ok(None);
        }
        (Effect::Delete, Some(slot)) => {
            keyspace.remove(slot);
            return Ok(None);
        }
        _ => return Err(Error::invalid("an effect changes a key that does not exist")),
    }
    Ok(slot)
}

pub(super) fn require_absent(keyspace: &Keyspace, key: &[u8]) -> Result<()> {
    keyspace.find(key).map_or(Ok(()), |_| Err(Error::invalid("a key is created twice")))
}

pub(super) fn misplaced() -> Error {
    Error::invalid("an effect is out of place")
}
