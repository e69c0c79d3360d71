//! What the stepped harness cannot reach: group commit, and the real background threads.

use std::thread;
use std::time::{Duration, Instant};

use zsetdb::testing::{Fault, SimDisk};
use zsetdb::{Db, ErrorKind, Fsync};

use crate::damage::{DIR, builder};
use crate::ledger::Ledger;

const WRITERS: usize = 8;

fn open_with_threads(disk: &SimDisk) -> Db {
    let builder = Db::builder().disk(disk.clone()).segment_bytes(2 << 10);
    builder.snapshot_after_log_bytes(16 << 10).open(DIR).unwrap()
}

fn commits_after_power_cut(disk: &SimDisk, writer: usize) -> u64 {
    Ledger(writer).audit(&builder(&disk.after_power_cut()).open_existing(DIR).unwrap())
}

fn on_each_writer(work: impl Fn(usize) + Sync) {
    let work = &work;
    thread::scope(|scope| (0..WRITERS).for_each(|writer| _ = scope.spawn(move || work(writer))));
}

#[test]
fn a_commit_that_shared_its_sync_survives_a_power_cut_as_soon_as_it_returns() {
    let disk = SimDisk::new(0);
    let db = open_with_threads(&disk);
    on_each_writer(|writer| {
        for number in 1..=100 {
            Ledger(writer).commit(&db, number).unwrap();
            assert_eq!(commits_after_power_cut(&disk, writer), number);
        }
    });
    db.close().unwrap();
}

#[test]
fn a_failed_sync_reaches_every_writer_and_none_takes_it_for_success() {
    for seed in 0..20 {
        let disk = SimDisk::new(seed);
        // Stepped, so that the sync which fails is the log's.
        let db = builder(&disk).open(DIR).unwrap();
        disk.fail_once(Fault::FailedSync, seed * 5);
        on_each_writer(|writer| {
            let failure = |number| Some((number, Ledger(writer).commit(&db, number).err()?));
            let (number, error) = (1..1_000).find_map(failure).expect("the failure was missed");
            assert_eq!(error.kind(), ErrorKind::SyncFailed);
            assert!((number - 1..=number).contains(&commits_after_power_cut(&disk, writer)));
        });
        assert_eq!(db.close().unwrap_err().kind(), ErrorKind::SyncFailed);
    }
}

#[test]
fn every_second_syncs_without_being_asked() {
    let disk = SimDisk::new(0);
    let db = open_with_threads(&disk).with_fsync(Fsync::EverySecond);
    Ledger(0).commit(&db, 1).unwrap();
    let (ticket, started) = (db.ticket(), Instant::now());
    while !ticket.is_durable() {
        assert!(started.elapsed() < Duration::from_secs(60), "no sync has come");
        thread::sleep(Duration::from_millis(20));
    }
    (0..20).for_each(|_| assert_eq!(commits_after_power_cut(&disk, 0), 1));
}
