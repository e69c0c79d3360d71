//! What all of a server's connections share.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::Arc;

use super::mailbox::{Mailbox, Notice};
use super::outbox::Outbox;
use super::settings::Settings;
use super::worker::{Round, Worker};
use crate::{Db, Fsync, Timestamp};

/// Counts up from 1, and is never reused.
pub(super) type ClientId = u64;

pub(super) struct Context {
    /// A handle whose writes do not wait for the disk.
    pub db: Db,
    /// The policy that a write must meet before it is answered.
    pub fsync: Fsync,
    pub settings: Settings,
    pub port: u16,
    pub started: Timestamp,
    pub clients: BTreeMap<ClientId, ClientInfo>,
    pub blocked_clients: usize,
    pub counters: Counters,
    pub mailbox: Arc<Mailbox>,
    pub saver: Worker,
    pub syncer: Worker,
    /// The slots of the connections whose replies wait for the syncer, by rising round.
    pub held: VecDeque<(Round, usize)>,
}

/// What `CLIENT LIST` says of a connection.
pub(super) struct ClientInfo {
    pub peer: String,
    pub connected: Timestamp,
    pub name: String,
    pub library_name: String,
    pub library_version: String,
    pub is_blocked: bool,
}

#[derive(Default)]
pub(super) struct Counters {
    pub connections: u64,
    pub rejected_connections: u64,
    pub commands: u64,
}

impl Context {
    pub fn new(db: &Db, settings: Settings, port: u16, mailbox: &Arc<Mailbox>) -> io::Result<Self> {
        let (fsync, to_sync, to_save) = (db.fsync(), db.clone(), db.clone());
        let sync = move || to_sync.ticket().wait();
        let save = move || to_save.snapshot();
        Ok(Self {
            db: db.with_fsync(if fsync == Fsync::Always { Fsync::EverySecond } else { fsync }),
            fsync,
            settings,
            port,
            started: db.clock().now(),
            clients: BTreeMap::new(),
            blocked_clients: 0,
            counters: Counters::default(),
            mailbox: mailbox.clone(),
            saver: Worker::spawn("zsetdb-save", mailbox.waker(Notice::Saved), save)?,
            syncer: Worker::spawn("zsetdb-sync", mailbox.waker(Notice::Synced), sync)?,
            held: VecDeque::new(),
        })
    }

    pub fn now(&self) -> Timestamp {
        self.db.clock().now()
    }

    pub fn add_client(&mut self, peer: String) -> ClientId {
        self.counters.connections += 1;
        let info = ClientInfo {
            peer,
            connected: self.now(),
            name: String::new(),
            library_name: String::new(),
            library_version: String::new(),
            is_blocked: false,
        };
        self.clients.insert(self.counters.connections, info);
        self.counters.connections
    }

    pub fn client(&mut self, id: ClientId) -> &mut ClientInfo {
        self.clients.get_mut(&id).expect("a client is listed for as long as it is connected")
    }

    /// Holds back the replies to writes that have yet to meet the policy, and all after them.
    #[inline]
    pub fn hold_until_durable(&mut self, slot: usize, outbox: &mut Outbox) {
        let round = self.syncer.next_round();
        if let Some(start) = outbox.take_first_write()
            && self.fsync == Fsync::Always
            && !self.db.ticket().is_durable()
            && outbox.hold(start, round)
        {
            self.held.push_back((round, slot));
        }
    }

    /// Whether replies are held for a sync that has yet to be asked for.
    pub fn needs_sync(&self) -> bool {
        self.held.back().is_some_and(|&(round, _)| round == self.syncer.next_round())
    }
}
