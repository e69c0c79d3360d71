//! Effects as bytes, as `docs/format.md` specifies them. Only this module knows `bincode`.

use bincode::config::{Configuration, standard};
use bincode::de::read::SliceReader;
use bincode::de::{BorrowDecode, DecoderImpl};
use bincode::enc::write::Writer;
use bincode::enc::{Encode, Encoder, EncoderImpl};
use bincode::error::EncodeError;

use super::{Change, Effect};
use crate::clock::Timestamp;
use crate::error::{Error, Result};
use crate::score::{Score, SortKey};

const SELECT: u8 = 1;
const SET_SCORE: u8 = 2;
const SET_SCORE_AND_SUBSCORE: u8 = 3;
const REMOVE_SCORE: u8 = 4;
const REMOVE_RANKS: u8 = 5;
const ADD_MEMBER: u8 = 6;
const REMOVE_MEMBER: u8 = 7;
const SET_FIELD: u8 = 8;
const REMOVE_FIELD: u8 = 9;
const SET_STRING: u8 = 10;
const SET_DEADLINE: u8 = 11;
const CLEAR_DEADLINE: u8 = 12;
const DELETE: u8 = 13;
const RENAME: u8 = 14;
const COPY: u8 = 15;
const FLUSH: u8 = 16;

const MAX_ONE_BYTE_NUMBER: u8 = 250;

struct Append<'a>(&'a mut Vec<u8>);

impl Writer for Append<'_> {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) -> Result<(), EncodeError> {
        self.0.extend_from_slice(bytes);
        Ok(())
    }
}

/// Encodes as `&[u8]` does, but the usual one-byte length costs no call.
struct Blob<'a>(&'a [u8]);

impl Encode for Blob<'_> {
    #[inline(always)]
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        match u8::try_from(self.0.len()) {
            Ok(len @ ..=MAX_ONE_BYTE_NUMBER) => len.encode(encoder)?,
            _ => self.0.len().encode(encoder)?,
        }
        encoder.writer().write(self.0)
    }
}

/// Field by field, since the encoder of a tuple is not inlined.
macro_rules! put {
    ($out:expr, $($field:expr),+) => {{
        let mut encoder = EncoderImpl::new(Append($out), standard());
        $($field.encode(&mut encoder).expect("appending to a vector cannot fail");)+
    }};
}

impl Effect<'_> {
    #[inline(always)]
    pub fn encode(self, out: &mut Vec<u8>) {
        match self {
            Self::Select { key } => put!(out, SELECT, Blob(key)),
            Self::Element(change) => change.encode(out),
            Self::SetString { value } => put!(out, SET_STRING, Blob(value)),
            Self::SetDeadline(Some(at)) => put!(out, SET_DEADLINE, at.as_millis()),
            Self::SetDeadline(None) => put!(out, CLEAR_DEADLINE),
            Self::Delete => put!(out, DELETE),
            Self::Rename { to } => put!(out, RENAME, Blob(to)),
            Self::Copy { to } => put!(out, COPY, Blob(to)),
            Self::Flush => put!(out, FLUSH),
        }
    }
}

impl Change<'_> {
    #[inline(always)]
    pub fn encode(self, out: &mut Vec<u8>) {
        match self {
            Self::SetScore { member, key: SortKey { score, subscore: 0 } } => {
                put!(out, SET_SCORE, Blob(member), score.get());
            }
            Self::SetScore { member, key: SortKey { score, subscore } } => {
                put!(out, SET_SCORE_AND_SUBSCORE, Blob(member), score.get(), subscore);
            }
            Self::RemoveScore { member } => put!(out, REMOVE_SCORE, Blob(member)),
            Self::RemoveRanks { start, count } => put!(out, REMOVE_RANKS, start, count),
            Self::AddMember { member } => put!(out, ADD_MEMBER, Blob(member)),
            Self::RemoveMember { member } => put!(out, REMOVE_MEMBER, Blob(member)),
            Self::SetField { name, value } => put!(out, SET_FIELD, Blob(name), Blob(value)),
            Self::RemoveField { name } => put!(out, REMOVE_FIELD, Blob(name)),
        }
    }
}

/// The effects in `bytes`. They borrow from it, so a damaged length allocates nothing.
pub(crate) fn decode(bytes: &[u8]) -> impl Iterator<Item = Result<Effect<'_>>> {
    let mut fields = Fields(DecoderImpl::new(SliceReader::new(bytes), standard(), ()));
    // A tag is one byte, so it fails to decode only at the end.
    std::iter::from_fn(move || {
        let tag = u8::borrow_decode(&mut fields.0).ok()?;
        Some(fields.effect(tag))
    })
}

struct Fields<'a>(DecoderImpl<SliceReader<'a>, Configuration, ()>);

impl<'a> Fields<'a> {
    #[inline(always)]
    fn next<T: BorrowDecode<'a, ()>>(&mut self) -> Result<T> {
        T::borrow_decode(&mut self.0).map_err(|_| Error::invalid("an effect is malformed"))
    }

    #[inline(always)]
    fn effect(&mut self, tag: u8) -> Result<Effect<'a>> {
        Ok(match tag {
            SELECT => Effect::Select { key: self.next()? },
            SET_STRING => Effect::SetString { value: self.next()? },
            SET_DEADLINE => Effect::SetDeadline(Some(Timestamp::from_millis(self.next()?))),
            CLEAR_DEADLINE => Effect::SetDeadline(None),
            DELETE => Effect::Delete,
            RENAME => Effect::Rename { to: self.next()? },
            COPY => Effect::Copy { to: self.next()? },
            FLUSH => Effect::Flush,
            _ => Effect::Element(self.change(tag)?),
        })
    }

    #[inline(always)]
    fn change(&mut self, tag: u8) -> Result<Change<'a>> {
        Ok(match tag {
            SET_SCORE | SET_SCORE_AND_SUBSCORE => {
                let (member, score) = (self.next()?, Score::new(self.next()?)?);
                let subscore = if tag == SET_SCORE { 0 } else { self.next()? };
                Change::SetScore { member, key: SortKey { score, subscore } }
            }
            REMOVE_SCORE => Change::RemoveScore { member: self.next()? },
            REMOVE_RANKS => Change::RemoveRanks { start: self.next()?, count: self.next()? },
            ADD_MEMBER => Change::AddMember { member: self.next()? },
            REMOVE_MEMBER => Change::RemoveMember { member: self.next()? },
            SET_FIELD => Change::SetField { name: self.next()?, value: self.next()? },
            REMOVE_FIELD => Change::RemoveField { name: self.next()? },
            _ => return Err(Error::invalid(format!("unknown effect tag {tag}"))),
        })
    }
}
