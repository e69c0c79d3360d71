use zsetdb::leaderboard::Places;

use crate::*;

fn five() -> Result<(Db, Leaderboard)> {
    let (db, _) = open();
    let board = Leaderboard::new(&db, "game");
    submit_all(&board, &[("a", 50), ("b", 40), ("c", 40), ("d", 20), ("e", 10)])?;
    Ok((db, board))
}

#[test]
fn top_and_pages_stop_at_the_end() -> Result<()> {
    let (_, board) = five()?;
    assert_eq!(show(board.top(2)?), "1 a 50, 2 b 40");
    assert_eq!(show(board.page(2, 2)?), "3 c 40, 4 d 20");
    assert_eq!(show(board.page(3, 2)?), "5 e 10");
    for empty in [board.top(0)?, board.page(4, 2)?, board.page(usize::MAX, usize::MAX)?] {
        assert_eq!(empty, []);
    }
    assert_eq!(failure(board.page(0, 2)), ErrorKind::InvalidArgument);
    Ok(())
}

#[test]
fn around_a_player_keeps_its_size_at_both_ends() -> Result<()> {
    let (_, board) = five()?;
    assert_eq!(show(board.around("c", 1)?), "2 b 40, 3 c 40, 4 d 20");
    assert_eq!(show(board.around("a", 1)?), "1 a 50, 2 b 40, 3 c 40");
    assert_eq!(show(board.around("e", 1)?), "3 c 40, 4 d 20, 5 e 10");
    assert_eq!(board.around("e", usize::MAX)?.len(), 5);
    Ok(())
}

#[test]
fn an_absent_player_has_no_place_and_no_neighbours() -> Result<()> {
    for board in [five()?.1, new_board()] {
        assert_eq!(board.around("x", 2)?, []);
        assert_eq!(
            (board.place("x")?, board.percentile("x")?, board.row("x")?),
            (None, None, None)
        );
    }
    Ok(())
}

#[test]
fn competition_places_are_shared_also_across_pages() -> Result<()> {
    let board = five()?.1.places(Places::Competition);
    assert_eq!(standings(&board), "1 a 50, 2 b 40, 2 c 40, 4 d 20, 5 e 10");
    assert_eq!(show(board.page(2, 2)?), "2 c 40, 4 d 20");
    assert_eq!((board.place("c")?, board.row("c")?.unwrap().place), (Some(2), 2));
    Ok(())
}

#[test]
fn a_percentile_counts_those_who_are_no_better() -> Result<()> {
    let (_, board) = five()?;
    for (player, expected) in [("a", 100.0), ("b", 80.0), ("c", 80.0), ("d", 40.0), ("e", 20.0)] {
        assert_eq!(board.percentile(player)?, Some(expected));
    }
    Ok(())
}

#[test]
fn a_friends_board_has_its_own_places_and_the_same_ties() -> Result<()> {
    let (db, board) = five()?;
    assert_eq!(show(board.among(["e", "c", "absent", "b", "e"])?), "1 b 40, 2 c 40, 3 e 10");
    db.set("friends").insert_many(["e", "b", "absent"])?;
    assert_eq!(show(board.among_set("friends")?), "1 b 40, 2 e 10");
    assert_eq!(show(board.friends("b", "friends")?), "1 b 40, 2 e 10");
    assert_eq!(show(board.friends("d", "no such set")?), "1 d 20");
    let board = board.places(Places::Competition);
    assert_eq!(show(board.friends("c", "friends")?), "1 b 40, 1 c 40, 3 e 10");
    Ok(())
}

#[test]
fn friends_can_be_a_set_of_integer_ids() -> Result<()> {
    let (db, board) = five()?;
    submit_all(&board, &[("1001", 1), ("7", 2)])?;
    db.set("friends").insert_many(["7", "1001", "8"])?;
    assert_eq!(show(board.among_set("friends")?), "1 7 2, 2 1001 1");
    Ok(())
}
