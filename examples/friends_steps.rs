//! Ranks a player's friends by their steps, with avatars and likes, by day and by week.
//!
//! `cargo run --example friends_steps --features calendar`

use std::time::Duration;

use zsetdb::leaderboard::{Calendar, Leaderboard, Period, Row, Scoring};
use zsetdb::{Db, Result};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

fn main() -> Result<()> {
    let db = Db::in_memory()?;
    let board = Leaderboard::new(&db, "steps").scoring(Scoring::Latest);
    let steps = Calendar::new(&board, "Asia/Shanghai")?
        .keep(Period::Day, 7 * DAY)
        .keep(Period::Week, 28 * DAY);

    for (id, avatar) in [("ada", "🦊"), ("bob", "🐼"), ("cy", "🐙"), ("dee", "🐝")] {
        board.set_player_fields(id, [("avatar", avatar)])?;
    }
    db.set("friends:ada").insert_many(["bob", "cy"])?;

    // Phones send the day's running total. Cy's was offline, and sends yesterday's as well.
    for (id, total) in [("ada", 4200), ("bob", 9100), ("dee", 31000), ("ada", 9100), ("cy", 800)] {
        steps.submit(id, total)?;
    }
    steps.submit_at("cy", 15000, db.clock().now() - DAY)?;

    let today = steps.current(Period::Day)?;
    for (fan, walker) in [("ada", "bob"), ("cy", "bob"), ("ada", "bob"), ("bob", "ada")] {
        // A fan counts once a day: the note and the count are one commit.
        db.write(|tx| {
            let fans = format!("fans:{}:{walker}", today.label());
            if tx.set(&fans).insert(fan)? {
                tx.key(&fans).expire_in(2 * DAY)?;
                today.within(tx).increment_period_field(walker, "likes", 1)?;
            }
            Ok(())
        })?;
    }

    for period in [today, steps.ago(Period::Day, 1)?, steps.current(Period::Week)?] {
        println!("Ada and her friends, {}", period.label());
        period.friends("ada", "friends:ada")?.iter().for_each(print);
    }
    Ok(())
}

fn print(row: &Row) {
    let avatar = row.player_fields.get("avatar").map(ToString::to_string).unwrap_or_default();
    let likes = row.period_fields.integer("likes").unwrap_or(0);
    println!("{:>3}. {avatar} {:<4}{:>6} steps  ♥ {likes}", row.place, row.player, row.score);
}
