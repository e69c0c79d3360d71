//! Reading keys from one server, in few round trips and pieces of bounded size.

use std::time::Duration;

use redis::{Cmd, Connection, FromRedisValue, Pipeline, Value, cmd};
use zsetdb::{Clock, SystemClock, Timestamp};

use super::remote::{Remote, info_section};
use super::{Kind, PAGE_KEYS, PIECE_ELEMENTS};
use crate::failure::Result;

/// A string of this many bytes weighs as much as an element of a collection.
const BYTES_PER_ELEMENT: usize = 64;

pub(super) type Blob = Vec<u8>;

pub(super) struct Source {
    remote: Remote,
    connection: Connection,
    /// PEXPIRETIME came with Redis 7.
    tells_deadlines: bool,
    keyspace: String,
}

/// A key that is to be copied.
pub(super) struct Listed {
    pub name: Blob,
    pub kind: Kind,
    /// Its elements, or the bytes of a string.
    pub len: usize,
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
        self.kind != Kind::String && self.len > PIECE_ELEMENTS
    }

    /// How much of a batch it takes up.
    pub fn weight(&self) -> usize {
        if self.kind == Kind::String { self.len / BYTES_PER_ELEMENT } else { self.len }
    }
}

impl Source {
    pub fn new(remote: Remote, mut connection: Connection) -> Result<Self> {
        let keyspace = info_section(&mut connection, "keyspace");
        let keyspace = keyspace.map_err(|cause| remote.failure("read from", &cause))?;
        let probe = cmd("PEXPIRETIME").arg("").exec(&mut connection);
        let tells_deadlines = !probe.is_err_and(|cause| cause.code() == Some("ERR"));
        Ok(Self { remote, connection, tells_deadlines, keyspace })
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
        self.query(cmd("SCAN").arg(cursor).arg("MATCH").arg(pattern).arg("COUNT").arg(PAGE_KEYS))
    }

    pub fn type_names(&mut self, keys: &[Blob]) -> Result<Vec<String>> {
        let mut pipeline = Pipeline::with_capacity(keys.len());
        keys.iter().for_each(|key| _ = pipeline.cmd("TYPE").arg(key));
        let names = self.run(pipeline)?.into_iter().map(|name| self.parse(name));
        names.collect()
    }

    pub fn measure(&mut self, keys: Vec<(Blob, Kind)>) -> Result<Vec<Listed>> {
        let mut pipeline = Pipeline::with_capacity(keys.len());
        for (name, kind) in &keys {
            let length = match kind {
                Kind::ZSet => "ZCARD",
                Kind::Set => "SCARD",
                Kind::Hash => "HLEN",
                Kind::String => "STRLEN",
            };
            pipeline.cmd(length).arg(name);
        }
        // A refusal that matters comes again when the key is read.
        let lens =
            self.run(pipeline)?.into_iter().map(|len| redis::from_redis_value(len).unwrap_or(0));
        Ok(keys
            .into_iter()
            .zip(lens)
            .map(|((name, kind), len)| Listed { name, kind, len })
            .collect())
    }

    /// Reads each key with one command, so that it is consistent in itself.
    pub fn read_whole(&mut self, keys: &[Listed]) -> Result<Vec<Piece>> {
        let mut pipeline = Pipeline::with_capacity(2 * keys.len());
        for Listed { name, kind, .. } in keys {
            match kind {
                Kind::ZSet => pipeline.cmd("ZRANGE").arg(name).arg(&["0", "-1", "WITHSCORES"]),
                Kind::Set => pipeline.cmd("SMEMBERS").arg(name),
                Kind::Hash => pipeline.cmd("HGETALL").arg(name),
                Kind::String => pipeline.cmd("GET").arg(name),
            };
            pipeline.cmd(self.lifetime_command()).arg(name);
        }
        let (mut replies, mut pieces) = (self.run(pipeline)?.into_iter(), Vec::new());
        while let (Some(items), Some(lifetime)) = (replies.next(), replies.next()) {
            let items = match items {
                Value::BulkString(string) => Some(vec![string]),
                collection => self.parse_unless_wrong_type(collection)?,
            };
            pieces.push(Piece { items, lifetime: self.parse_lifetime(lifetime)? });
        }
        Ok(pieces)
    }

    /// One step of a scan through a collection, and the next cursor, which is 0 at the end.
    pub fn read_piece(&mut self, key: &Listed, cursor: u64, count: usize) -> Result<(u64, Piece)> {
        let scan = match key.kind {
            Kind::ZSet => "ZSCAN",
            Kind::Set => "SSCAN",
            Kind::Hash | Kind::String => "HSCAN",
        };
        let mut pipeline = Pipeline::new();
        pipeline.cmd(scan).arg(&key.name).arg(cursor).arg("COUNT").arg(count);
        pipeline.cmd(self.lifetime_command()).arg(&key.name);
        let mut replies = self.run(pipeline)?.into_iter();
        let mut reply = || replies.next().unwrap_or(Value::Nil);
        let (next, items) = self.parse_unless_wrong_type::<(u64, _)>(reply())?.unzip();
        Ok((next.unwrap_or(0), Piece { items, lifetime: self.parse_lifetime(reply())? }))
    }

    /// Whether any of a hash's fields and values, given by turns, has a deadline of its own.
    pub fn has_field_deadlines(&mut self, key: &[u8], items: &[Blob]) -> Result<bool> {
        // Redis's and Valkey's counts of such hashes.
        let counts = ["subexpiry=", "keys_with_volatile_items="];
        let mut counts = counts.iter().flat_map(|name| self.keyspace.split(name).skip(1));
        if items.is_empty() || counts.all(|count| count.starts_with('0')) {
            return Ok(false);
        }
        let fields: Vec<_> = items.iter().step_by(2).collect();
        let mut command = cmd("HPTTL");
        let left: Vec<i64> =
            self.query(command.arg(key).arg("FIELDS").arg(fields.len()).arg(fields))?;
        Ok(left.iter().any(|&millis| millis >= 0))
    }

    fn lifetime_command(&self) -> &'static str {
        if self.tells_deadlines { "PEXPIRETIME" } else { "PTTL" }
    }

    fn parse_lifetime(&self, reply: Value) -> Result<Lifetime> {
        Ok(match self.parse::<i64>(reply)? {
            -1 => Lifetime::Endless,
            ..0 => Lifetime::Over,
            millis if self.tells_deadlines => Lifetime::Until(Timestamp::from_millis(millis)),
            left => Lifetime::Until(SystemClock.now() + Duration::from_millis(left as u64)),
        })
    }

    fn parse_unless_wrong_type<T: FromRedisValue>(&self, reply: Value) -> Result<Option<T>> {
        match reply {
            Value::ServerError(refusal) if refusal.code() == "WRONGTYPE" => Ok(None),
            _ => self.parse(reply).map(Some),
        }
    }

    fn parse<T: FromRedisValue>(&self, reply: Value) -> Result<T> {
        let parsed = reply.extract_error().and_then(|reply| Ok(redis::from_redis_value(reply)?));
        parsed.map_err(|cause| self.remote.failure("read from", &cause))
    }

    fn query<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T> {
        command
            .query(&mut self.connection)
            .map_err(|cause| self.remote.failure("read from", &cause))
    }

    /// The replies may be refusals.
    fn run(&mut self, mut pipeline: Pipeline) -> Result<Vec<Value>> {
        if pipeline.is_empty() {
            return Ok(Vec::new());
        }
        let replies = pipeline.ignore_errors().query(&mut self.connection);
        replies.map_err(|cause| self.remote.failure("read from", &cause))
    }
}
