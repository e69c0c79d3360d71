//! Power cuts under a real ext4. The simulated disk shows that the right syncs are asked for; this
//! shows that the system calls behind them reach the device, also for writes through a mapping.

use zsetdb::{Db, Fsync};

use crate::child::MODES;
use crate::ledger::Ledger;
use crate::mounts::Mounted;

#[test]
#[ignore = "needs root, to mount a file system"]
fn a_power_cut_under_ext4_loses_only_what_was_not_synced() {
    let mut lost_commits = 0;
    for (fsync, append_path) in MODES {
        let (disk, path) = (Mounted::ext4(), |disk: &Mounted| disk.as_ref().join("nested/db"));
        // Stepped, so that nothing writes while the device is copied.
        let builder = Db::builder().fsync(fsync).append_path(append_path).stepped();
        let db = builder.segment_bytes(64 << 10).open(path(&disk)).unwrap();
        let (mut count, mut promised) = (0, 0);
        for round in 0..5 {
            for _ in 0..90 {
                count += 1;
                Ledger(0).commit(&db, count).unwrap();
            }
            match round {
                1 => while db.step() {},
                2 => db.snapshot().unwrap(),
                3 => db.sync().unwrap(),
                _ => {}
            }
            if matches!((fsync, round), (Fsync::Always, _) | (Fsync::EverySecond, 1) | (_, 2 | 3)) {
                promised = count;
            }
            let cut = disk.after_power_cut();
            let found = Ledger(0).audit(&Db::builder().open_existing(path(&cut)).unwrap());
            assert!(found >= promised, "{fsync:?}, {append_path:?}: {found} of {promised}");
            lost_commits += count - found;
        }
    }
    assert!(lost_commits > 0, "these power cuts lose nothing, so they prove nothing");
}
