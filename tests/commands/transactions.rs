//! Commands inside a transaction.

use zsetdb::{ErrorKind, Reply};

use crate::fixture::{Lines, new_db};

#[test]
fn commands_and_typed_calls_see_each_other_and_a_failed_one_undoes_only_itself() {
    let db = new_db();
    db.write(|tx| {
        tx.run("ZADD z 1 a");
        assert_eq!(tx.zset("z").increment("a", 2.0)?, 3.0);
        assert_eq!(tx.error("ZADD z 5 b high c"), "ERR value is not a valid float");
        assert!(tx.error("SADD z a").starts_with("WRONGTYPE "));
        tx.try_run("ZADD z 4 d")
    })
    .unwrap();
    assert_eq!(db.strings("ZRANGE z 0 -1 WITHSCORES"), ["a", "3", "d", "4"]);
}

#[test]
fn nothing_blocks_in_a_transaction() {
    for line in ["BZPOPMIN z 0", "BZMPOP 0 1 z MAX"] {
        assert_eq!(new_db().write(|tx| tx.try_run(line)).unwrap(), Reply::NullArray);
    }
}

#[test]
fn a_command_on_the_database_inside_its_own_transaction_is_an_error() {
    let db = new_db();
    for line in ["GET k", "SET k 1", "BZPOPMIN z 0"] {
        assert_eq!(db.write(|_| db.try_run(line)).unwrap_err().kind(), ErrorKind::Reentrant);
    }
}
