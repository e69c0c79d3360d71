//! What a crashed database may hold: the model after some prefix of the commits, no shorter than
//! was promised. It learns nothing from the engine but which calls returned.

use zsetdb::Timestamp;

use super::Workload;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crash {
    Kill,
    PowerCut,
}

/// The shortest prefix that each kind of crash may leave, as an index into the history.
#[derive(Clone, Copy, Debug, Default)]
pub struct Promised {
    pub after_kill: usize,
    pub after_power_cut: usize,
}

impl Promised {
    pub fn after(self, crash: Crash) -> usize {
        match crash {
            Crash::Kill => self.after_kill,
            Crash::PowerCut => self.after_power_cut,
        }
    }
}

pub struct Oracle<W> {
    /// The model after each commit since the database was opened. Never empty.
    history: Vec<W>,
    pub promised: Promised,
    /// The last commit that the once-a-second sync has to cover.
    pub due_each_second: usize,
}

impl<W: Workload> Oracle<W> {
    /// A database that durably holds `state`.
    pub fn new(state: W) -> Self {
        Self { history: vec![state], promised: Promised::default(), due_each_second: 0 }
    }

    pub fn last(&self) -> usize {
        self.history.len() - 1
    }

    pub fn latest(&self) -> &W {
        &self.history[self.last()]
    }

    /// A commit that may have happened.
    pub fn attempted(&mut self, state: W) {
        self.history.push(state);
    }

    /// Everything so far has been acknowledged.
    pub fn returned(&mut self) {
        self.promised.after_kill = self.last();
    }

    /// The system may now drop what was not synced, so a kill can lose as much as a power cut.
    pub fn sync_failed(&mut self) {
        self.promised.after_kill = self.promised.after_power_cut;
    }

    pub fn synced_through(&mut self, index: usize) {
        self.promised.after_power_cut = self.promised.after_power_cut.max(index);
    }

    /// The latest state, from the one at `shortest` on, that looks like `found`.
    pub fn identify(&self, found: &W::View, shortest: usize, now: Timestamp) -> Result<&W, String> {
        let position = self.history.iter().rposition(|state| state.expected(now) == *found);
        let last = self.last();
        match position {
            Some(index) if index >= shortest => Ok(&self.history[index]),
            Some(index) => {
                Err(format!("found {index} of {last} commits; {shortest} were promised"))
            }
            None => Err(format!(
                "the state is no prefix of the commits\n found: {found:?}\nlatest: {:?}",
                self.latest().expected(now)
            )),
        }
    }
}
