//! The scripts in `cases/`: commands, and the replies that Redis 8.8 gave to them.
//!
//! `## ` starts a case on an empty database, `> ` is a command and `= ` is its RESP2 reply as
//! JSON. Replies with no promised order are sorted.

use serde_json::json;
use tempfile::TempDir;
use zsetdb::command::split_line;
use zsetdb::testing::FakeClock;

use crate::fixture::seeded;
use crate::value::{Protocol, Value};

const SCRIPTS: [&str; 2] = [include_str!("cases/jobs.txt"), include_str!("cases/edges.txt")];

#[derive(Clone, Copy, PartialEq)]
enum AfterEach {
    Nothing,
    Reopen,
    SnapshotAndReopen,
}

#[test]
fn replies_are_those_of_redis() {
    play(AfterEach::Nothing);
}

#[test]
fn replies_survive_a_reopen_after_every_command() {
    play(AfterEach::Reopen);
}

#[test]
fn replies_survive_a_snapshot_and_a_reopen_after_every_command() {
    play(AfterEach::SnapshotAndReopen);
}

fn play(after_each: AfterEach) {
    for case in SCRIPTS.iter().flat_map(|script| script.split("## ").skip(1)) {
        let mut lines = case.lines().filter(|line| !line.is_empty());
        let title = lines.next().unwrap();
        let dir = TempDir::new().unwrap();
        let open = || seeded(FakeClock::default()).open(&dir).unwrap();
        let mut db = open();
        while let Some(command) = lines.next() {
            let args = split_line(command.strip_prefix("> ").unwrap().as_bytes()).unwrap();
            let expected = lines.next().unwrap().strip_prefix("= ").unwrap();
            let expected: serde_json::Value = serde_json::from_str(expected).unwrap();

            let name = String::from_utf8_lossy(&args[0]).to_lowercase();
            let reply = Value::new(db.execute(&args), Protocol::Resp2).in_fixed_order(&name);
            assert_eq!(to_json(&reply), expected, "{title}: {command}");
            if after_each == AfterEach::SnapshotAndReopen {
                db.snapshot().unwrap();
            }
            if after_each != AfterEach::Nothing {
                db.close().unwrap();
                db = open();
            }
        }
    }
}

fn to_json(value: &Value) -> serde_json::Value {
    match value {
        Value::Null | Value::NullArray => json!(null),
        Value::Integer(integer) => json!(integer),
        Value::Error(text) => json!({ "error": text.to_string() }),
        Value::Status(text) | Value::Bulk(text) | Value::Double(text) => json!(text.to_string()),
        Value::Array(items) | Value::Set(items) | Value::Map(items) => {
            items.iter().map(to_json).collect()
        }
    }
}
