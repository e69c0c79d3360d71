//! Deciding when to hand freed memory back to the operating system.

/// A smaller drop in memory use is not worth the pause.
const MIN_FREED_BYTES: usize = 2 << 20;

/// What the janitor has seen of the data's size.
#[derive(Default)]
pub(super) struct Footprint {
    peak_bytes: usize,
    last_commits: u64,
}

impl Footprint {
    /// Whether the data has shrunk by a quarter, and nobody has written since the last call.
    /// Releasing memory holds up the allocator, so it waits for such a lull.
    pub fn should_release(&mut self, bytes: usize, commits: u64) -> bool {
        let is_lull = std::mem::replace(&mut self.last_commits, commits) == commits;
        let freed = self.peak_bytes.saturating_sub(bytes);
        let is_due = is_lull && freed >= MIN_FREED_BYTES.max(self.peak_bytes / 4);
        self.peak_bytes = if is_due { bytes } else { self.peak_bytes.max(bytes) };
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_released_once_after_a_drop_and_only_in_a_lull() {
        let mut footprint = Footprint::default();
        let seen = [(100, 1), (100, 1), (90, 2), (90, 2), (10, 3), (10, 3), (10, 3)];
        let released = seen.map(|(mib, commits)| footprint.should_release(mib << 20, commits));
        assert_eq!(released, [false, false, false, false, false, true, false]);
    }
}
