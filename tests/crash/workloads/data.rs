//! Every data type, deadlines, and transactions that commit, fail in part, roll back or panic.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use zsetdb::{Db, End, Error, ErrorKind, Expiry, KeyType, Result, Scores, Select, Timestamp};
use zsetdb::{Tx, View};

use crate::harness::{Dice, Workload};

/// Each key is mostly used for the type beside it.
const KEYS: [(&str, KeyType); 7] = [
    ("board", KeyType::ZSet),
    ("due", KeyType::ZSet),
    ("online", KeyType::Set),
    ("a key that is too long to be kept inline", KeyType::Set),
    ("profile", KeyType::Hash),
    ("visits", KeyType::String),
    ("", KeyType::String),
];
const SCORES: [f64; 7] = [0.0, 1.0, 1.0, -2.5, 1e300, f64::INFINITY, f64::NEG_INFINITY];

/// Some calls add `BULK` elements or keys at once, so that collections outgrow their packed forms
/// and a snapshot takes several steps.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Data<const BULK: usize>(BTreeMap<String, Stored>);

type Stored = (Value, Option<Timestamp>);

#[derive(Clone, Debug, PartialEq)]
enum Value {
    ZSet(BTreeMap<String, Scores>),
    Set(BTreeSet<String>),
    Hash(BTreeMap<String, String>),
    String(String),
}

impl Value {
    fn empty(key_type: KeyType) -> Self {
        match key_type {
            KeyType::ZSet => Self::ZSet(BTreeMap::new()),
            KeyType::Set => Self::Set(BTreeSet::new()),
            KeyType::Hash => Self::Hash(BTreeMap::new()),
            _ => Self::String(String::new()),
        }
    }

    fn is_drained(&self) -> bool {
        match self {
            Self::ZSet(members) => members.is_empty(),
            Self::Set(members) => members.is_empty(),
            Self::Hash(fields) => fields.is_empty(),
            Self::String(_) => false,
        }
    }

    fn read(view: View<'_>, key: &[u8]) -> Result<Self> {
        Ok(match view.key(key).key_type()?.expect("a listed key exists") {
            KeyType::ZSet => {
                let entries = view.zset(key).iter(Select::all())?;
                let listed: Vec<_> = entries.map(|it| (it.scores(), text(it.member))).collect();
                assert!(listed.is_sorted_by(|a, b| a < b), "out of order: {listed:?}");
                Self::ZSet(listed.into_iter().map(|(scores, member)| (member, scores)).collect())
            }
            KeyType::Set => Self::Set(view.set(key).list()?.iter().map(text).collect()),
            KeyType::Hash => Self::Hash(
                view.hash(key).iter()?.map(|(name, value)| (text(name), text(value))).collect(),
            ),
            _ => Self::String(text(view.string(key).get()?.expect("a listed key exists"))),
        })
    }
}

impl<const BULK: usize> Workload for Data<BULK> {
    type View = Self;

    fn step(&mut self, db: &Db, dice: &mut Dice, now: Timestamp) -> Result<()> {
        *self = self.expected(now);
        let transaction = AssertUnwindSafe(|| db.write(|tx| self.transact(tx, dice)));
        catch_unwind(transaction).unwrap_or_else(|panic| match panic.downcast::<Error>() {
            Ok(planned) => Err(*planned),
            Err(other) => resume_unwind(other),
        })
    }

    fn expected(&self, now: Timestamp) -> Self {
        let live = self.0.iter().filter(|(_, (_, deadline))| deadline.is_none_or(|at| at > now));
        Self(live.map(|(key, stored)| (key.clone(), stored.clone())).collect())
    }

    fn observe(db: &Db) -> Result<Self> {
        db.read(|view| {
            let read = |key: zsetdb::Bytes| {
                Ok((text(&key), (Value::read(view, key.as_ref())?, view.key(&key).deadline()?)))
            };
            view.keys().matching("*")?.into_iter().map(read).collect::<Result<_>>().map(Self)
        })
    }
}

impl<const BULK: usize> Data<BULK> {
    fn transact(&mut self, tx: &Tx<'_>, dice: &mut Dice) -> Result<()> {
        for _ in 0..dice.pick(&[1, 1, 1, 2, 3, 6]) {
            if dice.one_in(12) {
                let before = self.clone();
                tx.write(|tx| self.transact(tx, dice)).unwrap_or_else(|_| *self = before);
            } else if dice.one_in(4) {
                self.change_key(tx, dice);
            } else {
                self.change_value(tx, dice);
            }
        }
        let change_of_mind = Error::new(ErrorKind::InvalidArgument, "rolled back on purpose");
        match dice.below(24) {
            22 => Err(change_of_mind),
            23 => resume_unwind(Box::new(change_of_mind)),
            _ => Ok(()),
        }
    }

    fn change_value(&mut self, tx: &Tx<'_>, dice: &mut Dice) {
        let (key, usual_type) = dice.pick(&KEYS);
        let key_type = if dice.one_in(8) { dice.pick(&KEYS).1 } else { usual_type };
        let (mut value, deadline) = self.0.remove(key).unwrap_or((Value::empty(key_type), None));
        let count = if dice.one_in(6) { BULK.max(3) } else { 1 };
        let names: Vec<_> = (0..count).map(|_| name(dice, 3 * BULK + 6)).collect();
        let outcome = match (&mut value, key_type) {
            (Value::ZSet(model), KeyType::ZSet) => change_zset(model, tx, key, names, dice),
            (Value::Set(model), KeyType::Set) => change_set(model, tx, key, names, dice),
            (Value::Hash(model), KeyType::Hash) => change_hash(model, tx, key, names, dice),
            (Value::String(model), KeyType::String) => {
                model.clone_from(&names[0]);
                tx.string(key).set_with(model, Expiry::Keep)
            }
            (Value::Set(_), _) => refused(tx.zset(key).insert("ada", 1.0), ErrorKind::WrongType),
            _ => refused(tx.set(key).insert("ada"), ErrorKind::WrongType),
        };
        outcome.expect("a sound call failed");
        if !value.is_drained() {
            self.0.insert(key.into(), (value, deadline));
        }
    }

    fn change_key(&mut self, tx: &Tx<'_>, dice: &mut Dice) {
        let (key, other) = (dice.pick(&KEYS).0, dice.pick(&KEYS).0);
        let deadline = tx.now() + Duration::from_millis(dice.pick(&[1, 25, 400, 60_000]));
        let outcome = match (dice.below(20), self.0.get(key).cloned()) {
            (0, _) => tx.keys().clear().map(|()| self.0.clear()),
            (1..4, _) => (0..BULK.max(2)).try_for_each(|number| {
                let (key, value) = (format!("session {number}"), name(dice, 6));
                self.0.insert(key.clone(), (Value::String(value.clone()), Some(deadline)));
                tx.string(key).set_with(value, Expiry::At(deadline))
            }),
            (_, None) => refused(tx.key(key).rename(other), ErrorKind::NoSuchKey),
            (4..6, _) => tx.key(key).delete().map(|_| _ = self.0.remove(key)),
            (6..8, Some(stored)) => {
                self.0.remove(key);
                tx.key(key).rename(other).map(|()| self.put(other, stored))
            }
            (8..10, Some(stored)) if key != other => {
                tx.key(key).copy(other).map(|_| self.put(other, stored))
            }
            (10..13, Some((value @ Value::ZSet(_), _))) => {
                tx.zset(key).store(Select::all(), other).map(|_| self.put(other, (value, None)))
            }
            (10..13, Some((value @ Value::Set(_), _))) => {
                tx.sets([key, "none"]).union().store(other).map(|_| self.put(other, (value, None)))
            }
            (13..15, Some((value, _))) => {
                tx.key(key).persist().map(|_| self.put(key, (value, None)))
            }
            (_, Some((value, _))) => {
                tx.key(key).expire_at(deadline).map(|_| self.put(key, (value, Some(deadline))))
            }
        };
        outcome.expect("a sound call failed");
    }

    fn put(&mut self, key: &str, stored: Stored) {
        self.0.insert(key.into(), stored);
    }
}

fn change_zset(
    model: &mut BTreeMap<String, Scores>,
    tx: &Tx<'_>,
    key: &str,
    members: Vec<String>,
    dice: &mut Dice,
) -> Result<()> {
    let (zset, member, score) = (tx.zset(key), members[0].clone(), dice.pick(&SCORES));
    let mut ranked: Vec<_> = model.iter().map(|(member, at)| (*at, member.clone())).collect();
    ranked.sort_by(|a, b| a.partial_cmp(b).expect("no score is NaN"));
    let start = dice.below(ranked.len() + 1);
    let removed = match dice.below(10) {
        0 => return zset.remove_many(&members).map(|_| model.retain(|m, _| !members.contains(m))),
        1 => {
            let ranks = start..start + dice.below(ranked.len() - start + 1);
            zset.remove_range(Select::ranks(ranks.clone())).map(|_| ranks)?
        }
        2 => zset.pop(End::Min).map(|_| 0..ranked.len().min(1))?,
        3 => {
            let entries = members.iter().map(|member| (member, score)).chain([(&member, f64::NAN)]);
            return refused(zset.insert_many(entries), ErrorKind::NotANumber);
        }
        4 | 5 => {
            model.entry(member.clone()).or_default().score += 0.5;
            return zset.increment(member, 0.5).map(drop);
        }
        6 => {
            let subscore = dice.pick(&[0, 7, u64::MAX]);
            model.insert(member.clone(), Scores { score, subscore });
            return zset.insert_with_subscore(member, score, subscore).map(drop);
        }
        _ => {
            members
                .iter()
                .for_each(|member| model.entry(member.clone()).or_default().score = score);
            return zset.insert_many(members.iter().map(|member| (member, score))).map(drop);
        }
    };
    ranked[removed].iter().for_each(|(_, member)| _ = model.remove(member));
    Ok(())
}

fn change_set(
    model: &mut BTreeSet<String>,
    tx: &Tx<'_>,
    key: &str,
    members: Vec<String>,
    dice: &mut Dice,
) -> Result<()> {
    let set = tx.set(key);
    match dice.below(5) {
        0 => set.remove_many(&members).map(|_| model.retain(|member| !members.contains(member))),
        1 => set.pop_many(members.len()).map(|popped| {
            assert_eq!(popped.len(), members.len().min(model.len()));
            popped.iter().for_each(|member| assert!(model.remove(&text(member))));
        }),
        _ => set.insert_many(&members).map(|_| model.extend(members)),
    }
}

fn change_hash(
    model: &mut BTreeMap<String, String>,
    tx: &Tx<'_>,
    key: &str,
    names: Vec<String>,
    dice: &mut Dice,
) -> Result<()> {
    let hash = tx.hash(key);
    if dice.one_in(3) {
        return hash.remove_many(&names).map(|_| model.retain(|name, _| !names.contains(name)));
    }
    let fields: Vec<_> = names.into_iter().map(|field| (field, name(dice, 100))).collect();
    hash.insert_many(fields.iter().cloned()).map(|_| model.extend(fields))
}

/// Mostly one of `count` integers; now and then empty, or longer than a small segment.
fn name(dice: &mut Dice, count: usize) -> String {
    match dice.below(count + 20) {
        0 => String::new(),
        1 => "long ".repeat(60),
        2 | 3 => "ada".into(),
        _ => dice.below(count).to_string(),
    }
}

fn text(bytes: impl AsRef<[u8]>) -> String {
    String::from_utf8(bytes.as_ref().to_vec()).expect("only text was stored")
}

fn refused<T>(outcome: Result<T>, kind: ErrorKind) -> Result<()> {
    assert_eq!(outcome.err().map(|error| error.kind()), Some(kind));
    Ok(())
}
