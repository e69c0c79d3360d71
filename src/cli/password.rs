//! Reading passwords, and keeping them out of messages.

use std::env::{self, VarError};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::failure::{Exit, Failure, Result};

const MAX_FILE_BYTES: u64 = 64 << 10;

/// The one line of `file`, or else the value of the environment's `variable`.
pub fn read(file: Option<&Path>, variable: &str) -> Result<Option<String>> {
    let refuse = |problem| Err(Failure::new(Exit::Usage, problem));
    let Some(file) = file else {
        return match env::var(variable) {
            Ok(password) if password.is_empty() => refuse(format!("{variable} is set but empty")),
            Ok(password) => Ok(Some(password)),
            Err(VarError::NotPresent) => Ok(None),
            Err(VarError::NotUnicode(_)) => refuse(format!("{variable} is not UTF-8")),
        };
    };
    // The path is not quoted, as people give the password itself in its place.
    let text = match File::open(file).and_then(|it| io::read_to_string(it.take(MAX_FILE_BYTES))) {
        Ok(text) if text.len() as u64 == MAX_FILE_BYTES => {
            return refuse("the password file is too long".into());
        }
        Ok(text) => text,
        Err(cause) => return refuse(format!("cannot read the password file: {cause}")),
    };
    match text.trim_start_matches('\u{feff}').trim_matches(['\r', '\n']) {
        "" => refuse("the password file is empty".into()),
        line if line.contains(['\r', '\n']) => {
            refuse("the password file has more than one line".into())
        }
        line => Ok(Some(line.to_owned())),
    }
}

/// `message` without the parts of `arg` in which a URL carries a password: what comes before an
/// `@`, and the query.
pub fn hide_url_secrets(message: &str, arg: &str) -> String {
    let arg = arg.strip_prefix("--").and_then(|it| it.split_once('=')).map_or(arg, |it| it.1);
    let rest = arg.split_once("://").map_or(arg, |(_, rest)| rest);
    let mut message = message.to_owned();
    if let Some(query) = rest.find('?').filter(|_| rest.contains("pass=")) {
        message = message.replace(&rest[query..], "?***");
    }
    if let Some(at) = rest.rfind('@') {
        message = message.replace(&rest[..=at], "***@");
    }
    message
}
