//! `zsetdb exec` and `zsetdb shell`: three ways to feed commands to one [`Session`].

mod help;
mod lines;
mod prompt;
mod script;
mod session;

use std::ffi::OsString;
use std::io::{IsTerminal, stdin};

use zsetdb::command::{Command, split_line};

use crate::args::Location;
use crate::failure::{Exit, Failure, Result};
use crate::output::Format;
use session::Session;

/// A command's name and arguments.
type Words = Vec<Vec<u8>>;

pub fn exec(at: Location, format: Format, command: Vec<OsString>) -> Result<()> {
    // Otherwise `zsetdb exec SADD set a b` would run SET in a new database called SADD.
    if Command::find(at.dir.as_os_str().as_encoded_bytes()).is_some() && !at.dir.exists() {
        let dir = at.dir.display();
        let message = format!(
            "the database's directory goes before the command: zsetdb exec DIR {dir} ...\n\
             To create a database of that name, write ./{dir}"
        );
        return Err(Failure::new(Exit::Usage, message));
    }
    let words: Words = command.into_iter().map(OsString::into_encoded_bytes).collect();
    let hint = if words[0].contains(&b' ') {
        Some("Give the command as separate arguments, without quotes around the whole.")
    } else if words.iter().any(|word| matches!(&word[..], b"--json" | b"--raw" | b"--no-raw")) {
        Some("Options go before the command: zsetdb exec DIR --json COMMAND ...")
    } else {
        None
    };
    let mut session = Session::new(at, format);
    let outcome = session.run(words, None).map_err(|failure| match hint {
        Some(hint) if failure.exit == Exit::CommandFailed => failure.with_hint(hint),
        _ => failure,
    });
    session.finish(outcome.map(drop))
}

pub fn run(at: Location, format: Format) -> Result<()> {
    let mut session = Session::new(at, format);
    let feed = if stdin().is_terminal() { prompt::run } else { script::run };
    let outcome = feed(&mut session);
    session.finish(outcome)
}

/// A blank line and a comment have no words.
fn words_of(line: &[u8]) -> Result<Words> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii_start();
    if line.starts_with(b"#") { Ok(Words::new()) } else { Ok(split_line(line)?) }
}
