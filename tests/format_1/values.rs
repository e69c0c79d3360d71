//! Keys of every type and encoding. Each is named after its `place`, the snapshot or the log.

use zsetdb::{Bytes, Db, Result, Select, Timestamp};

/// 2100-01-01.
const DEADLINE: Timestamp = Timestamp::from_millis(4_102_444_800_000);

#[derive(Debug, PartialEq)]
enum Value {
    /// Members, scores and subscores, in order.
    ZSet(Vec<(Bytes, f64, u64)>),
    Set(Vec<Bytes>),
    Hash(Vec<(Bytes, Bytes)>),
    String(Bytes),
}

fn text(text: impl ToString) -> Bytes {
    text.to_string().as_str().into()
}

fn table() -> Vec<(&'static str, Value)> {
    let (long, binary) = (text("long ".repeat(900)), Bytes::from(&[0, 0xff, b'\r', b'\n']));
    let scores = [f64::NEG_INFINITY, -1.5, 0.0, 5e-324, 0.1, f64::MAX, f64::INFINITY];
    let subscores = [0, 250, 251, 1 << 16, 1 << 32, u64::MAX];
    vec![
        ("scores", Value::ZSet(scores.map(|score| (text(format!("{score:e}")), score, 0)).into())),
        ("subscores", Value::ZSet(subscores.map(|sub| (text(!sub), 1.0, sub)).into())),
        ("odd members", Value::ZSet(vec![(text(""), 0.0, 0), (binary.clone(), 0.0, 0)])),
        ("long member", Value::ZSet(vec![(long.clone(), 1.0, 2)])),
        ("large zset", Value::ZSet((0..140).map(|n| (text(n), (n / 2) as f64, n % 2)).collect())),
        ("short integers", Value::Set([-1, 0, 7].map(text).into())),
        ("wide integers", Value::Set([i64::MIN, 1 << 20, i64::MAX].map(text).into())),
        ("small set", Value::Set(vec![text(""), binary.clone(), text("007"), text("ada")])),
        ("large set", Value::Set((0..520).map(text).collect())),
        ("small hash", Value::Hash(vec![(text(""), binary.clone()), (text("ada"), text(""))])),
        ("large hash", Value::Hash((0..520).map(|n| (text(n), text(n % 10))).collect())),
        ("long field", Value::Hash(vec![(text("name ".repeat(60)), text("value ".repeat(60)))])),
        ("counter", Value::String(text(-42))),
        ("empty string", Value::String(text(""))),
        ("long string", Value::String(text("text ".repeat(60)))),
    ]
}

/// Every other key of the table has one.
fn deadline(row: usize) -> Option<Timestamp> {
    row.is_multiple_of(2).then_some(DEADLINE)
}

/// Gets to each value by a detour, so that the log also has the effects that take things away.
pub fn write(db: &Db, place: &str) -> Result<()> {
    for (row, (name, value)) in table().into_iter().enumerate() {
        db.write(|tx| match &value {
            Value::ZSet(entries) => {
                let zset = tx.zset("draft");
                zset.insert_many([("x", 1.0), ("y", 2.0), ("z", 3.0)])?;
                zset.remove_range(Select::ranks(1..3))?;
                for (member, score, subscore) in entries {
                    zset.insert_with_subscore(member, *score, *subscore)?;
                }
                zset.remove("x").map(drop)
            }
            Value::Set(members) => {
                tx.set("draft").insert("-7")?;
                tx.set("draft").insert_many(members)?;
                tx.set("draft").remove("-7").map(drop)
            }
            Value::Hash(fields) => {
                tx.hash("draft").insert("x", "y")?;
                tx.hash("draft").insert_many(fields.iter().cloned())?;
                tx.hash("draft").remove("x").map(drop)
            }
            Value::String(value) => tx.string("draft").set(value),
        })?;
        db.key("draft").expire_at(DEADLINE)?;
        if deadline(row).is_none() {
            db.key("draft").persist()?;
        }
        db.key("draft").copy("copy")?;
        db.key("draft").delete()?;
        db.key("copy").rename(format!("{place}:{name}"))?;
        while db.step() {}
    }
    Ok(())
}

pub fn check_and_delete(db: &Db, place: &str) -> Result<()> {
    for (row, (name, mut expected)) in table().into_iter().enumerate() {
        let key = format!("{place}:{name}");
        let found = match &mut expected {
            Value::ZSet(_) => {
                let entries = db.zset(&key).list(Select::all())?.into_iter();
                Value::ZSet(entries.map(|it| (it.member, it.score, it.subscore)).collect())
            }
            Value::Set(members) => Value::Set(sort_both(db.set(&key).list()?, members)),
            Value::Hash(fields) => Value::Hash(sort_both(db.hash(&key).list()?, fields)),
            Value::String(_) => Value::String(db.string(&key).get()?.expect(&key)),
        };
        assert_eq!((found, db.key(&key).deadline()?), (expected, deadline(row)), "{key}");
        db.key(&key).delete()?;
    }
    Ok(())
}

fn sort_both<T: Ord>(mut found: Vec<T>, expected: &mut [T]) -> Vec<T> {
    expected.sort();
    found.sort();
    found
}
