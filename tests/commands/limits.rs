//! Calls past a limit are refused, and large counts within one cost only what the data does.
//! Were any of these taken at its word, it would exhaust the memory.

use std::iter::repeat_n;

use zsetdb::limits::{MAX_DRAWS, MAX_KEY_BYTES, MAX_MEMBER_BYTES, MAX_VALUE_BYTES};
use zsetdb::{Db, ErrorKind, Reply, Result};

use crate::fixture::{Lines, new_db};

fn one_of_each() -> Db {
    let db = new_db();
    for line in ["ZADD z 1 a", "SADD s a", "HSET h a 1", "SET t 1"] {
        db.run(line);
    }
    db
}

#[track_caller]
fn assert_too_large(outcome: Result<Reply>, quantity: &str) {
    let error = outcome.map(drop).unwrap_err();
    assert!(error.kind() == ErrorKind::TooLarge && error.to_string().contains(quantity), "{error}");
}

#[test]
fn too_many_draws_are_refused() {
    let db = one_of_each();
    for command in ["SRANDMEMBER s", "ZRANDMEMBER z", "HRANDFIELD h"] {
        for count in [MAX_DRAWS as i64 + 1, 9_000_000_000_000, i64::MAX] {
            assert_too_large(db.try_run(&format!("{command} -{count}")), "draw count");
        }
    }
}

#[test]
fn one_large_element_cannot_be_asked_for_over_and_over() {
    let (db, large) = (new_db(), vec![b'x'; 1 << 20]);
    db.set("s").insert(&large).unwrap();
    db.hash("h").insert("a", &large).unwrap();
    db.string("t").set(&large).unwrap();
    assert_too_large(db.try_run("SRANDMEMBER s -1000000"), "size of draws");
    assert_too_large(db.try_run("HRANDFIELD h -1000000 WITHVALUES"), "size of draws");
    let many = |name| repeat_n(name, 1_000_000);
    assert_too_large(db.execute(["MGET"].into_iter().chain(many("t"))), "size of values");
    assert_too_large(db.execute(["HMGET", "h"].into_iter().chain(many("a"))), "size of values");
}

#[test]
fn a_huge_count_gives_what_there_is() {
    for line in [
        "SRANDMEMBER s #",
        "ZRANDMEMBER z #",
        "HRANDFIELD h #",
        "SPOP s #",
        "ZPOPMAX z #",
        "ZMPOP 1 z MIN COUNT #",
        "ZRANGE z 0 #",
        "ZRANGE z -inf +inf BYSCORE LIMIT 0 #",
        "ZSCAN z 0 COUNT #",
        "SSCAN s 0 COUNT #",
        "HSCAN h 0 COUNT #",
        "SCAN 0 COUNT #",
    ] {
        let with = |count: i64| one_of_each().run(&line.replace('#', &count.to_string()));
        assert_eq!(with(i64::MAX), with(10), "{line}");
    }
}

#[test]
fn a_count_of_keys_past_the_arguments_is_an_error() {
    let db = one_of_each();
    for command in ["ZUNION", "ZINTERSTORE to", "ZINTERCARD", "ZMPOP", "BZMPOP 0"] {
        assert_eq!(db.error(&format!("{command} {} z MIN", i64::MAX)), "ERR syntax error");
    }
}

#[test]
fn a_key_member_or_value_past_its_limit_is_refused_and_changes_nothing() {
    // Pages of zeros that are never written take no memory.
    let zeros = vec![0; MAX_VALUE_BYTES + 1];
    let key_lines = ["SET # 1", "MSET new 1 # 1", "SADD # a", "RENAME z #", "COPY h #"];
    let store_lines = ["SMOVE s # a", "ZUNIONSTORE # 1 z", "SINTERSTORE # s", "INCR #"];
    let member_lines = ["ZADD z 2 b 3 #", "ZINCRBY new 1 #", "SADD s b #", "HSET h b 1 # 1"];
    let value_lines = ["SET t #", "MSET new 1 t #", "HSET h b 1 a #", "HSETNX new a #"];
    let cases: [(&[&str], _, _); 4] = [
        (&key_lines, MAX_KEY_BYTES, "key length"),
        (&store_lines, MAX_KEY_BYTES, "key length"),
        (&member_lines, MAX_MEMBER_BYTES, "length"),
        (&value_lines, MAX_VALUE_BYTES, "value length"),
    ];
    let contents = |db: &Db| {
        ["DBSIZE", "ZRANGE z 0 -1", "SMEMBERS s", "HGETALL h", "GET t"].map(|line| db.run(line))
    };
    for (lines, limit, quantity) in cases {
        for line in lines {
            let db = one_of_each();
            let words = line.split(' ');
            let args = words.map(|it| if it == "#" { &zeros[..=limit] } else { it.as_bytes() });
            assert_too_large(db.execute(args), quantity);
            assert_eq!(contents(&db), contents(&one_of_each()), "{line}");
        }
    }
    assert_eq!(new_db().execute([b"SET", &zeros[..MAX_KEY_BYTES], b"1"]).unwrap(), Reply::OK);
}

#[test]
fn naming_a_set_many_times_gives_the_right_answer() {
    let db = new_db();
    db.set("numbers").insert_many((0..500).map(|n| n.to_string())).unwrap();
    db.zset("most").insert_many((0..5000).map(|n| (n.to_string(), 1.0))).unwrap();
    let many = || repeat_n("numbers", 2000);
    assert_eq!(db.sets(many()).union().count().unwrap(), 500);
    assert_eq!(db.zsets(many()).union().list().unwrap()[0].score, 2000.0);
    assert_eq!(db.zsets(["most"].into_iter().chain(many())).difference().count().unwrap(), 4500);
}
