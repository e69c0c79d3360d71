//! Commands on one set.

use std::borrow::Cow;

use super::Reply;
use super::args::{self, Args, optional, pop_count};
use crate::{Result, Tx, View};

pub(super) fn members(view: View, args: Args) -> Result<Reply> {
    Ok(Reply::set(view.set(args[1]).iter()?.map(Cow::into_owned)))
}

pub(super) fn pop(tx: &Tx, args: Args) -> Result<Reply> {
    let set = tx.set(args[1]);
    Ok(match optional(&args[2..])? {
        Some(count) => Reply::set(set.pop_many(pop_count(count)?)?),
        None => set.pop()?.into(),
    })
}

pub(super) fn random(view: View, args: Args) -> Result<Reply> {
    let set = view.set(args[1]);
    Ok(match optional(&args[2..])? {
        Some(count) => Reply::array(set.draw(args::draw(count)?)?),
        None => set.random()?.into(),
    })
}
