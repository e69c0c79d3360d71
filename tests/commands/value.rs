//! A reply as a client sees it, so that the library's and a server's can be compared.

use zsetdb::command::{FloatText, error_text};
use zsetdb::{Bytes, Reply, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Resp2,
    Resp3,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Null,
    NullArray,
    Status(Bytes),
    Error(Bytes),
    Integer(i64),
    Bulk(Bytes),
    Double(Bytes),
    Array(Vec<Value>),
    Set(Vec<Value>),
    /// Fields and values in turn.
    Map(Vec<Value>),
}

impl Value {
    pub fn new(outcome: Result<Reply>, protocol: Protocol) -> Self {
        use Protocol::{Resp2, Resp3};
        let all = |items: Vec<Reply>| -> Vec<Self> {
            items.into_iter().map(|item| Self::new(Ok(item), protocol)).collect()
        };
        let flat = |pairs: Vec<_>| all(pairs.into_iter().flat_map(<[Reply; 2]>::from).collect());
        let reply = match outcome {
            Ok(reply) => reply,
            Err(error) => return Self::Error(error_text(&error).into()),
        };
        match (reply, protocol) {
            (Reply::NullArray, Resp2) => Self::NullArray,
            (Reply::Null | Reply::NullArray, _) => Self::Null,
            (Reply::Status(text), _) => Self::Status(text.into()),
            (Reply::Integer(integer), _) => Self::Integer(integer),
            (Reply::Bulk(bytes), _) => Self::Bulk(bytes),
            (Reply::Double(score), Resp2) => Self::Bulk(FloatText::new(score).as_str().into()),
            (Reply::Double(score), Resp3) => Self::Double(FloatText::new(score).as_str().into()),
            (Reply::Set(items), Resp3) => Self::Set(all(items)),
            (Reply::Array(items) | Reply::Set(items), _) => Self::Array(all(items)),
            (Reply::Map(pairs) | Reply::Pairs(pairs), Resp2) => Self::Array(flat(pairs)),
            (Reply::Map(pairs), Resp3) => Self::Map(flat(pairs)),
            (Reply::Pairs(pairs), Resp3) => {
                Self::Array(flat(pairs).chunks(2).map(|pair| Self::Array(pair.into())).collect())
            }
        }
    }

    pub fn items(&self) -> &[Self] {
        match self {
            Self::Array(items) | Self::Set(items) | Self::Map(items) => items,
            _ => &[],
        }
    }

    /// Every byte string in the reply, in order.
    pub fn strings(&self) -> Vec<Bytes> {
        match self {
            Self::Status(bytes) | Self::Bulk(bytes) | Self::Double(bytes) => vec![bytes.clone()],
            _ => self.items().iter().flat_map(Self::strings).collect(),
        }
    }

    /// Sorts the reply if `command`, which is in lower case, promises no order.
    pub fn in_fixed_order(mut self, command: &str) -> Self {
        if let Self::Array(items) | Self::Set(items) | Self::Map(items) = &mut self {
            match command {
                "hgetall" => items.as_chunks_mut::<2>().0.sort(),
                "smembers" | "sinter" | "sunion" | "sdiff" | "keys" | "hkeys" | "hvals" => {
                    items.sort();
                }
                _ => {}
            }
        }
        self
    }
}
