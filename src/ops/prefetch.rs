//! Starting the cache misses of several separate calls at once.

use crate::score::{Score, SortKey};
use crate::tx::View;

impl View<'_> {
    /// Prepares for calls on up to a [`BATCH`](crate::collections::BATCH) of the members or fields
    /// at `key`, each with the score that it is about to get, if that is known.
    #[inline]
    pub(crate) fn prefetch<'a>(
        &self,
        key: &[u8],
        targets: impl Iterator<Item = (&'a [u8], Option<f64>)>,
    ) {
        let sort_key = |score| Score::new(score).ok().map(SortKey::from);
        if let Some(entry) = self.entry(key) {
            entry.value.prefetch(targets.map(|(member, score)| (member, score.and_then(sort_key))));
        }
    }
}
