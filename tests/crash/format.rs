//! The example in `docs/format.md` is what zsetdb reads and writes.

use zsetdb::Db;
use zsetdb::testing::SimDisk;

use crate::damage::{DIR, Files, builder, disk_with};

fn example() -> Files {
    let blocks = include_str!("../../docs/format.md").split("```hex").skip(1);
    let file = |block: &str| {
        let mut lines = block.trim_start().lines().take_while(|line| *line != "```");
        let name = lines.next().unwrap().trim_start_matches("# ").to_owned();
        let hex = lines.flat_map(|line| line.split_once('|').unwrap().0.split_whitespace());
        (name, hex.map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect())
    };
    blocks.map(file).collect()
}

/// Blanks what is random, and the checksums that depend on it.
fn without_ids(mut files: Files) -> Files {
    for (name, bytes) in &mut files {
        let mut blanks = vec![12..20];
        if name == "MANIFEST" {
            blanks.extend([52..56, 72..76, 92..96]);
        } else {
            blanks.push(28..36);
            while let Some(&length) = bytes.get(blanks[blanks.len() - 1].end) {
                let checksum = blanks[blanks.len() - 1].end + 1 + usize::from(length);
                blanks.push(checksum..checksum + 4);
            }
        }
        blanks.into_iter().for_each(|range| bytes[range].fill(0));
    }
    files
}

#[test]
fn the_documented_bytes_open() {
    let db = builder(&disk_with(&example())).open_existing(DIR).unwrap();
    assert_eq!(db.zset("scores").score("ada").unwrap(), Some(120.0));
    assert!(db.set("online").contains("ada").unwrap());
    assert_eq!((db.recovery().log_commits, db.recovery().crashed), (1, false));
}

#[test]
fn the_documented_calls_write_the_documented_bytes() {
    let disk = SimDisk::new(0);
    let db = Db::builder().disk(disk.clone()).stepped().open(DIR).unwrap();
    db.zset("scores").insert("ada", 120.0).unwrap();
    db.snapshot().unwrap();
    db.set("online").insert("ada").unwrap();
    db.close().unwrap();
    assert_eq!(without_ids(disk.files(DIR)), without_ids(example()));
}
