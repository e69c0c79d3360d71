//! `zsetdb import`. Each key arrives whole or not at all, so an import can be run again.

use std::collections::HashSet;
use std::hash::BuildHasher;

use zsetdb::command::parse_float;
use zsetdb::{Db, Error, ErrorKind, Fsync, Tx};

use super::remote::Remote;
use super::source::{Blob, Lifetime, Listed, Piece, Source};
use super::summary::{Remark, Summary};
use super::{Kind, PIECE_BYTES, PIECE_ELEMENTS};
use crate::args::Import;
use crate::failure::{Result, note};
use crate::open;
use crate::output::counted;
use crate::progress::Progress;

/// A large key is put together under this name, and then renamed.
const STAGING_KEY: &[u8] = b"zsetdb:unfinished-import";
/// About the most that one round trip reads from small keys.
const BATCH_BYTES: usize = 4 * PIECE_BYTES;
/// A large key's pieces start small, as its elements may be large too.
const FIRST_PIECE_ELEMENTS: usize = 4;

struct Importer<'a> {
    options: &'a Import,
    db: &'a Db,
    progress: Progress,
    summary: Summary,
    /// Hashes of the names met so far, since SCAN may repeat itself.
    seen: HashSet<u128, foldhash::fast::RandomState>,
    hashers: [foldhash::quality::RandomState; 2],
}

pub fn run(options: &Import) -> Result<()> {
    let remote = Remote::new(&options.from, options.transfer.password_file.as_deref())?;
    let mut sources = connect(&remote)?;
    let databases = sources.iter().flat_map(Source::databases);
    let (chosen, others): (Vec<_>, Vec<_>) = databases.partition(|db| db.0 == remote.database());

    let db = options.at.open_or_create()?.with_fsync(Fsync::Never);
    let mut importer = Importer {
        options,
        db: &db,
        progress: Progress::keys("importing", chosen.iter().map(|(_, keys)| keys).sum()),
        summary: Summary::default(),
        seen: HashSet::default(),
        hashers: Default::default(),
    };
    let outcome = sources.iter_mut().try_for_each(|source| importer.copy_all(source));
    let Importer { summary, progress, .. } = importer;
    drop(progress);
    let tidied = db.key(STAGING_KEY).delete();
    outcome.map_err(|failure| failure.with_hint("The keys copied so far are whole, and stay."))?;
    tidied?;
    open::close_after_writing(&db)?;

    let reported = summary.report(&format!("from {}", remote.address()), &options.transfer.pattern);
    for (number, keys) in others {
        let keys = counted(keys, "key");
        note(&format!("database {number} has {keys} too: end the URL with /{number} to copy it"));
    }
    reported
}

/// The server, or each primary of its cluster.
fn connect(remote: &Remote) -> Result<Vec<Source>> {
    let mut connection = remote.connect()?;
    match remote.primaries(&mut connection)? {
        None => Ok(vec![Source::new(remote.clone(), connection)?]),
        Some(nodes) => {
            nodes.iter().map(|node| Source::new(node.clone(), node.connect()?)).collect()
        }
    }
}

impl Importer<'_> {
    fn copy_all(&mut self, source: &mut Source) -> Result<()> {
        let mut cursor = 0;
        loop {
            let (next, names) =
                source.scan(cursor, self.options.transfer.pattern.as_encoded_bytes())?;
            let listed = names.len() as u64;
            let keys = self.choose(source, names)?;
            let (large, small): (Vec<_>, Vec<_>) = keys.into_iter().partition(Listed::needs_pieces);
            let mut bytes = 0;
            let ends_batch = |key: &Listed| {
                bytes = key.bytes.saturating_add(if bytes < BATCH_BYTES { bytes } else { 0 });
                bytes >= BATCH_BYTES
            };
            small
                .split_inclusive(ends_batch)
                .try_for_each(|batch| self.copy_small(source, batch))?;
            self.progress.bar.inc(listed - large.len() as u64);
            large.iter().try_for_each(|key| self.copy_large(source, key))?;
            cursor = next;
            if cursor == 0 {
                return Ok(());
            }
        }
    }

    /// The keys among `names` that are to be copied.
    fn choose(&mut self, source: &mut Source, mut names: Vec<Blob>) -> Result<Vec<Listed>> {
        names.retain(|name| {
            let [high, low] = self.hashers.each_ref().map(|hasher| hasher.hash_one(name));
            name != STAGING_KEY && self.seen.insert(u128::from(high) << 64 | u128::from(low))
        });
        let (type_names, mut chosen) = (source.type_names(&names)?, Vec::new());
        for (name, type_name) in names.into_iter().zip(type_names) {
            match Kind::named(&type_name) {
                None if type_name == "none" => self.summary.remark(Remark::Vanished, &name),
                None => self.summary.remark(Remark::Unsupported(type_name), &name),
                Some(_) if !self.options.overwrite && self.db.key(&name).exists()? => {
                    self.summary.remark(Remark::Exists, &name);
                }
                Some(kind) => chosen.push((name, kind)),
            }
        }
        source.measure(chosen)
    }

    fn copy_small(&mut self, source: &mut Source, keys: &[Listed]) -> Result<()> {
        for (key, piece) in keys.iter().zip(source.read_whole(keys)?) {
            let Some(items) = self.items_of(key, &piece) else { continue };
            let has_field_deadlines = source.has_field_deadlines(key, items)?;
            let stored = self.db.write(|tx| {
                tx.key(&key.name).delete()?;
                match add(tx, &key.name, key.kind, items)? {
                    0 => Err(vanished()),
                    _ => set_lifetime(tx, &key.name, piece.lifetime),
                }
            });
            self.count(key, stored, has_field_deadlines)?;
        }
        Ok(())
    }

    fn copy_large(&mut self, source: &mut Source, key: &Listed) -> Result<()> {
        self.db.key(STAGING_KEY).delete()?;
        let (len, mut count) = (source.len(key), FIRST_PIECE_ELEMENTS);
        let (mut elements, mut has_field_deadlines) = (Ok(0), false);
        source.ask_for_piece(key, 0, count)?;
        let lifetime = loop {
            let (next, piece) = source.receive_piece()?;
            let Ok(so_far) = elements else { break piece.lifetime };
            let Some(items) = self.items_of(key, &piece) else { return Ok(()) };
            has_field_deadlines = has_field_deadlines || source.has_field_deadlines(key, items)?;
            if next != 0 {
                // The server finds the next piece while this one is stored.
                let bytes = items.iter().map(Vec::len).sum::<usize>().max(1);
                count = (count * PIECE_BYTES / bytes).clamp(1, PIECE_ELEMENTS.min(4 * count));
                source.ask_for_piece(key, next, count)?;
            }
            self.progress.within_key(so_far, len);
            elements = self.db.write(|tx| Ok(so_far + add(tx, STAGING_KEY, key.kind, items)?));
            if next == 0 {
                break piece.lifetime;
            }
        };
        let stored = elements.and_then(|_| {
            self.db.write(|tx| {
                tx.key(STAGING_KEY).rename(&key.name)?;
                set_lifetime(tx, &key.name, lifetime)
            })
        });
        self.progress.within_key(len, len);
        self.progress.bar.inc(1);
        self.count(key, stored, has_field_deadlines)
    }

    /// `None`, with a remark, if the key is no longer what was listed.
    fn items_of<'p>(&mut self, key: &Listed, piece: &'p Piece) -> Option<&'p [Blob]> {
        let remark = match &piece.items {
            _ if piece.lifetime == Lifetime::Over => Remark::Vanished,
            None => Remark::ChangedType,
            Some(items) => return Some(items),
        };
        self.summary.remark(remark, &key.name);
        None
    }

    /// A failure that concerns only this key is a remark.
    fn count(
        &mut self,
        key: &Listed,
        stored: zsetdb::Result<()>,
        has_field_deadlines: bool,
    ) -> Result<()> {
        self.summary.copied += u64::from(stored.is_ok());
        let remark = match stored {
            Ok(()) if has_field_deadlines => Remark::LostFieldDeadlines,
            Ok(()) => return Ok(()),
            Err(error) if error.kind() == ErrorKind::TooLarge => Remark::TooLarge,
            Err(error) if error.kind() == ErrorKind::NoSuchKey => Remark::Vanished,
            Err(error) => return Err(error.into()),
        };
        self.summary.remark(remark, &key.name);
        Ok(())
    }
}

/// Returns how many elements were new.
fn add(tx: &Tx<'_>, key: &[u8], kind: Kind, items: &[Blob]) -> zsetdb::Result<usize> {
    let pairs = items.as_chunks().0.iter().map(|[name, value]| (name, value));
    match kind {
        Kind::ZSet => {
            let scored =
                pairs.map(|(member, score)| (member, parse_float(score).unwrap_or(f64::NAN)));
            tx.zset(key).insert_many(scored)
        }
        Kind::Set => tx.set(key).insert_many(items),
        Kind::Hash => tx.hash(key).insert_many(pairs),
        Kind::String => items.iter().map(|value| tx.string(key).set(value).map(|()| 1)).sum(),
    }
}

fn set_lifetime(tx: &Tx<'_>, key: &[u8], lifetime: Lifetime) -> zsetdb::Result<()> {
    match lifetime {
        Lifetime::Endless => Ok(()),
        Lifetime::Until(deadline) if deadline > tx.now() => {
            tx.key(key).expire_at(deadline).map(drop)
        }
        _ => Err(vanished()),
    }
}

fn vanished() -> Error {
    Error::new(ErrorKind::NoSuchKey, "the key has expired or was deleted")
}
