use zsetdb::leaderboard::MAX_FIELD_NAMES;

use crate::*;

#[test]
fn every_kind_of_read_returns_fields_with_its_rows() -> Result<()> {
    let board = new_board();
    board.set_player_fields("ada", [("name", "Ada"), ("avatar", "a.png")])?;
    submit_all(&board, &[("ada", 9), ("bob", 5)])?;
    board.increment_period_field("bob", "likes", 2)?;
    for rows in
        [board.top(2)?, board.page(1, 2)?, board.around("bob", 1)?, board.among(["bob", "ada"])?]
    {
        let own: Vec<_> = rows[0].player_fields.iter().map(|(k, v)| format!("{k}={v}")).collect();
        assert_eq!(own, ["avatar=a.png", "name=Ada"]);
        assert_eq!(rows[1].period_fields.integer("likes"), Some(2));
        assert!(rows[0].period_fields.is_empty() && rows[1].player_fields.is_empty());
    }
    Ok(())
}

#[test]
fn player_fields_outlive_a_period_and_period_fields_go_with_it() -> Result<()> {
    let (db, _) = open();
    let board = Leaderboard::new(&db, "game");
    let (spring, summer) = (board.period("spring"), board.period("summer"));
    spring.submit("ada", 9)?;
    spring.set_player_fields("ada", [("name", "Ada")])?;
    spring.set_period_fields("ada", [("motto", "go")])?;
    assert!(summer.period_fields("ada")?.is_empty());
    spring.clear()?;
    assert!(spring.is_empty()? && spring.period_fields("ada")?.is_empty());
    assert_eq!(summer.player_fields("ada")?.get("name").unwrap(), "Ada");
    assert!(all_keys(&db).iter().all(|key| !key.contains("period") && !key.contains("spring")));
    Ok(())
}

#[test]
fn removing_the_last_field_leaves_no_key() -> Result<()> {
    let (db, _) = open();
    let board = Leaderboard::new(&db, "game");
    board.set_player_fields("ada", [("name", "Ada")])?;
    board.set_period_fields("ada", [("motto", "go")])?;
    assert!(!board.remove_player_field("ada", "motto")?);
    assert!(
        board.remove_player_field("ada", "name")? && board.remove_period_field("ada", "motto")?
    );
    assert!(all_keys(&db).is_empty());
    Ok(())
}

#[test]
fn incrementing_text_is_refused() -> Result<()> {
    let board = new_board();
    board.set_period_fields("ada", [("motto", "go")])?;
    assert_eq!(failure(board.increment_period_field("ada", "motto", 1)), ErrorKind::NotNumeric);
    assert_eq!(board.period_fields("ada")?.get("motto").unwrap(), "go");
    Ok(())
}

#[test]
fn too_many_field_names_are_refused_as_a_whole() -> Result<()> {
    let board = new_board();
    let fields = |count| (0..count).map(|n: usize| (n.to_string(), "x"));
    let refused = board.set_player_fields("ada", fields(MAX_FIELD_NAMES + 1));
    assert_eq!(failure(refused), ErrorKind::TooLarge);
    assert!(board.player_fields("ada")?.is_empty());
    board.set_period_fields("ada", fields(MAX_FIELD_NAMES))?;
    assert_eq!(failure(board.increment_period_field("bob", "likes", 1)), ErrorKind::TooLarge);
    Ok(())
}

#[test]
fn renaming_keeps_place_and_fields_in_every_period() -> Result<()> {
    let board = new_board();
    let periods = [board.clone(), board.period("spring")];
    board.set_player_fields("mia", [("name", "Mia")])?;
    for period in &periods {
        submit_all(period, &[("kim", 7), ("mia", 7), ("lee", 7)])?;
        period.increment_period_field("mia", "likes", 3)?;
    }
    assert!(periods[1].rename("mia", "zoe")?);
    for period in &periods {
        assert_eq!(standings(period), "1 kim 7, 2 zoe 7, 3 lee 7");
        let row = period.row("zoe")?.unwrap();
        assert_eq!(row.player_fields.get("name").unwrap(), "Mia");
        assert_eq!(row.period_fields.integer("likes"), Some(3));
    }
    assert!(!board.forget("mia")?);
    Ok(())
}

#[test]
fn renaming_keeps_the_place_in_a_plain_sorted_set() -> Result<()> {
    let (db, _) = open();
    db.zset("old").insert_many([("a", 7.0), ("b", 7.0), ("c", 7.0)])?;
    let board = Leaderboard::new(&db, "game").on_zset("old");
    board.period("spring").rename("b", "z")?;
    assert_eq!(standings(&board), "1 c 7, 2 z 7, 3 a 7");
    Ok(())
}

#[test]
fn renaming_never_overwrites_another_player() -> Result<()> {
    let board = new_board();
    board.submit("ada", 9)?;
    board.period("spring").submit("scored", 1)?;
    board.period("summer").increment_period_field("liked", "likes", 1)?;
    board.set_player_fields("named", [("name", "N")])?;
    for taken in ["scored", "liked", "named"] {
        assert_eq!(failure(board.rename("ada", taken)), ErrorKind::InvalidArgument);
    }
    assert!(board.rename("ada", "ada")? && !board.rename("absent", "ada")?);
    assert_eq!(standings(&board), "1 ada 9");
    Ok(())
}

#[test]
fn remove_is_for_one_period_and_forget_for_everything() -> Result<()> {
    let board = new_board();
    let spring = board.period("spring");
    board.set_player_fields("ada", [("name", "Ada")])?;
    for period in [&board, &spring] {
        period.submit("ada", 9)?;
        period.increment_period_field("ada", "likes", 1)?;
    }
    assert!(board.remove("ada")? && !board.remove("ada")?);
    assert!(board.is_empty()? && board.period_fields("ada")?.is_empty());
    assert!(!spring.row("ada")?.unwrap().player_fields.is_empty());
    assert!(board.forget("ada")?);
    assert!(spring.is_empty()? && spring.period_fields("ada")?.is_empty());
    assert!(board.player_fields("ada")?.is_empty());
    Ok(())
}
