//! `zsetdb exec`, the output formats and the exit codes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde_json::json;

use crate::fixture::{Run, Sandbox, closed_pipe};
use crate::terminal::Terminal;

const ODD_BYTES: &str = r#"SET odd "Zoë 日本 \x1b[2J\xc2\x9b\x7f\xe2\x80\xae\n\"\\""#;

#[test]
fn arguments_that_look_like_options_need_no_escaping() {
    let sandbox = Sandbox::new();
    sandbox.run("exec db ZADD z -inf -1 -2.5 -- 3 --help 4 --json").prints("4\n");
    sandbox.run("exec db zrange z 0 -1").prints("-1\n--\n--help\n--json\n");
    sandbox.run("exec db ZCOUNT z -inf (0").prints("2\n");
}

#[test]
fn a_pipe_gets_the_bytes_as_they_are() {
    let (sandbox, bytes) = (Sandbox::new(), b"\xff\x1b \"");
    Run::of(sandbox.command("exec db SET k").arg(OsStr::from_bytes(bytes))).prints("OK\n");
    assert_eq!(sandbox.run("exec db GET k").stdout, [&bytes[..], b"\n"].concat());
}

#[test]
fn a_terminal_gets_readable_text_and_no_control_character() {
    let sandbox = Sandbox::with(ODD_BYTES);
    let (code, shown) = Terminal::start(sandbox.command("exec db GET odd")).end();
    // It is spelled as it was typed, so it can be pasted back.
    assert_eq!((code, shown.trim_end()), (Some(0), ODD_BYTES.strip_prefix("SET odd ").unwrap()));
}

#[test]
fn messages_hold_no_control_character() {
    let sandbox = Sandbox::new();
    for args in ["info \x1b[2J", "exec db \x1b[2J", "exec db HELP \x1b[2J", "\x1b[2J"] {
        let run = sandbox.run(args);
        assert!(run.code != Some(0) && !run.stderr.contains('\x1b'), "{run:?}");
    }
}

#[test]
fn json_is_valid_whatever_the_data() {
    let data = "ZADD z -inf a 1.5 b 1e300 c\nHSET h f v\nHSET bin \"\\xff\" v\n";
    let sandbox = Sandbox::with(&format!("{data}{ODD_BYTES}"));
    let reply = |command| sandbox.run(&format!("exec db --json {command}")).json();
    assert_eq!(reply("ZRANGE z 0 -1 WITHSCORES"), json!([["a", "-inf"], ["b", 1.5], ["c", 1e300]]));
    assert_eq!(reply("ZMSCORE z b nobody"), json!([1.5, null]));
    assert_eq!(reply("HGETALL h"), json!({"f": "v"}));
    assert_eq!(reply("HGETALL bin"), json!([[{"hex": "ff"}, "v"]]));
    assert_eq!(reply("GET odd"), json!("Zoë 日本 \x1b[2J\u{9b}\x7f\u{202e}\n\"\\"));
    assert!(!sandbox.run("exec db --json GET odd").text().trim_end().contains(char::is_control));
}

#[test]
fn a_failed_command_writes_only_to_standard_error() {
    let sandbox = Sandbox::with("SET k v");
    assert_eq!(sandbox.run("exec db --json SADD k m").exits(1, "WRONGTYPE").text(), "");
}

#[test]
fn common_slips_get_advice() {
    let sandbox = Sandbox::with("ZADD z 1 a");
    sandbox.run("exec db ZSCORE z").exits(1, "Usage: ZSCORE key member");
    sandbox.run("exec db ZRANGE z 0 -1 --json").exits(1, "Options go before the command");
    sandbox.run("exec db INFO").exits(1, "zsetdb info DIR");
    Run::of(sandbox.command("exec db").arg("ZCARD z")).exits(1, "separate arguments");
    sandbox.run("exec SADD set a b").exits(2, "directory goes before the command");
    assert!(!sandbox.path("SADD").exists());
    sandbox.run("").exits(2, "Usage: zsetdb");
}

#[test]
fn only_a_write_that_succeeds_creates_a_database() {
    let sandbox = Sandbox::new();
    let reads = ["exec typo ZCARD z", "info typo", "check typo", "snapshot typo", "export typo"];
    let others = ["backup typo copy", "repair typo copy", "serve typo --read-only --port 0"];
    for args in reads.into_iter().chain(others) {
        sandbox.run(args).exits(3, "there is no database at");
    }
    sandbox.script("shell typo", "ZCARD z").exits(3, "there is no database at");
    sandbox.run("exec typo ZADD z high ada").exits(1, "not a valid float");
    sandbox.run("exec typo HELP").succeeds();
    assert!(!sandbox.path("typo").exists() && !sandbox.path("copy").exists());
    sandbox.run("exec new SADD s a").exits(0, "created a new database in new");
}

#[test]
fn a_directory_of_other_files_is_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.file("notes.txt", "mine");
    sandbox.run("exec . SADD s a").exits(3, "not a zsetdb database");
    assert_eq!(sandbox.path(".").read_dir().unwrap().count(), 1);
}

#[test]
fn a_blocking_pop_answers_at_once_since_nobody_else_can_write() {
    Sandbox::with("ZADD z 1 a")
        .script("shell db", "BZPOPMIN z 0\nBZPOPMIN z 0")
        .prints("z\na\n1\n\n");
}

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    let sandbox = Sandbox::with("SADD s a");
    for args in ["exec db SADD s b", "info db", "check db", "export db"] {
        assert_eq!(Run::of(sandbox.command(args).stdout(closed_pipe())).exits(141, "").stderr, "");
    }
    Run::of(sandbox.command("info typo").stderr(closed_pipe())).exits(3, "");
    sandbox.run("exec db SCARD s").prints("2\n");
}

#[test]
#[cfg(target_os = "linux")]
fn output_to_a_full_disk_is_an_error() {
    let sandbox = Sandbox::with("SADD s a");
    for args in ["exec db SCARD s", "export db"] {
        let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
        Run::of(sandbox.command(args).stdout(full)).exits(6, "cannot write to standard output");
    }
}
