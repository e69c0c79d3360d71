//! Reading and spelling numbers.

use zsetdb::command::{FloatText, parse_float};

use crate::fixture::{Lines, new_db};

#[test]
fn an_integer_has_one_spelling_and_fits_64_bits() {
    for integer in [0, 7, -7, 10, i64::MAX, i64::MIN] {
        assert_eq!(new_db().integer(&format!("INCRBY k {integer}")), integer);
    }
    let too_large = "9223372036854775808 -9223372036854775809 9999999999999999999 \
        18446744073709551617 -18446744073709551617";
    for text in "'' - -0 +1 01 -01 1.0 1e1 1: 1/ '1\\x00' ٣".split(' ').chain(too_large.split(' '))
    {
        let error = new_db().error(&format!("INCRBY k {text}"));
        assert_eq!(error, "ERR value is not an integer or out of range", "{text}");
    }
}

#[test]
fn a_whole_score_rounds_as_any_other() {
    let mut rng = fastrand::Rng::with_seed(0);
    for text in (0..10_000).map(|_| (rng.i64(..) >> rng.u32(..20)).to_string()) {
        assert_eq!(parse_float(text.as_bytes()), text.parse().ok(), "{text}");
    }
}

#[test]
fn every_score_reads_back_from_its_text() {
    let mut rng = fastrand::Rng::with_seed(0);
    let edges = [f64::MAX, f64::MIN, f64::MIN_POSITIVE, 5e-324, f64::INFINITY];
    let scores = (0..100_000).map(|_| f64::from_bits(rng.u64(..))).chain(edges);
    for score in scores.filter(|score| !score.is_nan()) {
        assert_eq!(parse_float(FloatText::new(score).as_bytes()), Some(score));
    }
}

#[test]
fn a_float_increment_is_computed_in_an_f64() {
    let db = new_db();
    db.run("HSET h a 0.1");
    assert_eq!(db.strings("HINCRBYFLOAT h a 0.2"), ["0.30000000000000004"]);
    assert_eq!(db.error("HINCRBYFLOAT h a 1e999"), "ERR increment would produce NaN or Infinity");
    assert_eq!(db.error("HINCRBYFLOAT h a inf"), "ERR value is NaN or Infinity");
    db.run("SET t 1");
    assert!(db.error("HINCRBYFLOAT t a 1e999").starts_with("WRONGTYPE "));
}
