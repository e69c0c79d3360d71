//! Where exported commands go: standard output, a server or a cluster.

use std::io::{IsTerminal, stdout};

use redis::cluster::{ClusterConnection, ClusterPipeline};
use redis::{Arg, Cmd, Connection, FromRedisValue, Pipeline, cmd};

use super::PIECE_BYTES;
use super::remote::Remote;
use crate::failure::{Exit, Failure, Result};
use crate::output::print;

/// What a command costs besides its arguments, so that a batch of short ones stays small too.
const COMMAND_BYTES: usize = 256;

pub(super) struct Sink {
    target: Target,
    batch: Vec<Cmd>,
    batch_bytes: usize,
}

enum Target {
    Stream,
    Server(Remote, Box<Connection>),
    Cluster(Remote, Box<ClusterConnection>),
}

impl Sink {
    pub fn stream() -> Result<Self> {
        if stdout().is_terminal() {
            let message = "the stream is not for a terminal: pipe it to `redis-cli --pipe`, \
                           redirect it to a file, or give --to URL";
            return Err(Failure::new(Exit::Usage, message));
        }
        Ok(Self::new(Target::Stream))
    }

    pub fn connect(remote: Remote) -> Result<Self> {
        let mut connection = remote.connect()?;
        Ok(Self::new(match remote.primaries(&mut connection)? {
            None => Target::Server(remote, connection.into()),
            Some(_) => Target::Cluster(remote.clone(), remote.connect_to_cluster()?.into()),
        }))
    }

    fn new(target: Target) -> Self {
        Self { target, batch: Vec::new(), batch_bytes: 0 }
    }

    /// Completes "copied 3 keys ...".
    pub fn describe(&self) -> String {
        match &self.target {
            Target::Stream => "to standard output".to_owned(),
            Target::Server(remote, _) => format!("to {}", remote.address()),
            Target::Cluster(remote, _) => format!("to the cluster of {}", remote.address()),
        }
    }

    /// Whether the server has each key.
    pub fn has<'a>(&mut self, keys: impl Iterator<Item = &'a [u8]>) -> Result<Vec<bool>> {
        self.target.run(keys.map(|key| cmd("EXISTS").arg(key).take()).collect())
    }

    pub fn send(&mut self, command: Cmd) -> Result<()> {
        let bytes = |arg: Arg<&[u8]>| if let Arg::Simple(bytes) = arg { bytes.len() } else { 0 };
        self.batch_bytes += COMMAND_BYTES + command.args_iter().map(bytes).sum::<usize>();
        self.batch.push(command);
        if self.batch_bytes >= PIECE_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        self.batch_bytes = 0;
        self.target.run::<()>(std::mem::take(&mut self.batch)).map(drop)
    }
}

impl Target {
    /// A stream has no replies.
    fn run<T: FromRedisValue>(&mut self, commands: Vec<Cmd>) -> Result<Vec<T>> {
        let (remote, replies) = match self {
            _ if commands.is_empty() => return Ok(Vec::new()),
            Self::Stream => {
                let mut bytes = Vec::new();
                commands.iter().for_each(|command| command.write_packed_command(&mut bytes));
                return print(&bytes).map(|()| Vec::new());
            }
            Self::Server(remote, connection) => {
                let mut pipeline = Pipeline::with_capacity(commands.len());
                commands.into_iter().for_each(|command| _ = pipeline.add_command(command));
                (remote, pipeline.query(&mut **connection))
            }
            Self::Cluster(remote, connection) => {
                let mut pipeline = ClusterPipeline::with_capacity(commands.len());
                commands.into_iter().for_each(|command| _ = pipeline.add_command(command));
                (remote, pipeline.query(connection))
            }
        };
        replies.map_err(|cause| {
            let hint = "Some keys may be there in part: export again with --overwrite.";
            remote.failure("write to", &cause).with_hint(hint)
        })
    }
}
