//! The choices of a run.

/// Draws from a seed, so that the seed replays the run. A fuzzer can dictate the first draws.
pub struct Dice {
    pub(super) script: std::vec::IntoIter<u8>,
    rng: fastrand::Rng,
}

impl Dice {
    /// Each byte of `script` decides one draw, for as long as they last.
    pub fn new(seed: u64, script: &[u8]) -> Self {
        Self { script: Vec::from(script).into_iter(), rng: fastrand::Rng::with_seed(seed) }
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.script.next().map_or_else(|| self.rng.usize(..bound), |byte| usize::from(byte) % bound)
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn seed(&mut self) -> u64 {
        self.rng.u64(..)
    }
}
