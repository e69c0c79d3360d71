//! A database in a temporary directory, on a clock that stands still.

use std::ops::Deref;

use tempfile::TempDir;
use zsetdb::command::{error_text, split_line};
use zsetdb::testing::FakeClock;
use zsetdb::{Db, Fsync, Reply};

use crate::value::{Protocol, Value};

pub struct Fixture {
    db: Db,
    pub clock: FakeClock,
    dir: TempDir,
}

impl Fixture {
    pub fn new() -> Self {
        let (dir, clock) = (TempDir::new().unwrap(), FakeClock::default());
        Self { db: open(&dir, &clock), clock, dir }
    }

    /// Closes the database, unless it is closed, and opens it again.
    pub fn reopen(&mut self) {
        self.db.close().unwrap();
        self.db = open(&self.dir, &self.clock);
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Reply {
        self.execute(split_line(line.as_bytes()).unwrap()).unwrap()
    }

    #[track_caller]
    pub fn integer(&self, line: &str) -> i64 {
        match self.run(line) {
            Reply::Integer(integer) => integer,
            other => panic!("`{line}` answered {other:?}"),
        }
    }

    /// The byte strings of the reply, in order.
    #[track_caller]
    pub fn strings(&self, line: &str) -> Vec<String> {
        strings(self.run(line))
    }

    #[track_caller]
    pub fn error(&self, line: &str) -> String {
        error_text(&self.execute(split_line(line.as_bytes()).unwrap()).unwrap_err())
    }
}

impl Deref for Fixture {
    type Target = Db;

    fn deref(&self) -> &Db {
        &self.db
    }
}

fn open(dir: &TempDir, clock: &FakeClock) -> Db {
    Db::builder().fsync(Fsync::Never).clock(clock.clone()).seed(7).open(dir.path()).unwrap()
}

pub fn strings(reply: Reply) -> Vec<String> {
    Value::new(Ok(reply), Protocol::Resp2).strings().iter().map(ToString::to_string).collect()
}
