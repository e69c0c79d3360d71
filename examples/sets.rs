//! Three jobs for plain sets: mutual friends, tags and a lottery.
//!
//! `cargo run --example sets`

use zsetdb::{Bytes, Db, Result};

fn main() -> Result<()> {
    let db = Db::in_memory()?;
    mutual_friends(&db)?;
    tags(&db)?;
    lottery(&db)
}

fn mutual_friends(db: &Db) -> Result<()> {
    for (one, other) in [("ada", "bob"), ("ada", "cy"), ("bob", "cy"), ("bob", "dee")] {
        // One commit, so a friendship is never one-sided.
        db.write(|tx| {
            tx.set(format!("friends:{one}")).insert(other)?;
            tx.set(format!("friends:{other}")).insert(one)
        })?;
    }
    let mutual = db.sets(["friends:ada", "friends:bob"]).intersection().list()?;
    print("Friends of both Ada and Bob", mutual);

    let mut strangers = db.sets(["friends:bob", "friends:ada"]).difference().list()?;
    strangers.retain(|id| id != "ada");
    print("Ada may know, through Bob", strangers);
    Ok(())
}

fn tags(db: &Db) -> Result<()> {
    db.set("tag:vegan").insert_many(["dal", "gazpacho", "chili"])?;
    db.set("tag:quick").insert_many(["gazpacho", "omelette"])?;
    db.set("tag:spicy").insert_many(["chili"])?;

    print("Vegan and quick", db.sets(["tag:vegan", "tag:quick"]).intersection().list()?);
    print("Quick or spicy", db.sets(["tag:quick", "tag:spicy"]).union().list()?);
    print("Vegan, not spicy", db.sets(["tag:vegan", "tag:spicy"]).difference().list()?);
    Ok(())
}

fn lottery(db: &Db) -> Result<()> {
    // Entering twice gives no second chance.
    db.set("entrants").insert_many(["ada", "bob", "cy", "dee", "eve", "ada"])?;

    for (prize, count) in [("First prize", 1), ("Second prize", 2)] {
        // Winners leave the draw and are recorded in one commit, so nobody wins twice.
        let winners = db.write(|tx| {
            let winners = tx.set("entrants").pop_many(count)?;
            tx.hash("prizes").insert_many(winners.iter().map(|winner| (winner, prize)))?;
            Ok(winners)
        })?;
        print(prize, winners);
    }
    Ok(())
}

fn print(title: &str, mut members: Vec<Bytes>) {
    members.sort();
    let names: Vec<_> = members.iter().map(ToString::to_string).collect();
    println!("{title}: {}", names.join(", "));
}
