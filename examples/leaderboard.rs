//! Keeps a leaderboard of a million players on disk. Run it twice: the second run recovers them.
//!
//! `cargo run --release --example leaderboard [DIR]`

use std::time::Instant;

use zsetdb::{Db, Fsync, Result, Select};

const PLAYERS: u32 = 1_000_000;

fn main() -> Result<()> {
    let dir = std::env::args_os().nth(1).unwrap_or("leaderboard.db".into());
    let db = Db::builder().fsync(Fsync::EverySecond).open(&dir)?;
    let scores = db.zset("scores");

    let known = scores.len()? as u32;
    if known > 0 {
        println!("Recovered {known} players in {:.1?}.", db.recovery().elapsed);
    }
    if known < PLAYERS {
        let started = Instant::now();
        for number in known..PLAYERS {
            scores.insert(format!("player:{number:07}"), fastrand::u32(..10_000_000).into())?;
        }
        println!(
            "Added {} players, one commit each, in {:.1?}.",
            PLAYERS - known,
            started.elapsed()
        );
    }

    let started = Instant::now();
    let top_ten = scores.list(Select::ranks(..10).rev())?;
    println!("\nThe top ten, found in {:.1?}:", started.elapsed());
    for (place, entry) in (1..).zip(top_ten) {
        println!("{place:>4}. {}  {:>8}", entry.member, entry.score);
    }

    let (player, started) = ("player:0000042", Instant::now());
    let score = scores.increment(player, 100_000.0)?;
    let place = scores.rev_rank(player)?.map_or(0, |rank| rank + 1);
    let elapsed = started.elapsed();
    println!("\n{player} wins 100000 points, has {score} and is in place {place} ({elapsed:.1?}).");

    println!("Stored in {}.", dir.display());
    db.close()
}
