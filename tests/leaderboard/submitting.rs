use zsetdb::leaderboard::{Scoring, Submission, Ties, Verdict, Wins};
use zsetdb::{Aggregate, Clock};

use crate::*;

const TWO_TO_53: i64 = 1 << 53;

#[test]
fn a_submit_counts_as_best_latest_or_sum() -> Result<()> {
    for (wins, scoring, expected) in [
        (Wins::High, Scoring::Best, 9.0),
        (Wins::Low, Scoring::Best, 2.0),
        (Wins::High, Scoring::Latest, 4.0),
        (Wins::Low, Scoring::Sum, 20.0),
    ] {
        let board = new_board().wins(wins).scoring(scoring);
        submit_all(&board, &[("ada", 5), ("ada", 9), ("ada", 2), ("ada", 4)])?;
        assert_eq!(board.score("ada")?, Some(expected), "{wins:?} {scoring:?}");
    }
    Ok(())
}

#[test]
fn a_submit_says_what_it_did() -> Result<()> {
    let board = new_board();
    let submit = |score| board.submit("ada", score).map(|it| (it.verdict, it.previous, it.score));
    assert_eq!(submit(5)?, (Verdict::Added, None, 5.0));
    assert_eq!(submit(3)?, (Verdict::Unchanged, Some(5.0), 5.0));
    assert_eq!(submit(8)?, (Verdict::Changed, Some(5.0), 8.0));
    Ok(())
}

#[test]
fn equal_scores_rank_by_who_got_there_first_whatever_the_clock_does() -> Result<()> {
    for wins in [Wins::High, Wins::Low] {
        let (db, clock) = open();
        let board = Leaderboard::new(&db, "game").wins(wins).scoring(Scoring::Latest);
        submit_all(&board, &[("late", 1), ("mia", 7), ("zoe", 7)])?;
        clock.set(clock.now() - HOUR);
        db.write(|tx| {
            ["ada", "kim"].iter().try_for_each(|it| board.within(tx).submit(it, 7).map(drop))
        })?;
        Leaderboard::new(&db, "game").wins(wins).submit("bob", 7)?;
        board.submit("late", 7)?;
        assert_eq!(standings(&board), "1 mia 7, 2 zoe 7, 3 ada 7, 4 kim 7, 5 bob 7, 6 late 7");
    }
    Ok(())
}

#[test]
fn resubmitting_an_unchanged_score_keeps_the_place_and_writes_nothing() -> Result<()> {
    for (scoring, again) in [(Scoring::Best, 7), (Scoring::Latest, 7), (Scoring::Sum, 0)] {
        let (db, _) = open();
        let board = Leaderboard::new(&db, "game").scoring(scoring);
        submit_all(&board, &[("ada", 7), ("bob", 7)])?;
        let stored = || {
            let arrivals = db.string("board:4:game:arrivals").get().unwrap();
            (db.zset("board:4:game:scores:all").get("ada").unwrap(), arrivals)
        };
        let (before, board) = (stored(), Leaderboard::new(&db, "game").scoring(scoring));
        assert_eq!(board.submit("ada", again)?.verdict, Verdict::Unchanged);
        assert_eq!(standings(&board), "1 ada 7, 2 bob 7");
        assert_eq!(stored(), before);
    }
    Ok(())
}

#[test]
fn equal_scores_can_rank_by_a_given_value() -> Result<()> {
    for wins in [Wins::High, Wins::Low] {
        for (ties, expected) in [
            (Ties::LowestValue, "1 bob 7, 2 ada 7, 3 cy 7, 4 none 7"),
            (Ties::HighestValue, "1 cy 7, 2 ada 7, 3 bob 7, 4 none 7"),
        ] {
            let board = new_board().wins(wins).ties(ties).scoring(Scoring::Latest);
            board.submit("none", 7)?;
            board.submit("ada", Submission::from(1).tie(20))?;
            board.submit("bob", Submission::from(7).tie(10))?;
            board.submit("cy", Submission::from(7).tie(30))?;
            board.submit("ada", 7)?;
            assert_eq!(standings(&board), expected);
        }
    }
    Ok(())
}

#[test]
fn a_tie_value_can_change_without_a_score() -> Result<()> {
    let board = new_board().ties(Ties::HighestValue);
    board.submit("ada", Submission::from(7).tie(1))?;
    board.submit("bob", Submission::from(7).tie(2))?;
    assert!(board.set_tie("ada", 3)?);
    assert!(!board.set_tie("absent", 4)?);
    assert_eq!(standings(&board), "1 ada 7, 2 bob 7");
    Ok(())
}

#[test]
fn a_tie_value_is_refused_where_it_would_be_ignored() {
    let board = new_board();
    assert_eq!(
        failure(board.submit("ada", Submission::from(7).tie(1))),
        ErrorKind::InvalidArgument
    );
    assert_eq!(failure(board.set_tie("ada", 1)), ErrorKind::InvalidArgument);
}

#[test]
fn an_integer_that_a_double_cannot_hold_is_refused() -> Result<()> {
    let board = new_board().scoring(Scoring::Latest);
    for inexact in [TWO_TO_53 + 1, -TWO_TO_53 - 1, i64::MAX] {
        let error = board.submit("ada", inexact).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Overflow);
        assert!(error.to_string().contains(&inexact.to_string()), "{error}");
    }
    assert_eq!(failure(board.submit("ada", u64::MAX)), ErrorKind::Overflow);
    assert!(board.is_empty()?);
    for exact in [TWO_TO_53, TWO_TO_53 + 2, i64::MIN] {
        assert_eq!(board.submit("ada", exact)?.score as i64, exact);
    }
    Ok(())
}

#[test]
fn a_sum_that_would_be_rounded_is_refused() -> Result<()> {
    let board = new_board().scoring(Scoring::Sum);
    board.submit("ada", TWO_TO_53 - 1)?;
    assert_eq!(failure(board.submit("ada", 2)), ErrorKind::Overflow);
    assert_eq!(board.submit("ada", 1)?.score, TWO_TO_53 as f64);
    assert_eq!(failure(board.submit("ada", 1)), ErrorKind::Overflow);
    board.submit("bob", f64::MAX)?;
    assert_eq!(failure(board.submit("bob", f64::MAX)), ErrorKind::Overflow);
    Ok(())
}

#[test]
fn a_merge_that_would_round_is_refused() -> Result<()> {
    let board = new_board();
    let rounds = [board.period("1"), board.period("2")];
    rounds[0].submit("ada", TWO_TO_53)?;
    rounds[1].submit("ada", 2)?;
    assert_eq!(board.merge(&rounds, Aggregate::Sum)?, 1);
    rounds[1].submit("ada", 3)?;
    assert_eq!(failure(board.merge(&rounds, Aggregate::Sum)), ErrorKind::Overflow);
    assert_eq!(board.score("ada")?, Some((TWO_TO_53 + 2) as f64));
    Ok(())
}

#[test]
fn nan_and_infinity_are_refused() {
    let (db, _) = open();
    let board = Leaderboard::new(&db, "game");
    assert_eq!(failure(board.submit("ada", f64::NAN)), ErrorKind::NotANumber);
    assert_eq!(failure(board.submit("ada", f64::INFINITY)), ErrorKind::InvalidArgument);
    assert!(all_keys(&db).is_empty());
}

#[test]
fn a_cap_keeps_the_best_and_a_newcomer_must_beat_the_last() -> Result<()> {
    let board = new_board().cap(2);
    submit_all(&board, &[("ada", 9), ("bob", 5)])?;
    board.increment_period_field("bob", "likes", 1)?;
    board.set_player_fields("bob", [("name", "Bob")])?;
    assert_eq!(board.submit("cy", 5)?.verdict, Verdict::BelowCap);
    assert_eq!(board.submit("cy", 6)?.verdict, Verdict::Added);
    assert_eq!(standings(&board), "1 ada 9, 2 cy 6");
    assert!(board.period_fields("bob")?.is_empty());
    assert!(!board.player_fields("bob")?.is_empty());
    Ok(())
}

#[test]
fn a_lowered_cap_takes_hold_at_the_next_change() -> Result<()> {
    let board = new_board();
    submit_all(&board, &[("ada", 9), ("bob", 5), ("cy", 1)])?;
    assert_eq!(board.clone().cap(1).submit("cy", 2)?.verdict, Verdict::BelowCap);
    assert_eq!(standings(&board), "1 ada 9");
    assert_eq!(board.clone().cap(0).submit("dee", 99)?.verdict, Verdict::BelowCap);
    assert!(board.is_empty()?);
    Ok(())
}

#[test]
fn a_plain_sorted_set_opens_as_a_board_and_its_members_got_there_first() -> Result<()> {
    for (wins, expected) in [
        (Wins::High, "1 mia 7, 2 kim 7, 3 zoe 7, 4 ada 7"),
        (Wins::Low, "1 kim 7, 2 mia 7, 3 zoe 7, 4 ada 7"),
    ] {
        let (db, _) = open();
        db.zset("old").insert_many([("kim", 7.0), ("mia", 7.0)])?;
        let board = Leaderboard::new(&db, "game").on_zset("old").wins(wins);
        assert!(expected.starts_with(&standings(&board)));
        submit_all(&board, &[("zoe", 7), ("ada", 7)])?;
        assert_eq!(standings(&board), expected);
        assert_eq!(db.zset("old").score("ada")?, Some(7.0));
    }
    Ok(())
}

#[test]
fn a_key_of_another_type_is_an_error_that_changes_nothing() -> Result<()> {
    let (db, _) = open();
    db.set("old").insert("ada")?;
    let board = Leaderboard::new(&db, "game").on_zset("old");
    assert_eq!(failure(board.submit("ada", 1)), ErrorKind::WrongType);
    assert_eq!(failure(board.top(1)), ErrorKind::WrongType);
    assert_eq!(all_keys(&db), ["old"]);
    Ok(())
}
