//! `zsetdb export`: each key as the commands that make it.

use redis::Cmd;
use zsetdb::command::FloatText;
use zsetdb::{Cursor, Scan, Select, View};

use super::remote::Remote;
use super::sink::Sink;
use super::summary::{Remark, Summary};
use super::{Kind, PAGE_KEYS, PIECE_BYTES, PIECE_ELEMENTS};
use crate::args::Export;
use crate::failure::Result;
use crate::open;
use crate::progress::Progress;

struct Exporter {
    sink: Sink,
    /// Kept for its allocations.
    command: Cmd,
    progress: Progress,
    summary: Summary,
}

pub fn run(options: &Export) -> Result<()> {
    let password_file = options.transfer.password_file.as_deref();
    let sink = match &options.to {
        Some(url) => Sink::connect(Remote::new(url, password_file)?)?,
        None => Sink::stream()?,
    };
    let db = options.at.open_existing()?;
    let progress = Progress::keys("exporting", db.keys().len()? as u64);
    let mut exporter =
        Exporter { sink, command: Cmd::new(), progress, summary: Summary::default() };
    db.try_read(|view| exporter.copy_all(view, options)).map_err(|failure| match options.to {
        Some(_) => {
            failure.with_hint("Some keys may be there in part: export again with --overwrite.")
        }
        None => failure,
    })?;
    let Exporter { sink, progress, summary, .. } = exporter;
    drop(progress);
    open::close(&db)?;
    summary.report(&sink.describe(), &options.transfer.pattern)
}

impl Exporter {
    fn copy_all(&mut self, view: View<'_>, options: &Export) -> Result<()> {
        let replaces = options.overwrite || options.to.is_none();
        let (pattern, mut next) =
            (options.transfer.pattern.as_encoded_bytes(), Some(Cursor::START));
        while let Some(cursor) = next {
            let page = view.keys().scan(Scan::at(cursor).count(PAGE_KEYS).matching(pattern))?;
            let keys: Vec<_> = page.items.iter().map(|(key, _)| key.as_bytes()).collect();
            let is_taken = if replaces { vec![false; keys.len()] } else { self.sink.has(&keys)? };
            for ((key, key_type), is_taken) in page.items.iter().zip(is_taken) {
                match Kind::named(key_type.name()) {
                    None => self.summary.remark(Remark::Unsupported(key_type.to_string()), key),
                    Some(_) if is_taken => self.summary.remark(Remark::Exists, key),
                    Some(kind) => {
                        if replaces && kind != Kind::String {
                            self.sink.send(start(&mut self.command, "DEL", key))?;
                        }
                        self.copy(view, key, kind)?;
                    }
                }
                self.progress.bar.inc(1);
            }
            next = page.next;
        }
        self.sink.finish()
    }

    fn copy(&mut self, view: View<'_>, key: &[u8], kind: Kind) -> Result<()> {
        match kind {
            Kind::ZSet => {
                let mut has_subscores = false;
                self.send_in_pieces(
                    "ZADD",
                    key,
                    view.zset(key).iter(Select::all())?,
                    |entry, add| {
                        has_subscores |= entry.subscore != 0;
                        add(FloatText::new(entry.score).as_bytes());
                        add(entry.member);
                    },
                )?;
                if has_subscores {
                    self.summary.remark(Remark::LostSubscores, key);
                }
            }
            Kind::Set => {
                self.send_in_pieces("SADD", key, view.set(key).iter()?, |member, add| {
                    add(&member)
                })?;
            }
            Kind::Hash => {
                self.send_in_pieces("HSET", key, view.hash(key).iter()?, |(field, value), add| {
                    add(field);
                    add(value);
                })?;
            }
            Kind::String => {
                let value = view.string(key).get_ref()?.into_iter();
                self.send_in_pieces("SET", key, value, |value, add| add(value))?;
            }
        }
        // Last, or the key could expire between two pieces and come back without a deadline.
        if let Some(deadline) = view.key(key).deadline()? {
            self.sink.send(start(&mut self.command, "PEXPIREAT", key).arg(deadline.as_millis()))?;
        }
        self.summary.copied += 1;
        Ok(())
    }

    /// `spell` adds an element's arguments to the command.
    fn send_in_pieces<T>(
        &mut self,
        name: &str,
        key: &[u8],
        mut elements: impl ExactSizeIterator<Item = T>,
        mut spell: impl FnMut(T, &mut dyn FnMut(&[u8])),
    ) -> Result<()> {
        let all = elements.len();
        while elements.len() > 0 {
            let (command, mut bytes) = (start(&mut self.command, name, key), 0);
            for element in elements.by_ref().take(PIECE_ELEMENTS) {
                spell(element, &mut |arg| {
                    command.arg(arg);
                    bytes += arg.len();
                });
                if bytes >= PIECE_BYTES {
                    break;
                }
            }
            self.sink.send(command)?;
            if all > PIECE_ELEMENTS {
                self.progress.within_key(all - elements.len(), all);
            }
        }
        Ok(())
    }
}

fn start<'a>(command: &'a mut Cmd, name: &str, key: &[u8]) -> &'a mut Cmd {
    command.clear();
    command.arg(name).arg(key)
}
