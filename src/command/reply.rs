//! What a command answers.

use crate::{ByteStr, Bytes, Entry};

/// The answer to a command, with enough shape to write it as Redis does in RESP2 and in RESP3.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    /// An absent value.
    Null,
    /// An absent array. Only RESP2 tells it from [`Null`](Self::Null).
    NullArray,
    /// A short fixed text, such as `OK` or the name of a type.
    Status(&'static str),
    /// A count, a rank, a counter, or 1 and 0 for yes and no.
    Integer(i64),
    /// A key, a member or a value.
    Bulk(Bytes),
    /// A score. [`FloatText`](super::FloatText) spells it.
    Double(f64),
    /// Replies in order.
    Array(Vec<Reply>),
    /// Distinct replies in no order. An array in RESP2.
    Set(Vec<Reply>),
    /// Distinct fields and their values. One flat array in RESP2.
    Map(Vec<(Reply, Reply)>),
    /// Members with their scores, or fields with their values: an array of arrays of two in
    /// RESP3, and one flat array in RESP2.
    Pairs(Vec<(Reply, Reply)>),
}

impl Reply {
    /// The answer of a command that has nothing to report.
    pub const OK: Self = Self::Status("OK");

    pub(super) fn array(items: impl IntoIterator<Item: Into<Self>>) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }

    pub(super) fn set(items: impl IntoIterator<Item: Into<Self>>) -> Self {
        Self::Set(items.into_iter().map(Into::into).collect())
    }

    #[inline]
    pub(super) fn entries(
        entries: impl IntoIterator<Item = Entry<impl Into<Self>>>,
        with_scores: bool,
    ) -> Self {
        let entries = entries.into_iter();
        if with_scores {
            Self::Pairs(entries.map(|entry| (entry.member.into(), entry.score.into())).collect())
        } else {
            Self::array(entries.map(|entry| entry.member))
        }
    }
}

impl From<()> for Reply {
    fn from((): ()) -> Self {
        Self::OK
    }
}

impl From<i64> for Reply {
    fn from(integer: i64) -> Self {
        Self::Integer(integer)
    }
}

impl From<usize> for Reply {
    fn from(count: usize) -> Self {
        Self::Integer(i64::try_from(count).unwrap_or(i64::MAX))
    }
}

impl From<bool> for Reply {
    fn from(yes: bool) -> Self {
        Self::Integer(yes.into())
    }
}

impl From<f64> for Reply {
    fn from(score: f64) -> Self {
        Self::Double(score)
    }
}

impl From<Bytes> for Reply {
    #[inline]
    fn from(bytes: Bytes) -> Self {
        Self::Bulk(bytes)
    }
}

impl From<&ByteStr> for Reply {
    #[inline]
    fn from(bytes: &ByteStr) -> Self {
        Self::Bulk(bytes.into())
    }
}

impl From<&str> for Reply {
    fn from(text: &str) -> Self {
        Self::Bulk(text.into())
    }
}

impl From<Vec<Reply>> for Reply {
    fn from(items: Vec<Reply>) -> Self {
        Self::Array(items)
    }
}

impl<T: Into<Reply>> From<Option<T>> for Reply {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
