//! `zsetdb shell` on a terminal.

use std::fs;

use crate::fixture::Sandbox;
use crate::terminal::Terminal;

const UP: &str = "\x1b[A";
const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";

fn prompt(sandbox: &Sandbox) -> Terminal {
    let mut terminal = Terminal::start(sandbox.command("shell db"));
    terminal.shows("db> ");
    terminal
}

/// Types a line, and waits for its reply and the next prompt.
#[track_caller]
fn ask(terminal: &mut Terminal, keys: &str, reply: &str) {
    terminal.press(keys).press("\r").shows(reply).shows("> ");
}

fn leave(mut terminal: Terminal) {
    terminal.press(CTRL_D);
    assert_eq!(terminal.end().0, Some(0));
}

#[test]
fn the_prompt_goes_on_after_an_error_and_after_ctrl_c() {
    let sandbox = Sandbox::new();
    let mut terminal = prompt(&sandbox);
    ask(&mut terminal, "zcard z", "(error) there is no database");
    assert!(!sandbox.path("db").exists());
    ask(&mut terminal, "zadd z 1 ada", "(integer) 1\n");
    ask(&mut terminal, "incr z", "(error) WRONGTYPE");
    terminal.press("del z").shows("del z").press(CTRL_C).shows("\n").shows("db> ");
    ask(&mut terminal, "zrange z 0 -1 withscores", "1) \"ada\"\n2) \"1\"\n");
    ask(&mut terminal, "help zscore", "ZSCORE key member\n");
    leave(terminal);
}

#[test]
fn tab_completes_commands_and_keys_and_a_hint_shows_the_arguments() {
    let sandbox = Sandbox::with("ZADD scores 7 ada\nSET 'two words' found");
    let mut terminal = prompt(&sandbox);
    terminal.press("ZSCO\t").shows("ZSCORE").press(" ").shows("key member");
    ask(&mut terminal, "sc\t ada", "\"7\"\n");
    ask(&mut terminal, "get tw\t", "\"found\"\n");
    leave(terminal);
}

#[test]
fn history_outlasts_the_shell_but_holds_no_password() {
    let sandbox = Sandbox::new();
    let mut terminal = prompt(&sandbox);
    ask(&mut terminal, "incr n", "(integer) 1\n");
    ask(&mut terminal, "auth hunter2", "(error)");
    leave(terminal);
    let mut terminal = prompt(&sandbox);
    ask(&mut terminal, UP, "(integer) 2\n");
    leave(terminal);
    assert!(!fs::read_to_string(sandbox.path(".zsetdb_history")).unwrap().contains("hunter2"));
}

#[test]
fn a_mistyped_command_spoils_its_transaction() {
    let sandbox = Sandbox::with("SET n 0");
    let mut terminal = prompt(&sandbox);
    terminal.press("multi\r").shows("db(TX)> ");
    ask(&mut terminal, "incr n", "QUEUED");
    ask(&mut terminal, "incrr n", "unknown command");
    ask(&mut terminal, "exec", "EXECABORT");
    ask(&mut terminal, "get n", "\"0\"\n");
    leave(terminal);
}
