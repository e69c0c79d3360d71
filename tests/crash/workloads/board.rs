//! A capped leaderboard, where who got there first must outlast every crash.

use zsetdb::leaderboard::{Row, Scoring};
use zsetdb::{Db, Leaderboard, Result, Timestamp};

use crate::harness::{Dice, Workload};

const PLAYERS: [&str; 7] = ["ada", "bob", "cy", "di", "eve", "flo", "gus"];
const CAP: usize = 4;

/// The best first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Board(Vec<Line>);

#[derive(Clone, Debug, Default, PartialEq)]
struct Line {
    player: String,
    score: i64,
    likes: i64,
}

fn board(db: &Db) -> Leaderboard {
    Leaderboard::new(db, "arena").scoring(Scoring::Sum).cap(CAP)
}

impl Board {
    fn find(&self, player: &str) -> Option<usize> {
        self.0.iter().position(|line| line.player == player)
    }

    fn submit(&mut self, player: &str, points: i64) {
        let newcomer = Line { player: player.into(), ..Line::default() };
        let mut line = self.find(player).map_or(newcomer, |place| self.0.remove(place));
        line.score += points;
        self.0.insert(self.0.partition_point(|ahead| ahead.score >= line.score), line);
        self.0.truncate(CAP);
    }
}

impl Workload for Board {
    type View = Self;

    fn step(&mut self, db: &Db, dice: &mut Dice, _: Timestamp) -> Result<()> {
        let (board, player, other) = (board(db), dice.pick(&PLAYERS), dice.pick(&PLAYERS));
        let points = dice.pick(&[1, 1, 2, -1]);
        match (dice.below(10), self.find(player)) {
            (0, Some(place)) => {
                self.0.remove(place);
                board.remove(player).map(drop)
            }
            (1, Some(place)) if self.find(other).is_none() => {
                self.0[place].player = other.into();
                board.rename(player, other).map(drop)
            }
            (2 | 3, Some(place)) => {
                self.0[place].likes += 1;
                board.increment_period_field(player, "likes", 1).map(drop)
            }
            (4 | 5, _) => db.write(|tx| {
                [(player, points), (other, -points)].into_iter().try_for_each(|(player, points)| {
                    self.submit(player, points);
                    board.within(tx).submit(player, points).map(drop)
                })
            }),
            _ => {
                self.submit(player, points);
                board.submit(player, points).map(drop)
            }
        }
    }

    fn expected(&self, _: Timestamp) -> Self {
        self.clone()
    }

    fn observe(db: &Db) -> Result<Self> {
        let line = |row: Row| Line {
            player: row.player.to_string(),
            score: row.score as i64,
            likes: row.period_fields.integer("likes").unwrap_or(0),
        };
        Ok(Self(board(db).top(PLAYERS.len())?.into_iter().map(line).collect()))
    }
}
