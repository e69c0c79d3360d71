//! Glob patterns.

use crate::fixture::{Lines, new_db};

fn matches(pattern: &str, key: &str) -> bool {
    let db = new_db();
    db.string(key).set("1").unwrap();
    !db.keys().matching(pattern).unwrap().is_empty()
}

#[test]
fn each_kind_of_item_matches_what_it_should_and_no_more() {
    for (pattern, matching, other) in [
        ("h?llo", "hallo", "hllo"),
        ("h*llo", "hllo", "hllox"),
        ("*ab", "aaab", "aaba"),
        ("h[ae]llo", "hello", "hillo"),
        ("h[^e]llo", "hallo", "hello"),
        ("h[c-a]llo", "hbllo", "hdllo"),
        (r"a\*", "a*", "ab"),
        (r"[\]]", "]", r"\"),
        ("[ab", "b", "[ab"),
        ("A*", "Ada", "ada"),
    ] {
        assert!(matches(pattern, matching) && !matches(pattern, other), "{pattern}");
    }
}

/// A matcher that retries every star would not finish this, and a recursive one would overflow
/// its stack.
#[test]
fn many_stars_take_neither_exponential_time_nor_stack() {
    let text = "a".repeat(300);
    let hopeless = format!("{}b", "a*".repeat(100));
    let db = new_db();
    db.run(&format!("ZADD {text} 1 {text}"));
    assert!(db.strings(&format!("KEYS {hopeless}")).is_empty());
    assert_eq!(db.strings(&format!("ZSCAN {text} 0 MATCH {hopeless}")), ["0"]);
    assert!(matches(&hopeless, &format!("{text}b")));
    assert!(matches(&"*?".repeat(500_000), &"a".repeat(500_000)));
}
