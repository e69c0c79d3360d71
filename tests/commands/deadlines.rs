//! Deadlines as time passes, which the comparison with Redis cannot control.

use std::time::Duration;

use zsetdb::testing::FakeClock;
use zsetdb::{Reply, Timestamp};

use crate::fixture::{Lines, new_db, seeded};

#[test]
fn every_way_to_give_a_deadline_gives_the_same_one() {
    for line in [
        "EXPIRE k 5",
        "PEXPIRE k 5000",
        "EXPIREAT k 105",
        "PEXPIREAT k 105000",
        "SET k v EX 5",
        "SET k v PXAT 105000",
        "SETEX k 5 v",
        "PSETEX k 5000 v",
        "GETEX k PX 5000",
        "GETEX k EXAT 105",
    ] {
        let clock = FakeClock::new(Timestamp::from_millis(100_000));
        let db = seeded(clock.clone()).in_memory().unwrap();
        db.run("SET k v");
        db.run(line);
        let mut times =
            ["TTL k", "PTTL k", "EXPIRETIME k", "PEXPIRETIME k"].map(|it| db.integer(it));
        assert_eq!(times, [5, 5000, 105, 105_000], "{line}");
        for time in &mut times {
            clock.advance(Duration::from_millis(1250));
            *time = db.integer("TTL k");
        }
        assert_eq!(times, [4, 3, 1, -2], "{line}");
    }
}

#[test]
fn an_expired_key_is_a_missing_key_to_every_command() {
    let lines = "GET k; MGET k; SET k 1 NX GET; SET k 1 XX; SET k 1 KEEPTTL; GETDEL k; INCR k; \
        GETEX k PERSIST; EXISTS k; TYPE k; DEL k; KEYS *; SCAN 0; DBSIZE; PERSIST k; EXPIRE k 9; \
        RENAME k to; RENAMENX s k; COPY k to; COPY s k; ZADD k 2 b; ZADD k XX 2 a; ZCARD k; \
        ZPOPMIN k; ZMPOP 1 k MIN; ZUNION 2 k s; ZRANGESTORE s k 0 -1; ZSCAN k 0; ZREM k a; \
        SADD k a; SPOP k; SMOVE k s a; SMOVE s k a; SDIFF s k; SUNIONSTORE k s; HSETNX k a 2; \
        HINCRBY k a 1; HGETALL k";
    for fill in ["ZADD k 1 a", "SADD k a", "HSET k a 1", "SET k 1"] {
        for line in lines.split("; ") {
            let clock = FakeClock::default();
            let expired = seeded(clock.clone()).in_memory().unwrap();
            expired.run(fill);
            expired.run("EXPIRE k 1");
            clock.advance(Duration::from_secs(1));
            let [expired, missing]: [[Result<Reply, String>; 4]; 2] =
                [expired, new_db()].map(|db| {
                    ["SADD s a", line, "TYPE k", "TTL k"]
                        .map(|line| db.try_run(line).map_err(|error| error.to_string()))
                });
            assert_eq!(expired, missing, "{line} after {fill}");
        }
    }
}
