//! Redis's commands by name: the path that the command line and the server take.
//!
//! [`Db::execute`] and [`Tx::execute`] look a command up in one table. Its row parses the
//! arguments as Redis does, calls the typed API and shapes a [`Reply`]. The rest of this module
//! is for programs that put their own shell or protocol in front of a database.

mod algebra;
mod args;
mod errors;
mod float_text;
mod grisu;
mod hash;
mod key;
mod lookup;
mod number;
mod pop;
mod range;
mod reply;
mod scan;
mod set;
mod split;
mod string;
mod table;
mod zset;

use smallvec::SmallVec;

use args::Args;
pub use errors::error_text;
pub(crate) use errors::wrong_arity;
pub use float_text::FloatText;
pub use number::parse_float;
pub(crate) use number::parse_integer;
pub use pop::BlockingPop;
pub use reply::Reply;
pub use split::split_line;

#[cfg(feature = "server")]
pub(crate) use crate::ops::glob_matches;
use crate::{Db, Error, Result, Tx, View};
#[cfg(feature = "server")]
pub(crate) use args::is;

impl Db {
    /// Runs a Redis command, given as its name in any case and its arguments, as one commit.
    /// A blocking pop blocks the calling thread.
    ///
    /// ```
    /// # let db = zsetdb::Db::in_memory()?;
    /// use zsetdb::Reply;
    ///
    /// db.execute(["ZADD", "scores", "120", "ada"])?;
    /// assert_eq!(db.execute(["zscore", "scores", "ada"])?, Reply::Double(120.0));
    /// # Ok::<(), zsetdb::Error>(())
    /// ```
    #[inline]
    pub fn execute(&self, args: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Reply> {
        with_slices(args, |args| Command::named_in(args)?.run(self, args))
    }
}

impl Tx<'_> {
    /// [`Db::execute`] inside the transaction. A command that fails undoes only itself, and a
    /// blocking pop that finds nothing answers at once.
    #[inline]
    pub fn execute(&self, args: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Reply> {
        with_slices(args, |args| Command::named_in(args)?.run_in(self, args))
    }
}

/// Allocates only for a long command.
#[inline]
fn with_slices<T>(args: impl IntoIterator<Item: AsRef<[u8]>>, run: impl FnOnce(Args) -> T) -> T {
    // `collect` would copy the inline storage, and `extend` is not inlined.
    let mut owners = SmallVec::<[_; 16]>::new();
    args.into_iter().for_each(|arg| owners.push(arg));
    let mut slices = SmallVec::<[_; 16]>::new();
    owners.iter().for_each(|arg| slices.push(arg.as_ref()));
    run(&slices)
}

/// A row of the command table. Wherever a method takes `args`, the first is the command's name.
///
/// ```
/// use zsetdb::command::{Command, Effect};
///
/// let command = Command::find(b"ZINCRBY").unwrap();
/// assert_eq!(command.syntax(), "key increment member");
/// assert_eq!(command.effect(), Effect::Write);
/// ```
#[derive(Debug)]
pub struct Command {
    group: Group,
    name: &'static str,
    arity: i32,
    keys: KeyPositions,
    action: Action,
    syntax: &'static str,
    summary: &'static str,
}

/// Each function may rely on the arity of its row.
#[derive(Clone, Copy, Debug)]
enum Action {
    Read(fn(View, Args) -> Result<Reply>),
    Write(fn(&Tx, Args) -> Result<Reply>),
    Pop(fn(Args<'_>) -> Result<(Args<'_>, pop::Terms)>),
}

/// What a command may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It changes nothing.
    Read,
    /// It may change data.
    Write,
    /// It may wait, and then change data. See [`BlockingPop`].
    Blocking,
}

/// What a command works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Group {
    /// Sorted sets.
    SortedSet,
    /// Sets.
    Set,
    /// Hashes.
    Hash,
    /// Strings and counters.
    String,
    /// Keys of any type.
    Key,
}

impl Group {
    /// The name of the group in Redis's `COMMAND DOCS`.
    pub fn name(self) -> &'static str {
        match self {
            Self::SortedSet => "sorted-set",
            Self::Set => "set",
            Self::Hash => "hash",
            Self::String => "string",
            Self::Key => "generic",
        }
    }
}

/// Which arguments are keys, in the terms of Redis's `COMMAND INFO`. The name is at position 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeyPositions {
    /// The first key at a fixed position, or 0 if there is none.
    pub first: i32,
    /// The last one. A negative position counts from the end.
    pub last: i32,
    /// The distance from one to the next.
    pub step: i32,
    /// Whether there is also a count of keys, followed by that many.
    pub movable: bool,
}

impl Command {
    /// Every command.
    pub fn all() -> &'static [Self] {
        table::COMMANDS
    }

    /// The command of that name, in any case.
    #[inline]
    pub fn find(name: &[u8]) -> Option<&'static Self> {
        lookup::find(name)
    }

    /// The command that `args` names, if their number suits it.
    pub fn check(args: &[&[u8]]) -> Result<&'static Self> {
        Self::named_in(args).and_then(|command| command.check_arity(args).map(|()| command))
    }

    /// [`Db::execute`], for a command that has been found already.
    pub fn run(&self, db: &Db, args: &[&[u8]]) -> Result<Reply> {
        self.check_arity(args)?;
        match self.action {
            Action::Read(read) => db.read(|view| read(view, args)),
            Action::Write(write) => db.write(|tx| write(tx, args)),
            Action::Pop(parse) => parse(args).and_then(|(keys, terms)| terms.wait_pop(db, keys)),
        }
    }

    /// [`Tx::execute`], for a command that has been found already.
    pub fn run_in(&self, tx: &Tx<'_>, args: &[&[u8]]) -> Result<Reply> {
        self.check_arity(args)?;
        match self.action {
            Action::Read(read) => tx.read(|view| read(view, args)),
            Action::Write(write) => tx.write(|tx| write(tx, args)),
            Action::Pop(parse) => parse(args).and_then(|(keys, terms)| terms.pop(tx, keys)),
        }
    }

    /// The name, in lower case.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// How many arguments it takes, with its name. A negative number means at least that many.
    pub fn arity(&self) -> i32 {
        self.arity
    }

    /// Whether it reads, writes or blocks.
    #[inline]
    pub fn effect(&self) -> Effect {
        match self.action {
            Action::Read(_) => Effect::Read,
            Action::Write(_) => Effect::Write,
            Action::Pop(_) => Effect::Blocking,
        }
    }

    /// What it works on.
    pub fn group(&self) -> Group {
        self.group
    }

    /// The arguments after the name, as a usage line shows them.
    pub fn syntax(&self) -> &'static str {
        self.syntax
    }

    /// What it does, in one sentence.
    pub fn summary(&self) -> &'static str {
        self.summary
    }

    /// Which arguments are keys.
    pub fn key_positions(&self) -> KeyPositions {
        self.keys
    }

    /// The keys among `args`. A malformed count of keys names none.
    pub fn keys<'a>(&self, args: &[&'a [u8]]) -> Vec<&'a [u8]> {
        let KeyPositions { first, last, step, movable } = self.keys;
        let last = if last < 0 { args.len() as i32 + last } else { last };
        let fixed = (first.max(1)..=last).step_by(step.max(1) as usize);
        let counted = || {
            let at = 1 + self.syntax.split(' ').position(|word| word == "numkeys")?;
            let count = usize::try_from(parse_integer(args.get(at)?)?).ok()?;
            args[at + 1..].get(..count)
        };
        let counted = movable.then(counted).flatten().unwrap_or_default();
        fixed.filter_map(|at| args.get(at as usize)).chain(counted).copied().collect()
    }

    #[inline]
    fn named_in(args: Args) -> Result<&'static Self> {
        let empty = || Error::invalid("the command is empty");
        let name = args.first().ok_or_else(empty)?;
        Self::find(name).ok_or_else(|| errors::unknown_command(name))
    }

    #[inline]
    fn check_arity(&self, args: Args) -> Result<()> {
        check_arity(self.name, self.arity, args)
    }
}

#[inline]
pub(crate) fn check_arity(name: &str, arity: i32, args: Args) -> Result<()> {
    let wanted = arity.unsigned_abs() as usize;
    let suits = args.len() == wanted || (arity < 0 && args.len() > wanted);
    if suits { Ok(()) } else { Err(wrong_arity(name)) }
}
