//! Commands on strings and counters.

use super::Reply;
use super::args::{Args, Time, integer, is, one_of};
use super::errors::{INTEGER_OVERFLOW, NOT_AN_INTEGER, invalid_expire_time, reword, syntax};
use crate::{Error, ErrorKind, Expiry, Result, Tx, When};

const TIMES: &[(&str, Time)] = &[
    ("EX", Time::Seconds),
    ("PX", Time::Millis),
    ("EXAT", Time::UnixSeconds),
    ("PXAT", Time::UnixMillis),
];

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Set,
    GetEx,
}

/// What an option says of the deadline. A number is checked only after every option is read.
#[derive(Clone, Copy)]
enum Deadline<'a> {
    Plain(Expiry),
    Number(Time, &'a [u8]),
}

impl Deadline<'_> {
    fn expiry(self, tx: &Tx, name: &[u8]) -> Result<Expiry> {
        match self {
            Self::Plain(expiry) => Ok(expiry),
            Self::Number(time, number) => Some(integer(number)?)
                .filter(|&number| number > 0)
                .and_then(|number| time.to_deadline(number, || tx.now()))
                .map(Expiry::At)
                .ok_or_else(|| invalid_expire_time(name)),
        }
    }
}

/// An option may be repeated, but not contradicted.
#[derive(Default)]
struct Options<'a> {
    when: When,
    get: bool,
    deadline: Option<Deadline<'a>>,
}

impl<'a> Options<'a> {
    fn read(verb: Verb, args: Args<'a>) -> Result<Self> {
        let plain = match verb {
            Verb::Set => ("KEEPTTL", Expiry::Keep),
            Verb::GetEx => ("PERSIST", Expiry::Never),
        };
        let (mut options, mut args) = (Self::default(), args.iter());
        while let Some(option) = args.next() {
            if let Some(time) = one_of(option, TIMES) {
                options.set_deadline(Deadline::Number(time, args.next().ok_or_else(syntax)?))?;
            } else if let Some(expiry) = one_of(option, &[plain]) {
                options.set_deadline(Deadline::Plain(expiry))?;
            } else if verb == Verb::Set && is(option, "GET") {
                options.get = true;
            } else {
                let suits = |when: &When| [When::Always, *when].contains(&options.when);
                let when = one_of(option, &[("NX", When::New), ("XX", When::Existing)]);
                options.when =
                    when.filter(|it| verb == Verb::Set && suits(it)).ok_or_else(syntax)?;
            }
        }
        Ok(options)
    }

    fn set_deadline(&mut self, new: Deadline<'a>) -> Result<()> {
        match (self.deadline.replace(new), new) {
            (None, _) | (Some(Deadline::Plain(_)), Deadline::Plain(_)) => Ok(()),
            (Some(Deadline::Number(old, _)), Deadline::Number(new, _)) if old == new => Ok(()),
            _ => Err(syntax()),
        }
    }
}

pub(super) fn set(tx: &Tx, args: Args) -> Result<Reply> {
    let Options { when, get, deadline } = Options::read(Verb::Set, &args[3..])?;
    let expiry = deadline.map_or(Ok(Expiry::Never), |deadline| deadline.expiry(tx, args[0]))?;
    let (string, value) = (tx.string(args[1]), args[2]);
    let old = get.then(|| string.get()).transpose()?;
    let was_set = match when {
        When::New => string.set_new(value, expiry)?,
        When::Existing => string.set_existing(value, expiry)?,
        _ => string.set_with(value, expiry).map(|()| true)?,
    };
    Ok(old.map_or(was_set.then_some(()).into(), Into::into))
}

pub(super) fn set_expiring(tx: &Tx, args: Args, time: Time) -> Result<Reply> {
    let expiry = Deadline::Number(time, args[2]).expiry(tx, args[0])?;
    Ok(tx.string(args[1]).set_with(args[3], expiry)?.into())
}

pub(super) fn get_expiring(tx: &Tx, args: Args) -> Result<Reply> {
    let deadline = Options::read(Verb::GetEx, &args[2..])?.deadline;
    let string = tx.string(args[1]);
    match deadline.map_or(Ok(Expiry::Keep), |deadline| deadline.expiry(tx, args[0])) {
        Ok(expiry) => Ok(string.get_with(expiry)?.into()),
        // Redis looks at the key before the number.
        Err(error) => string.get()?.map_or(Ok(Reply::Null), |_| Err(error)),
    }
}

pub(super) fn increment(tx: &Tx, key: &[u8], by: i64) -> Result<Reply> {
    let words = [(ErrorKind::NotNumeric, NOT_AN_INTEGER), INTEGER_OVERFLOW];
    Ok(tx.string(key).increment(by).map_err(reword(words))?.into())
}

pub(super) fn decrement(tx: &Tx, args: Args) -> Result<Reply> {
    let by = integer(args[2])?
        .checked_neg()
        .ok_or_else(|| Error::invalid("decrement would overflow"))?;
    increment(tx, args[1], by)
}
