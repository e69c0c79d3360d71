//! Reading keys from one server, in few round trips and pieces of bounded size.

use std::time::Duration;

use redis::{Connection, Value, cmd};
use zsetdb::{Clock, SystemClock, Timestamp};

use super::link::Link;
use super::remote::{Remote, info_section};
use super::{Kind, PAGE_KEYS, PIECE_BYTES};
use crate::failure::Result;

/// What an element is taken to weigh on a server that does not say.
const BYTES_PER_ELEMENT: usize = 512;

pub(super) type Blob = Vec<u8>;

pub(super) struct Source {
    link: Link,
    /// PEXPIRETIME came with Redis 7.
    tells_deadlines: bool,
    /// Hosted servers may refuse MEMORY USAGE.
    tells_sizes: bool,
    keyspace: String,
    may_have_field_deadlines: bool,
}

/// A key that is to be copied.
pub(super) struct Listed {
    pub name: Blob,
    pub kind: Kind,
    /// An estimate.
    pub bytes: usize,
}

/// Some or all of a key, and the key's lifetime just after.
pub(super) struct Piece {
    /// Names and values by turns, where there are values. `None` if the key has changed type.
    pub items: Option<Vec<Blob>>,
    pub lifetime: Lifetime,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lifetime {
    Over,
    Until(Timestamp),
    Endless,
}

impl Listed {
    pub fn needs_pieces(&self) -> bool {
        self.kind != Kind::String && self.bytes > PIECE_BYTES
    }
}

impl Kind {
    fn length_command(self) -> &'static [u8] {
        match self {
            Self::ZSet => b"ZCARD",
            Self::Set => b"SCARD",
            Self::Hash => b"HLEN",
            Self::String => b"STRLEN",
        }
    }
}

impl Source {
    pub fn new(remote: Remote, mut connection: Connection) -> Result<Self> {
        let keyspace = info_section(&mut connection, "keyspace");
        let keyspace = keyspace.map_err(|cause| remote.failure("read from", &cause))?;
        // Redis's and Valkey's counts of the hashes whose fields have deadlines.
        let names = ["subexpiry=", "keys_with_volatile_items="];
        let mut counts = names.iter().flat_map(|name| keyspace.split(name).skip(1));
        let counts_some = counts.any(|count| !count.starts_with('0'));
        // A node of a cluster may answer MOVED, which shows that it knows the command.
        let mut allows = |words: &[&str]| {
            let probe = redis::Cmd::new().arg(words).exec(&mut connection);
            !probe.is_err_and(|cause| matches!(cause.code(), Some("ERR" | "NOPERM")))
        };
        let (tells_deadlines, tells_sizes) =
            (allows(&["PEXPIRETIME", ""]), allows(&["MEMORY", "USAGE", ""]));
        let may_have_field_deadlines =
            counts_some || (keyspace.is_empty() && allows(&["HPTTL", "", "FIELDS", "1", ""]));
        let link = Link::new(remote, connection, "read from");
        Ok(Self { link, tells_deadlines, tells_sizes, keyspace, may_have_field_deadlines })
    }

    /// The number of each database on the server that has keys, and how many.
    pub fn databases(&self) -> impl Iterator<Item = (i64, u64)> {
        self.keyspace.lines().filter_map(|line| {
            let (number, rest) = line.strip_prefix("db")?.split_once(":keys=")?;
            Some((number.parse().ok()?, rest.split(',').next()?.parse().ok()?))
        })
    }

    /// One step of SCAN. The next cursor is 0 at the end.
    pub fn scan(&mut self, cursor: u64, pattern: &[u8]) -> Result<(u64, Vec<Blob>)> {
        self.link
            .query(cmd("SCAN").arg(cursor).arg("MATCH").arg(pattern).arg("COUNT").arg(PAGE_KEYS))
    }

    pub fn type_names(&mut self, keys: &[Blob]) -> Result<Vec<String>> {
        keys.iter().for_each(|key| self.link.queue_words(&[b"TYPE", key]));
        self.link.send().and_then(|()| self.link.receive_as())
    }

    pub fn measure(&mut self, keys: Vec<(Blob, Kind)>) -> Result<Vec<Listed>> {
        for (name, kind) in &keys {
            match self.tells_sizes {
                true => self.link.queue_words(&[b"MEMORY", b"USAGE", name]),
                false => self.link.queue_words(&[kind.length_command(), name]),
            }
        }
        self.link.send()?;
        let measured = keys.into_iter().zip(self.link.receive()?).map(|((name, kind), size)| {
            let unit = if self.tells_sizes || kind == Kind::String { 1 } else { BYTES_PER_ELEMENT };
            // A refusal that matters comes again when the key is read.
            let size: usize = redis::from_redis_value(size).unwrap_or(0);
            Listed { name, kind, bytes: size.saturating_mul(unit) }
        });
        Ok(measured.collect())
    }

    /// How many elements a collection has.
    pub fn len(&mut self, key: &Listed) -> usize {
        self.link
            .query(redis::Cmd::new().arg(key.kind.length_command()).arg(&key.name))
            .unwrap_or(0)
    }

    /// Reads each key with one command, so that it is consistent in itself.
    pub fn read_whole(&mut self, keys: &[Listed]) -> Result<Vec<Piece>> {
        for Listed { name, kind, .. } in keys {
            match kind {
                Kind::ZSet => self.link.queue_words(&[b"ZRANGE", name, b"0", b"-1", b"WITHSCORES"]),
                Kind::Set => self.link.queue_words(&[b"SMEMBERS", name]),
                Kind::Hash => self.link.queue_words(&[b"HGETALL", name]),
                Kind::String => self.link.queue_words(&[b"GET", name]),
            }
            self.ask_for_lifetime(name);
        }
        self.link.send()?;
        let (mut replies, mut pieces) = (self.link.receive()?.into_iter(), Vec::new());
        while let (Some(items), Some(lifetime)) = (replies.next(), replies.next()) {
            pieces.push(self.piece(items, lifetime)?);
        }
        Ok(pieces)
    }

    /// Starts one step of a scan through a collection. `receive_piece` must come next.
    pub fn ask_for_piece(&mut self, key: &Listed, cursor: u64, count: usize) -> Result<()> {
        let scan = match key.kind {
            Kind::ZSet => "ZSCAN",
            Kind::Set => "SSCAN",
            Kind::Hash | Kind::String => "HSCAN",
        };
        self.link.queue(cmd(scan).arg(&key.name).arg(cursor).arg("COUNT").arg(count));
        self.ask_for_lifetime(&key.name);
        self.link.send()
    }

    /// Also returns the next cursor, which is 0 at the end.
    pub fn receive_piece(&mut self) -> Result<(u64, Piece)> {
        let mut replies = self.link.receive()?.into_iter();
        let mut reply = || replies.next().unwrap_or(Value::Nil);
        let (next, items) = match reply() {
            refusal @ Value::ServerError(_) => (0, refusal),
            step => self.link.parse(step)?,
        };
        Ok((next, self.piece(items, reply())?))
    }

    /// Whether `key` is a hash and any of the fields among `items` has a deadline of its own.
    pub fn has_field_deadlines(&mut self, key: &Listed, items: &[Blob]) -> Result<bool> {
        if key.kind != Kind::Hash || !self.may_have_field_deadlines || items.is_empty() {
            return Ok(false);
        }
        let fields: Vec<_> = items.iter().step_by(2).collect();
        let command =
            cmd("HPTTL").arg(&key.name).arg("FIELDS").arg(fields.len()).arg(fields).take();
        Ok(self.link.query::<Vec<i64>>(&command)?.iter().any(|&millis| millis >= 0))
    }

    fn ask_for_lifetime(&mut self, key: &[u8]) {
        self.link.queue_words(&[if self.tells_deadlines { b"PEXPIRETIME" } else { b"PTTL" }, key]);
    }

    fn piece(&self, items: Value, lifetime: Value) -> Result<Piece> {
        let items = match items {
            Value::ServerError(refusal) if refusal.code() == "WRONGTYPE" => None,
            Value::BulkString(string) => Some(vec![string]),
            collection => Some(self.link.parse(collection)?),
        };
        let lifetime = match self.link.parse::<i64>(lifetime)? {
            -1 => Lifetime::Endless,
            ..0 => Lifetime::Over,
            millis if self.tells_deadlines => Lifetime::Until(Timestamp::from_millis(millis)),
            left => Lifetime::Until(SystemClock.now() + Duration::from_millis(left as u64)),
        };
        Ok(Piece { items, lifetime })
    }
}
