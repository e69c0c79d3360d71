//! A pipelined connection. Sending and receiving are apart, so that both ends can work at once.

use redis::{Cmd, Connection, FromRedisValue, RedisError, Value};

use super::remote::Remote;
use crate::failure::{Failure, Result};

pub(super) struct Link {
    pub remote: Remote,
    connection: Connection,
    /// Completes "cannot ..." in a message.
    action: &'static str,
    scratch: Cmd,
    queued: Vec<u8>,
    queued_commands: usize,
    unanswered: usize,
}

impl Link {
    pub fn new(remote: Remote, connection: Connection, action: &'static str) -> Self {
        let (scratch, queued) = Default::default();
        Self { remote, connection, action, scratch, queued, queued_commands: 0, unanswered: 0 }
    }

    pub fn queue(&mut self, command: &Cmd) {
        command.write_packed_command(&mut self.queued);
        self.queued_commands += 1;
    }

    pub fn queue_words(&mut self, words: &[&[u8]]) {
        let mut command = std::mem::take(&mut self.scratch);
        command.clear();
        words.iter().for_each(|word| _ = command.arg(word));
        self.queue(&command);
        self.scratch = command;
    }

    pub fn send(&mut self) -> Result<()> {
        if self.queued.is_empty() {
            return Ok(());
        }
        let sent = self.connection.send_packed_command(&self.queued);
        self.queued.clear();
        self.unanswered += std::mem::take(&mut self.queued_commands);
        sent.map_err(|cause| self.failure(&cause))
    }

    /// The replies to all that has been sent, among which may be refusals.
    pub fn receive(&mut self) -> Result<Vec<Value>> {
        let replies =
            (0..std::mem::take(&mut self.unanswered)).map(|_| self.connection.recv_response());
        replies.collect::<Result<_, _>>().map_err(|cause| self.failure(&cause))
    }

    /// Like `receive`, but a refusal is a failure.
    pub fn receive_as<T: FromRedisValue>(&mut self) -> Result<Vec<T>> {
        self.receive()?.into_iter().map(|reply| self.parse(reply)).collect()
    }

    /// One command by itself, while no other is unanswered.
    pub fn query<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T> {
        debug_assert_eq!(self.unanswered, 0);
        command.query(&mut self.connection).map_err(|cause| self.failure(&cause))
    }

    pub fn parse<T: FromRedisValue>(&self, reply: Value) -> Result<T> {
        let parsed = match reply {
            Value::ServerError(refusal) => Err(refusal.into()),
            _ => redis::from_redis_value(reply).map_err(RedisError::from),
        };
        parsed.map_err(|cause| self.failure(&cause))
    }

    fn failure(&self, cause: &RedisError) -> Failure {
        self.remote.failure(self.action, cause)
    }
}
