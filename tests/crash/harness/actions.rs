//! What a life does to an open database, and what each action promises.

use zsetdb::{Db, Error, ErrorKind, Fsync};

use super::crashes::same;
use super::oracle::Crash;
use super::{Run, Verdict, Workload};

/// More steps than the background work of a database this small can take.
const STEP_LIMIT: usize = 500;

impl<W: Workload> Run<'_, W> {
    /// Does one random thing. Returns false if the database has to be reopened.
    pub(super) fn act(&mut self, db: &Db) -> Verdict<bool> {
        match self.dice.below(64) {
            0..34 => self.write(db)?,
            34..46 => _ = db.step(),
            46..49 => self.idle(db)?,
            49..52 => self.pass_time(),
            52..56 => db.start_snapshot().or_else(|error| self.expect_fault(&error))?,
            56 => self.make_durable(db.sync())?,
            57 => self.make_durable(db.snapshot())?,
            58 => self.back_up(db)?,
            59 if self.disk.failed_calls() == 0 => self.crash_and_damage(Crash::Kill)?,
            59..62 => self.plan_fault(),
            _ => self.disk.heal(),
        }
        let failed = sync_has_failed(db);
        if failed {
            self.after_failed_sync(db)?;
        }
        Ok(!failed)
    }

    fn write(&mut self, db: &Db) -> Verdict {
        let fsync = self.dice.pick(&[Fsync::Never, Fsync::EverySecond, Fsync::Always]);
        let (now, before) = (self.now(), self.oracle.latest().expected(self.now()));
        let mut state = self.oracle.latest().clone();
        match state.step(&db.with_fsync(fsync), &mut self.dice, now) {
            Ok(()) => {
                let changed = state.expected(now) != before;
                self.oracle.attempted(state);
                self.oracle.returned();
                match fsync {
                    Fsync::Always => self.oracle.synced_through(self.oracle.last()),
                    Fsync::EverySecond if changed => {
                        self.oracle.due_each_second = self.oracle.last()
                    }
                    _ => {}
                }
            }
            Err(error) if error.kind() == ErrorKind::SyncFailed => {
                self.oracle.attempted(state);
                return self.expect_fault(&error);
            }
            Err(error) if is_refusal(&error) => {}
            Err(error) => self.expect_fault(&error)?,
        }
        let found = W::observe(db).map_err(|error| error.to_string())?;
        same(&found, &self.oracle.latest().expected(now))
            .map_err(|failure| format!("live: {failure}"))
    }

    /// Lets all background work finish, the once-a-second sync included.
    fn idle(&mut self, db: &Db) -> Verdict {
        if (0..STEP_LIMIT).all(|_| db.step()) {
            return Err("background work never ends".into());
        }
        if !sync_has_failed(db) {
            self.oracle.synced_through(self.oracle.due_each_second);
        }
        if self.disk.failed_calls() == 0 { self.crash_and_damage(Crash::PowerCut) } else { Ok(()) }
    }

    /// Takes the result of a call that, if it succeeds, makes every commit durable.
    fn make_durable(&mut self, result: zsetdb::Result<()>) -> Verdict {
        match result {
            Ok(()) => self.oracle.synced_through(self.oracle.last()),
            Err(error) if error.kind() == ErrorKind::SyncFailed => {
                self.expect_fault(&error)?;
                self.oracle.sync_failed();
            }
            Err(error) => self.expect_fault(&error)?,
        }
        Ok(())
    }

    pub(super) fn close(&mut self, db: &Db) -> Verdict {
        self.make_durable(db.close())
    }

    fn back_up(&mut self, db: &Db) -> Verdict {
        self.copies += 1;
        let (dir, disk) = (format!("/backups/{}", self.copies), self.disk.clone());
        let expected = self.oracle.latest().expected(self.now());
        let result = db.backup(&dir);
        if sync_has_failed(db) {
            self.oracle.sync_failed();
        }
        for moment in disk.take_moments() {
            self.tally.crashes += 1;
            match self.read_copy(&moment.after_power_cut(), &dir) {
                Ok(found) => {
                    same(&found, &expected).map_err(|failure| format!("backup: {failure}"))?
                }
                // An unfinished backup must not pass for a database.
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Corrupt) => {}
                Err(error) => return Err(format!("unfinished backup: {error:?}")),
            }
        }
        match result {
            Ok(()) => self.expect_durable_copy(&disk, &dir, &expected),
            Err(error) => self.expect_fault(&error),
        }
    }

    /// Reads go on and nothing changes any more. Unsynced commits may now be lost to a kill too.
    fn after_failed_sync(&mut self, db: &Db) -> Verdict {
        let (now, read) = (self.now(), || W::observe(db).map_err(|error| error.to_string()));
        let found = read()?;
        let mut state = self.oracle.identify(&found, self.oracle.promised.after_kill, now)?.clone();
        self.oracle.sync_failed();
        let _ = state.step(&db.with_fsync(Fsync::Never), &mut self.dice, now);
        same(&read()?, &found).map_err(|failure| format!("a write after a failed fsync: {failure}"))
    }
}

fn sync_has_failed(db: &Db) -> bool {
    let error = db.stats().ok().and_then(|stats| stats.background_error);
    error.is_some_and(|error| error.kind() == ErrorKind::SyncFailed)
}

/// Whether the engine turned a call down for what it asked, which is the workload's to judge.
fn is_refusal(error: &Error) -> bool {
    use ErrorKind::{InvalidArgument, NoSuchKey, NotANumber, NotNumeric, Overflow, WrongType};
    matches!(
        error.kind(),
        WrongType | NotANumber | NotNumeric | Overflow | InvalidArgument | NoSuchKey
    )
}
