//! Arrival numbers: what records who reached a score first.
//!
//! A clock cannot: submits share milliseconds, and it may step back. So a board counts.

use super::keys::PeriodKeys;
use super::{Board, Ties, Wins};
use crate::{Entry, Error, ErrorKind, Result, Select, Tx, View};

impl Board {
    #[inline]
    pub(super) fn last_arrival(&self, view: View<'_>) -> Result<u64> {
        let Some(stored) = view.string(&self.keys.arrivals).get_ref()? else { return Ok(0) };
        let number = stored.to_str().ok().and_then(|text| text.parse::<i64>().ok());
        number.and_then(|number| number.try_into().ok()).ok_or_else(|| {
            let message = format!("the key {:?} does not hold a count", self.keys.arrivals);
            Error::new(ErrorKind::NotNumeric, message)
        })
    }

    #[inline]
    pub(super) fn set_last_arrival(&self, tx: &Tx<'_>, number: u64) -> Result<()> {
        tx.string(&self.keys.arrivals).set(itoa::Buffer::new().format(number))
    }

    /// Members of a plain sorted set have no arrival number. This numbers those with `score` in
    /// their present order, so that a newcomer or a new id cannot upset it.
    pub(super) fn number_plain_members(
        &self,
        tx: &Tx<'_>,
        period: &PeriodKeys,
        score: f64,
    ) -> Result<()> {
        let (scores, equals) = (tx.zset(&period.scores), Select::scores(score..=score));
        if self.rules.ties != Ties::FirstToReach
            || scores.list(equals.clone().limit(1))?.iter().all(|lowest| lowest.subscore != 0)
        {
            return Ok(());
        }
        let mut entries = scores.list(equals)?;
        if self.rules.wins == Wins::High {
            entries.reverse();
        }
        let last = tx.read(|view| self.last_arrival(view))?;
        self.set_last_arrival(tx, last + entries.len() as u64)?;
        let numbered = entries.into_iter().zip(last + 1..);
        let numbered = numbered.map(|(it, n)| Entry { subscore: self.rules.subscore(n), ..it });
        scores.insert_entries(numbered).map(drop)
    }
}
