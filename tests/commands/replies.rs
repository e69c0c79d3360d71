//! Reading and printing a `Reply`.

use zsetdb::{Db, Reply};

use crate::fixture::{Lines, new_db};

fn filled() -> Db {
    let db = new_db();
    for line in ["ZADD z 1.5 a inf b", "SADD s x", "HSET h f 7 g 8"] {
        db.run(line);
    }
    db
}

#[test]
fn every_shape_prints_on_one_line() {
    let db = filled();
    for (line, text) in [
        ("SET k v", "OK"),
        ("GET k", r#""v""#),
        ("GET absent", "nil"),
        ("ZMPOP 1 absent MIN", "nil"),
        ("ZCARD z", "2"),
        ("ZMSCORE z a b c", "[1.5, inf, nil]"),
        ("ZRANGE absent 0 -1", "[]"),
        ("ZRANGE z 0 -1 WITHSCORES", r#"[("a", 1.5), ("b", inf)]"#),
        ("SMEMBERS s", r#"["x"]"#),
        ("HGETALL h", r#"{"f": "7", "g": "8"}"#),
        ("ZMPOP 1 z MIN", r#"["z", [["a", 1.5]]]"#),
    ] {
        assert_eq!(db.run(line).to_string(), text, "{line}");
    }
}

#[test]
fn printing_escapes_what_a_terminal_would_act_on() {
    assert_eq!(Reply::Bulk(b"\x1b[2J\n\xff".into()).to_string(), r#""\u{1b}[2J\n\xff""#);
}

#[test]
fn an_accessor_answers_only_for_its_own_shape() {
    let db = filled();
    assert_eq!(db.run("ZCARD z").as_integer(), Some(2));
    assert_eq!(db.run("ZSCORE z a").as_double(), Some(1.5));
    assert_eq!(db.run("HGET h f").as_bulk().unwrap(), "7");
    assert_eq!(db.run("SMEMBERS s").as_array().unwrap(), ["x".into()]);
    assert_eq!(db.run("ZRANGE z 0 0").as_array().unwrap(), ["a".into()]);
    assert_eq!(db.run("HGETALL h").as_pairs().unwrap()[1], ("g".into(), "8".into()));
    assert_eq!(db.run("ZPOPMIN z 1").as_pairs().unwrap(), [("a".into(), 1.5.into())]);
    assert!(db.run("GET absent").is_null() && db.run("ZMPOP 1 absent MIN").is_null());

    let digit = db.run("HGET h f");
    assert_eq!((digit.as_integer(), digit.as_double()), (None, None));
    assert!(digit.as_array().is_none() && digit.as_pairs().is_none() && !digit.is_null());
    assert!(Reply::OK.as_bulk().is_none());
}
