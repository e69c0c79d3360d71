//! A real process, killed at a random moment while it opens, writes and takes snapshots.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::thread;
use std::time::Duration;

use zsetdb::Db;

use crate::child::{self, MODES};
use crate::ledger::Ledger;
use crate::setting;

const WRITERS: usize = 2;
const SIGKILL: i32 = 9;

/// Prints "ack WRITER NUMBER" after each commit. It ends when the parent does, by a broken pipe.
fn write_until_killed(dir: &str, mode: usize) {
    let (fsync, append_path) = MODES[mode];
    let say = |line: String| {
        std::io::stdout().write_all(line.as_bytes()).unwrap_or_else(|_| std::process::exit(1));
    };
    say("\nopening\n".into());
    let builder = Db::builder().fsync(fsync).append_path(append_path).segment_bytes(32 << 10);
    let db = &builder.open(dir).unwrap();
    let start_from = |writer| db.zset(format!("{writer}:count")).score("commits").unwrap();
    thread::scope(|scope| {
        for writer in 0..WRITERS {
            scope.spawn(move || {
                for number in start_from(writer).unwrap_or(0.0) as u64 + 1.. {
                    Ledger(writer).commit(db, number).unwrap();
                    say(format!("ack {writer} {number}\n"));
                }
            });
        }
        loop {
            thread::sleep(Duration::from_millis(5));
            db.snapshot().unwrap();
        }
    });
}

/// Kills one child, and raises `acknowledged` to what it reported.
fn kill_a_writer(dir: &Path, mode: usize, rng: &mut fastrand::Rng, acknowledged: &mut [u64]) {
    let mut child = child::command(&[dir.to_str().unwrap(), &mode.to_string()]).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut note = |line: &str| {
        if let Some((writer, number)) =
            line.strip_prefix("ack ").and_then(|ack| ack.split_once(' '))
        {
            acknowledged[writer.parse::<usize>().unwrap()] = number.parse().unwrap();
        }
    };
    // One kill in four is aimed at recovery.
    let (cue, delay_micros) = if rng.u8(..4) == 0 { ("opening", 3_000) } else { ("ack", 20_000) };
    note(&lines.find(|line| line.starts_with(cue)).expect("the child ended early"));
    thread::sleep(Duration::from_micros(rng.u64(..delay_micros)));
    child.kill().unwrap();
    lines.for_each(|line| note(&line));
    assert_eq!(child.wait().unwrap().signal(), Some(SIGKILL));
}

/// `KILLS` is how many to do, spread over every policy and append path.
#[test]
fn a_killed_process_loses_no_acknowledged_commit_and_leaves_no_partial_one() {
    if let Some([dir, mode]) = child::orders() {
        return write_until_killed(&dir, mode.parse().unwrap());
    }
    let (kills, mut rng) =
        (setting("KILLS", 36), fastrand::Rng::with_seed(setting("CRASH_SEED", 0)));
    let root = tempfile::tempdir().unwrap();
    let mut acknowledged = [[0; WRITERS]; MODES.len()];
    let mut torn_tails = 0;
    for mode in (0..MODES.len()).cycle().take(kills as usize) {
        let (dir, copy) = (root.path().join(mode.to_string()), tempfile::tempdir().unwrap());
        kill_a_writer(&dir, mode, &mut rng, &mut acknowledged[mode]);
        // A copy is audited, so that the next child has a crash to recover from.
        for entry in dir.read_dir().into_iter().flatten().map(Result::unwrap) {
            std::fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
        }
        let db = Db::open(copy.path()).unwrap();
        torn_tails += u64::from(db.recovery().torn_tail.is_some());
        for (writer, acknowledged) in acknowledged[mode].iter_mut().enumerate() {
            let found = Ledger(writer).audit(&db);
            let expected = *acknowledged..=*acknowledged + 1;
            assert!(expected.contains(&found), "{:?}: {found} is not in {expected:?}", MODES[mode]);
            *acknowledged = found;
        }
    }
    let commits: u64 = acknowledged.as_flattened().iter().sum();
    assert!(commits > 0);
    println!("{kills} kills, {commits} commits, {torn_tails} torn tails");
}
