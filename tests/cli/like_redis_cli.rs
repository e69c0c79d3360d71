//! The output, compared with that of the real redis-cli.

use crate::fixture::{Run, Sandbox};
use crate::peers::{Peer, REDIS};
use crate::terminal::Terminal;

const DATA: &str = r#"ZADD z 1 a 2.5 b 3 c 4 d 5 e 6 f 7 "g h" 1e20 "" -0.125 "\"\\'" 9 j 10 k
    SET odd "\x00\x1b\a\b\t\r\n\x7f"
    HSET h f v
    SADD s m"#;

const COMMANDS: [&str; 17] = [
    "SET k v",
    "GET odd",
    "GET missing",
    "MGET k missing k",
    "TYPE z",
    "ZCARD z",
    "ZSCORE z b",
    "ZRANGE z 0 -1 WITHSCORES",
    "ZRANGE missing 0 -1",
    "ZRANK z b WITHSCORE",
    "ZRANK z nobody WITHSCORE",
    "HGETALL h",
    "HGETALL missing",
    "SMEMBERS s",
    "SSCAN missing 0",
    "ZPOPMIN z",
    "ZMPOP 1 z MAX COUNT 10",
];

fn both_sides() -> (Sandbox, Peer) {
    let redis = Peer::start(REDIS, "");
    redis.run(DATA);
    (Sandbox::with(DATA), redis)
}

#[test]
#[ignore = "needs Redis"]
fn a_pipe_gets_the_same_bytes() {
    for flag in ["", "--no-raw"] {
        let (sandbox, redis) = both_sides();
        let script = COMMANDS.join("\n") + "\nMULTI\nINCR n\nSMEMBERS s\nEXEC\nPING\n";
        let expected = Run::of(redis.cli(flag).stdin(sandbox.file("theirs", &script)));
        sandbox.script(&format!("shell db {flag}"), &script).prints(expected.succeeds().text());
    }
}

#[test]
#[ignore = "needs Redis"]
fn a_terminal_gets_the_same_text() {
    let (sandbox, redis) = both_sides();
    for command in COMMANDS {
        let ours = Terminal::start(sandbox.command(&format!("exec db {command}"))).end();
        assert_eq!(ours, Terminal::start(redis.cli(command)).end(), "{command}");
    }
}

#[test]
#[ignore = "needs Redis"]
fn json_has_the_same_values() {
    let (sandbox, redis) = both_sides();
    // redis-cli writes 1e20 in full.
    let parse = |run: Run| {
        serde_json::from_str::<serde_json::Value>(
            &run.text().replace("100000000000000000000", "1e20"),
        )
        .unwrap()
    };
    for command in COMMANDS {
        let ours = parse(sandbox.run(&format!("exec db --json {command}")));
        assert_eq!(ours, parse(Run::of(&mut redis.cli(&format!("--json {command}")))), "{command}");
    }
}
