//! The fields that come back with rows.
//!
//! Each field name is one hash from player to value. That takes less memory than a key for each
//! player, and lets a period's fields expire with a handful of deadlines.

use super::{Board, Leaderboard, Row};
use crate::{ByteStr, Bytes, Error, ErrorKind, JobReads, JobWrites, Result, Tx, View};

/// The most names that a board's player fields, or the fields of one period, can have.
pub const MAX_FIELD_NAMES: usize = 64;

/// One player's named values, in the order of their names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fields(Vec<(Bytes, Bytes)>);

impl Fields {
    /// The value of a field.
    pub fn get(&self, name: impl AsRef<[u8]>) -> Option<&ByteStr> {
        self.iter().find(|(known, _)| **known == name).map(|(_, value)| value)
    }

    /// The value of a field, if it is an integer such as a count of likes.
    pub fn integer(&self, name: impl AsRef<[u8]>) -> Option<i64> {
        self.get(name)?.to_str().ok()?.parse().ok()
    }

    /// Every name with its value.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&ByteStr, &ByteStr)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }

    /// Whether there is no field.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<A: JobReads> Leaderboard<A> {
    /// A player's own fields, whether or not they have a score.
    pub fn player_fields(&self, player: impl AsRef<[u8]>) -> Result<Fields> {
        self.read(|board, view| board.keys.player_fields.of(view, player.as_ref()))
    }

    /// A player's fields in this period, whether or not they have a score.
    pub fn period_fields(&self, player: impl AsRef<[u8]>) -> Result<Fields> {
        self.read(|board, view| board.period.fields.of(view, player.as_ref()))
    }
}

impl<A: JobWrites> Leaderboard<A> {
    /// Sets fields that belong to the player, such as name and avatar. They come with the player's
    /// row in every period, and stay until [`forget`](Self::forget).
    ///
    /// ```
    /// # let db = zsetdb::Db::in_memory()?;
    /// let board = zsetdb::Leaderboard::new(&db, "steps");
    /// board.set_player_fields("u1", [("name", "Ada"), ("avatar", "ada.png")])?;
    /// board.submit("u1", 7000)?;
    /// board.increment_period_field("u1", "likes", 1)?;
    ///
    /// let row = &board.top(1)?[0];
    /// assert_eq!(row.player_fields.get("name").unwrap(), "Ada");
    /// assert_eq!(row.period_fields.integer("likes"), Some(1));
    /// # Ok::<(), zsetdb::Error>(())
    /// ```
    pub fn set_player_fields(
        &self,
        player: impl AsRef<[u8]>,
        fields: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
    ) -> Result<()> {
        self.write(|board, tx| {
            let columns = &board.keys.player_fields;
            for (name, value) in fields {
                if tx.hash(columns.key(name.as_ref())).insert(&player, value)? {
                    columns.add_name(tx, name.as_ref())?;
                }
            }
            Ok(())
        })
    }

    /// Sets fields that the player has in this period alone, and that go with it.
    pub fn set_period_fields(
        &self,
        player: impl AsRef<[u8]>,
        fields: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
    ) -> Result<()> {
        self.write(|board, tx| {
            fields.into_iter().try_for_each(|(name, value)| {
                let set = |key: &[u8]| tx.hash(key).insert(&player, value).map(drop);
                board.change_period_field(tx, name.as_ref(), set)
            })
        })
    }

    /// Adds to an integer field of this period, which starts at zero, and returns the sum.
    pub fn increment_period_field(
        &self,
        player: impl AsRef<[u8]>,
        name: impl AsRef<[u8]>,
        by: i64,
    ) -> Result<i64> {
        self.write(|board, tx| {
            board.change_period_field(tx, name.as_ref(), |key| tx.hash(key).increment(player, by))
        })
    }

    /// Removes one of a player's own fields, and returns whether it existed.
    pub fn remove_player_field(
        &self,
        player: impl AsRef<[u8]>,
        name: impl AsRef<[u8]>,
    ) -> Result<bool> {
        self.write(|board, tx| board.keys.player_fields.remove(tx, player.as_ref(), name.as_ref()))
    }

    /// Removes one of a player's fields in this period, and returns whether it existed.
    pub fn remove_period_field(
        &self,
        player: impl AsRef<[u8]>,
        name: impl AsRef<[u8]>,
    ) -> Result<bool> {
        self.write(|board, tx| board.period.fields.remove(tx, player.as_ref(), name.as_ref()))
    }
}

impl Board {
    /// `change` is given the key of the field's hash.
    fn change_period_field<T>(
        &self,
        tx: &Tx<'_>,
        name: &[u8],
        change: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<T> {
        self.check_open(tx)?;
        let (columns, key) = (&self.period.fields, self.period.fields.key(name));
        let result = change(&key)?;
        if columns.add_name(tx, name)? {
            self.enrol(tx, [&key, &columns.names])?;
        }
        Ok(result)
    }
}

/// A set of field names, and for each a hash from player to value.
#[derive(Clone, Debug)]
pub(super) struct Columns {
    pub names: Bytes,
    /// What a name follows in the key of its hash.
    pub prefix: Bytes,
}

impl Columns {
    fn key(&self, name: &[u8]) -> Bytes {
        [self.prefix.as_bytes(), name].concat().into()
    }

    fn sorted_names(&self, view: View<'_>) -> Result<Vec<Bytes>> {
        let mut names = view.set(&self.names).list()?;
        names.sort_unstable();
        Ok(names)
    }

    pub fn of(&self, view: View<'_>, player: &[u8]) -> Result<Fields> {
        let mut fields = Vec::new();
        for name in self.sorted_names(view)? {
            fields.extend(view.hash(self.key(&name)).get(player)?.map(|value| (name, value)));
        }
        Ok(Fields(fields))
    }

    #[inline]
    pub fn fill(
        &self,
        view: View<'_>,
        rows: &mut [Row],
        fields_of: fn(&mut Row) -> &mut Fields,
    ) -> Result<()> {
        if view.set(&self.names).is_empty()? {
            return Ok(());
        }
        for name in self.sorted_names(view)? {
            let values = view.hash(self.key(&name)).get_many(rows.iter().map(|row| &row.player))?;
            for (row, value) in rows.iter_mut().zip(values) {
                fields_of(row).0.extend(value.map(|value| (name.clone(), value)));
            }
        }
        Ok(())
    }

    /// Returns whether the name is new.
    fn add_name(&self, tx: &Tx<'_>, name: &[u8]) -> Result<bool> {
        let names = tx.set(&self.names);
        let is_new = names.insert(name)?;
        if is_new && names.len()? > MAX_FIELD_NAMES {
            let message =
                format!("a board can have at most {MAX_FIELD_NAMES} field names of a kind");
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        Ok(is_new)
    }

    fn remove(&self, tx: &Tx<'_>, player: &[u8], name: &[u8]) -> Result<bool> {
        let column = tx.hash(self.key(name));
        let existed = column.remove(player)?;
        if existed && column.is_empty()? {
            tx.set(&self.names).remove(name)?;
        }
        Ok(existed)
    }

    /// Returns whether the player had any field.
    pub fn remove_player(&self, tx: &Tx<'_>, player: &[u8]) -> Result<bool> {
        let names = tx.set(&self.names).list()?;
        names.iter().try_fold(false, |had_any, name| Ok(self.remove(tx, player, name)? | had_any))
    }

    pub fn rename_player(&self, tx: &Tx<'_>, from: &[u8], to: &[u8]) -> Result<()> {
        let fields = tx.read(|view| self.of(view, from))?;
        for (name, value) in fields.iter() {
            // In this order the hash is never empty, so it keeps its deadline.
            let column = tx.hash(self.key(name));
            column.insert(to, value)?;
            column.remove(from)?;
        }
        Ok(())
    }

    pub fn clear(&self, tx: &Tx<'_>) -> Result<()> {
        let columns = tx.set(&self.names).list()?.into_iter().map(|name| self.key(&name));
        tx.keys().delete(columns.chain([self.names.clone()])).map(drop)
    }
}
