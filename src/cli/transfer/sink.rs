//! Where exported commands go: standard output, a server or a cluster.

use std::io::{IsTerminal, stdout};

use redis::cluster::{ClusterConnection, ClusterPipeline};
use redis::{Arg, Cmd, FromRedisValue, cmd};

use super::PIECE_BYTES;
use super::link::Link;
use super::remote::Remote;
use crate::failure::{Exit, Failure, Result};
use crate::output::print;

/// What a command costs besides its arguments, so that a batch of short ones stays small too.
const COMMAND_BYTES: usize = 256;

pub(super) struct Sink {
    target: Target,
    batch_bytes: usize,
}

/// Each holds the batch of commands that is yet to go.
enum Target {
    Stream(Vec<u8>),
    Server(Box<Link>),
    Cluster(Box<Cluster>),
}

struct Cluster {
    remote: Remote,
    connection: ClusterConnection,
    batch: ClusterPipeline,
}

impl Sink {
    pub fn stream() -> Result<Self> {
        if stdout().is_terminal() {
            let message = "the stream is not for a terminal: pipe it to `redis-cli --pipe`, \
                           redirect it to a file, or give --to URL";
            return Err(Failure::new(Exit::Usage, message));
        }
        Ok(Self { target: Target::Stream(Vec::new()), batch_bytes: 0 })
    }

    pub fn connect(remote: Remote) -> Result<Self> {
        let mut connection = remote.connect()?;
        let target = if remote.primaries(&mut connection)?.is_some() {
            let (connection, batch) = (remote.connect_to_cluster()?, ClusterPipeline::new());
            Target::Cluster(Cluster { remote, connection, batch }.into())
        } else {
            Target::Server(Link::new(remote, connection, "write to").into())
        };
        Ok(Self { target, batch_bytes: 0 })
    }

    /// Completes "copied 3 keys ...".
    pub fn describe(&self) -> String {
        match &self.target {
            Target::Stream(_) => "to standard output".to_owned(),
            Target::Server(link) => format!("to {}", link.remote.address()),
            Target::Cluster(cluster) => format!("to the cluster of {}", cluster.remote.address()),
        }
    }

    /// Whether each key is there already.
    pub fn has(&mut self, keys: &[&[u8]]) -> Result<Vec<bool>> {
        let none = vec![false; keys.len()];
        match &mut self.target {
            Target::Server(link) if !keys.is_empty() => {
                link.receive_as::<()>()?;
                if link.query::<u64>(cmd("EXISTS").arg(keys))? == 0 {
                    return Ok(none);
                }
            }
            Target::Cluster(_) => {}
            _ => return Ok(none),
        }
        self.finish()?;
        keys.iter().for_each(|key| self.queue(cmd("EXISTS").arg(key)));
        self.exchange()
    }

    pub fn send(&mut self, command: &Cmd) -> Result<()> {
        self.queue(command);
        match &mut self.target {
            _ if self.batch_bytes < PIECE_BYTES => Ok(()),
            // The server works on this batch while the next is put together.
            Target::Server(link) => {
                self.batch_bytes = 0;
                link.receive_as::<()>().and_then(|_| link.send())
            }
            _ => self.finish(),
        }
    }

    /// Returns once every command has been written, and if there is a server, has succeeded.
    pub fn finish(&mut self) -> Result<()> {
        self.exchange::<()>().map(drop)
    }

    fn queue(&mut self, command: &Cmd) {
        let bytes = |arg: Arg<&[u8]>| if let Arg::Simple(bytes) = arg { bytes.len() } else { 0 };
        self.batch_bytes += COMMAND_BYTES + command.args_iter().map(bytes).sum::<usize>();
        match &mut self.target {
            Target::Stream(bytes) => command.write_packed_command(bytes),
            Target::Server(link) => link.queue(command),
            Target::Cluster(cluster) => _ = cluster.batch.add_command(command.clone()),
        }
    }

    /// Sends the batch, and returns all outstanding replies. A stream has none.
    fn exchange<T: FromRedisValue>(&mut self) -> Result<Vec<T>> {
        let is_empty = std::mem::take(&mut self.batch_bytes) == 0;
        match &mut self.target {
            Target::Stream(bytes) => print(&std::mem::take(bytes)).map(|()| Vec::new()),
            Target::Server(link) => link.send().and_then(|()| link.receive_as()),
            Target::Cluster(_) if is_empty => Ok(Vec::new()),
            Target::Cluster(cluster) => {
                let replies = cluster.batch.query(&mut cluster.connection);
                cluster.batch.clear();
                replies.map_err(|cause| cluster.remote.failure("write to", &cause))
            }
        }
    }
}
