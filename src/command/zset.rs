//! Commands on the members of one sorted set.

use super::args::{self, Args, float, has_flag, is};
use super::errors::{lower_case, reword, syntax};
use super::{Reply, wrong_arity};
use crate::{End, Error, ErrorKind, Outcome, Result, Tx, View, When};

/// ZADD's options, of which any mix can be given before it is refused.
#[derive(Default)]
struct Flags {
    nx: bool,
    xx: bool,
    gt: bool,
    lt: bool,
    ch: bool,
    incr: bool,
}

impl Flags {
    /// Returns whether `arg` is a flag.
    #[inline]
    fn set(&mut self, arg: &[u8]) -> bool {
        *match arg {
            [..=b'9', ..] => return false,
            _ if is(arg, "NX") => &mut self.nx,
            _ if is(arg, "XX") => &mut self.xx,
            _ if is(arg, "GT") => &mut self.gt,
            _ if is(arg, "LT") => &mut self.lt,
            _ if is(arg, "CH") => &mut self.ch,
            _ if is(arg, "INCR") => &mut self.incr,
            _ => return false,
        } = true;
        true
    }

    fn when(&self) -> Result<When> {
        match args::when([self.nx, self.xx, self.gt, self.lt]) {
            Some(when) => Ok(when),
            None if self.nx && self.xx => {
                Err(Error::invalid("XX and NX options at the same time are not compatible"))
            }
            None => {
                Err(Error::invalid("GT, LT, and/or NX options at the same time are not compatible"))
            }
        }
    }
}

pub(super) fn add(tx: &Tx, args: Args) -> Result<Reply> {
    add_with(Flags::default(), tx, args)
}

pub(super) fn increment(tx: &Tx, args: Args) -> Result<Reply> {
    add_with(Flags { incr: true, ..Flags::default() }, tx, args)
}

fn add_with(mut flags: Flags, tx: &Tx, args: Args) -> Result<Reply> {
    let flag_count = args[2..].iter().take_while(|arg| flags.set(arg)).count();
    let (pairs @ [_, ..], []) = args[2 + flag_count..].as_chunks() else { return Err(syntax()) };
    let (when, zset) = (flags.when()?, tx.zset(args[1]));
    match (pairs, flags.incr) {
        ([[by, member]], true) => {
            let nan = reword([(ErrorKind::NotANumber, "resulting score is not a number (NaN)")]);
            Ok(zset.increment_if(when, member, float(by)?).map_err(nan)?.into())
        }
        (_, true) => Err(Error::invalid("INCR option supports a single increment-element pair")),
        ([[score, member]], false) => Ok(match zset.insert_if(when, member, float(score)?)? {
            Outcome::Added => true,
            Outcome::Changed => flags.ch,
            Outcome::Unchanged => false,
        }
        .into()),
        (_, false) => {
            let mut scored = Vec::with_capacity(pairs.len());
            for [score, member] in pairs {
                scored.push((member, float(score)?));
            }
            let tally = zset.insert_many_if(when, scored)?;
            Ok((tally.added + if flags.ch { tally.changed } else { 0 }).into())
        }
    }
}

pub(super) fn rank(view: View, args: Args, from: End) -> Result<Reply> {
    if args.len() > 4 {
        return Err(wrong_arity(&lower_case(args[0])));
    }
    let with_score = has_flag(&args[3..], "WITHSCORE")?;
    let Some(place) = view.zset(args[1]).place(args[2])? else {
        return Ok(if with_score { Reply::NullArray } else { Reply::Null });
    };
    let rank = if from == End::Min { place.rank } else { place.rev_rank }.into();
    Ok(if with_score { vec![rank, place.score.into()].into() } else { rank })
}

pub(super) fn random(view: View, args: Args) -> Result<Reply> {
    let zset = view.zset(args[1]);
    let [count, rest @ ..] = &args[2..] else {
        return Ok(zset.random()?.map(|entry| entry.member).into());
    };
    let (draw, with_scores) = args::draw_of_pairs(count, rest, "WITHSCORES")?;
    Ok(Reply::entries(zset.draw(draw)?, with_scores))
}
