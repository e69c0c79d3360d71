//! The commands that pop from sorted sets, at once or after a wait.

use std::time::Duration;

use super::args::{Args, at_least, is, key_count, one_of, optional, pop_count};
use super::errors::{invalid, syntax};
use super::number::parse_saturating;
use super::{Action, Command, Reply};
use crate::{Bytes, Db, End, Entry, Line, Result, Tx, Wait};

pub(super) fn from_one(tx: &Tx, args: Args, end: End) -> Result<Reply> {
    let zset = tx.zset(args[1]);
    Ok(match optional(&args[2..])? {
        Some(count) => Reply::entries(zset.pop_many(end, pop_count(count)?)?, true),
        None => zset.pop(end)?.map_or(Vec::new(), member_and_score).into(),
    })
}

pub(super) fn from_first(tx: &Tx, args: Args) -> Result<Reply> {
    BlockingPop::with_count(&args[1..])?.run_in(tx)
}

pub(super) fn blocking_one(args: Args, end: End) -> Result<BlockingPop> {
    let last = args.len() - 1;
    let timeout = timeout(args[last])?;
    Ok(BlockingPop { keys: owned(&args[1..last]), end, count: None, timeout })
}

pub(super) fn blocking_many(args: Args) -> Result<BlockingPop> {
    let pop = BlockingPop::with_count(&args[2..])?;
    Ok(BlockingPop { timeout: timeout(args[1])?, ..pop })
}

/// A parsed `BZPOPMIN`, `BZPOPMAX` or `BZMPOP`, for an event loop that must not block its thread.
///
/// ```
/// # let db = zsetdb::Db::in_memory()?;
/// let pop = zsetdb::command::BlockingPop::parse(&[b"BZPOPMIN", b"jobs", b"0"])?;
/// let mut line = pop.line(&db)?;
/// assert_eq!(pop.attempt(&mut line)?, None);
///
/// db.zset("jobs").insert("mail", 1.0)?; // This makes `line.poll_changed` ready.
/// assert!(pop.attempt(&mut line)?.is_some());
/// # Ok::<(), zsetdb::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct BlockingPop {
    keys: Vec<Bytes>,
    end: End,
    /// `None` for the commands that pop one member and answer with a flat array.
    count: Option<usize>,
    timeout: Option<Duration>,
}

impl BlockingPop {
    /// Reads a command whose [`effect`](Command::effect) is to block.
    pub fn parse(args: &[&[u8]]) -> Result<Self> {
        let command = Command::check(args)?;
        match command.action {
            Action::Pop(parse) => parse(args),
            _ => Err(invalid(format!("'{}' is not a blocking command", command.name))),
        }
    }

    /// How long to wait before answering [`Reply::NullArray`], or `None` for no limit.
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    /// The line in which to wait. Fails if a key holds another type.
    pub fn line(&self, db: &Db) -> Result<Line> {
        db.zsets(&self.keys).line()
    }

    /// Pops if there is a member and nobody is ahead in `line`.
    pub fn attempt(&self, line: &mut Line) -> Result<Option<Reply>> {
        Ok(line.pop(self.end, self.count())?.map(|popped| self.reply(popped)))
    }

    pub(super) fn wait(&self, db: &Db) -> Result<Reply> {
        let wait = self.timeout.map_or(Wait::forever(), Wait::at_most);
        let popped = db.zsets(&self.keys).wait_pop(self.end, self.count(), wait)?;
        Ok(popped.map_or(Reply::NullArray, |popped| self.reply(popped)))
    }

    pub(super) fn run_in(&self, tx: &Tx) -> Result<Reply> {
        let popped = tx.zsets(&self.keys).pop(self.end, self.count())?;
        Ok(popped.map_or(Reply::NullArray, |popped| self.reply(popped)))
    }

    /// Reads `numkeys key [key ...] MIN|MAX [COUNT count]`.
    fn with_count(args: Args) -> Result<Self> {
        let Some((keys, [end, rest @ ..])) = args[1..].split_at_checked(key_count(args[0])?) else {
            return Err(syntax());
        };
        let end = one_of(end, &[("MIN", End::Min), ("MAX", End::Max)]).ok_or_else(syntax)?;
        let (count, rest) = match rest {
            [option, count, rest @ ..] if is(option, "COUNT") => {
                (at_least(1, count, "count should be greater than 0")?, rest)
            }
            _ => (1, rest),
        };
        if !rest.is_empty() {
            return Err(syntax());
        }
        Ok(Self { keys: owned(keys), end, count: Some(count), timeout: None })
    }

    fn count(&self) -> usize {
        self.count.unwrap_or(1)
    }

    fn reply(&self, (key, entries): (Bytes, Vec<Entry>)) -> Reply {
        let entries = entries.into_iter().map(member_and_score);
        match self.count {
            Some(_) => vec![key.into(), Reply::array(entries)].into(),
            None => Reply::array([key.into()].into_iter().chain(entries.flatten())),
        }
    }
}

fn member_and_score(entry: Entry) -> Vec<Reply> {
    vec![entry.member.into(), entry.score.into()]
}

fn owned(keys: Args) -> Vec<Bytes> {
    keys.iter().map(Bytes::from).collect()
}

/// Reads seconds, of which zero means no limit.
fn timeout(arg: &[u8]) -> Result<Option<Duration>> {
    match parse_saturating(arg).map(|seconds| (seconds * 1000.0).ceil()) {
        None => Err(invalid("timeout is not a float or out of range")),
        Some(millis) if millis >= i64::MAX as f64 => Err(invalid("timeout is out of range")),
        Some(millis) if millis < 0.0 => Err(invalid("timeout is negative")),
        Some(millis) => Ok((millis > 0.0).then(|| Duration::from_millis(millis as u64))),
    }
}
