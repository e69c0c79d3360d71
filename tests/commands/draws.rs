//! Random draws are uniform, by chi-squared tests on a seeded database.

use std::collections::BTreeMap;

use zsetdb::Db;

use crate::fixture::{Holder, Lines, new_db};

const DRAWS_PER_OUTCOME: usize = 20;

#[test]
fn every_member_is_as_likely_in_each_encoding_and_after_deletions() {
    for holder in Holder::COLLECTIONS {
        // Packed, and past every limit of a packed form.
        for size in [100, 1500] {
            let db = new_db();
            let mut ids: Vec<_> = (0..size).collect();
            ids.iter().for_each(|&id| holder.put(&db, id, (id / 300) as u8));
            check_every_kind_of_draw(&db, holder, &ids);

            // This leaves some blocks nearly empty and others full.
            for id in ids.extract_if(.., |id| *id < size * 2 / 3 && *id % 11 != 0) {
                holder.remove(&db, id);
            }
            check_every_kind_of_draw(&db, holder, &ids);
        }
    }
}

#[test]
fn every_order_of_distinct_members_is_as_likely() {
    // A draw of most members shuffles a copy, and a draw of a few does without one.
    for (size, count, orders) in [(4, 4, 4 * 3 * 2), (30, 2, 30 * 29)] {
        let db = new_db();
        (0..size).for_each(|id| Holder::Set.put(&db, id, 0));
        let draw = |_| db.strings(&format!("SRANDMEMBER k {count}"));
        let counts = tally((0..orders * DRAWS_PER_OUTCOME).map(draw));
        assert_eq!(counts.len(), orders);
        assert!(looks_uniform(counts.values(), 1), "{count} of {size}: {counts:?}");
    }
}

#[test]
fn the_statistic_notices_a_bias_and_a_rota() {
    let mut rng = fastrand::Rng::with_seed(0);
    let fair = tally((0..30_000).map(|_| rng.usize(..1500)));
    let a_third_doubled = tally((0..30_000).map(|_| rng.usize(..2000) % 1500));
    let in_turn = tally((0..30_000).map(|turn| turn % 1500));
    let verdicts = [fair, a_third_doubled, in_turn].map(|it| looks_uniform(it.values(), 1));
    assert_eq!(verdicts, [true, false, false]);
}

fn check_every_kind_of_draw(db: &Db, holder: Holder, ids: &[usize]) {
    let commands: &[&str] = match holder {
        Holder::ZSet => &["ZRANDMEMBER"],
        Holder::Hash => &["HRANDFIELD"],
        _ => &["SRANDMEMBER", "SPOP"],
    };
    let half = ids.len() as isize / 2;
    for &command in commands {
        for count in [None, Some(3), Some(half), Some(-3), Some(-half)] {
            if command == "SPOP" && count.is_some_and(isize::is_negative) {
                continue;
            }
            let line = format!("{command} k {}", count.map_or(String::new(), |it| it.to_string()));
            let draw = || {
                let names = db.strings(&line);
                if command == "SPOP" {
                    assert_eq!(db.set("k").insert_many(&names).unwrap(), names.len());
                }
                names
            };
            let count = count.unwrap_or(1);
            let calls = ids.len() * DRAWS_PER_OUTCOME / count.unsigned_abs();
            let counts = tally((0..calls).flat_map(|_| draw()).map(|name| Holder::id_of(&name)));
            let context = format!("`{line}` on a {holder:?} of {}", ids.len());
            assert!(counts.keys().eq(ids), "{context} drew other members");
            assert!(looks_uniform(counts.values(), count.max(1) as usize), "{context}: {counts:?}");
        }
    }
}

fn tally<T: Ord>(outcomes: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    outcomes.for_each(|outcome| *counts.entry(outcome).or_default() += 1);
    counts
}

/// Whether chi-squared is within five standard deviations of its mean, for outcomes that were
/// drawn `distinct` at a time.
fn looks_uniform<'a>(counts: impl Iterator<Item = &'a usize>, distinct: usize) -> bool {
    let counts: Vec<_> = counts.map(|&count| count as f64).collect();
    let (outcomes, freedom) = (counts.len() as f64, counts.len() as f64 - 1.0);
    let expected = counts.iter().sum::<f64>() / outcomes;
    let variance = expected * (outcomes - distinct as f64) / freedom;
    let chi_squared: f64 = counts.iter().map(|count| (count - expected).powi(2) / variance).sum();
    // Wilson and Hilferty: the cube root is close to normal, also with few outcomes.
    let spread = 2.0 / (9.0 * freedom);
    ((chi_squared / freedom).cbrt() - (1.0 - spread)).abs() < 5.0 * spread.sqrt()
}
