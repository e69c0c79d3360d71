//! The bytes on the wire.

use std::net::Shutdown;

use zsetdb::server::fuzz_requests;

use crate::fixture::{Fixture, encode};

#[test]
fn each_kind_of_reply_has_its_form_in_both_versions() {
    let fixture = Fixture::new();
    let (mut old, mut new) = (fixture.client(), fixture.client());
    assert!(new.call("HELLO 3").starts_with("%7 $6 server $6 zsetdb"));
    old.check("ZADD z 1.5 a inf b => :2 \n SADD s x => :1 \n HSET h f v => :1");
    for (request, resp2, resp3) in [
        ("ZSCORE z a", "$3 1.5", ",1.5"),
        ("ZSCORE z b", "$3 inf", ",inf"),
        ("ZSCORE z c", "$-1", "_"),
        ("ZMPOP 1 missing MIN", "*-1", "_"),
        ("ZRANGE z 0 0", "*1 $1 a", "*1 $1 a"),
        ("ZRANGE z 0 0 WITHSCORES", "*2 $1 a $3 1.5", "*1 *2 $1 a ,1.5"),
        ("SMEMBERS s", "*1 $1 x", "~1 $1 x"),
        ("HGETALL h", "*2 $1 f $1 v", "%1 $1 f $1 v"),
        ("TYPE z", "+zset", "+zset"),
        ("TTL z", ":-1", ":-1"),
        ("CONFIG GET databases", "*2 $9 databases $1 1", "%1 $9 databases $1 1"),
        (
            "INFO cluster",
            "$30 # Cluster\r\ncluster_enabled:0\r\n",
            "=34 txt:# Cluster\r\ncluster_enabled:0\r\n",
        ),
    ] {
        assert_eq!((&*old.call(request), &*new.call(request)), (resp2, resp3), "{request}");
    }
}

#[test]
fn hello_switches_the_version_between_two_pipelined_replies() {
    let fixture = Fixture::new();
    let mut client = fixture.client();
    client.send("GET k\nHELLO 3\nGET k\nHELLO 4\nGET k\nHELLO 2\nGET k");
    let starts = [(); 7].map(|()| client.reply().split(' ').next().unwrap().to_owned());
    assert_eq!(starts, ["$-1", "%7", "_", "-NOPROTO", "_", "*14", "$-1"]);
}

#[test]
fn inline_commands_take_quotes_any_case_and_either_line_end() {
    let fixture = Fixture::new();
    let mut client = fixture.client();
    client
        .send_raw("zadd z 1 \"a b\\x21\"\n\r\n  \n*0\r\n*-1\r\nZrAnGe z 0 -1\r\nQUIT\r\nDEL z\r\n");
    assert_eq!(client.rest(), ":1\r\n*1\r\n$4\r\na b!\r\n+OK\r\n");
    assert_eq!(fixture.db.zset("z").len().unwrap(), 1);
}

#[test]
fn a_text_file_may_start_with_a_byte_order_mark_and_mention_http() {
    let fixture = Fixture::new();
    let mut client = fixture.client();
    client.send_raw("\u{feff}SADD tags http/2\r\nSADD tags HTTP/3\r\n");
    client.send("SADD tags HTTP/1.1\nQUIT");
    assert_eq!(client.rest(), ":1\r\n:1\r\n:1\r\n+OK\r\n");
}

#[test]
fn members_are_binary_safe() {
    let fixture = Fixture::new();
    fixture.client().check(r#"SADD "\r\n" "\x00\xff\r\n$1" "" => :2"#);
    let set = fixture.db.set("\r\n");
    assert!(set.contains(b"\0\xff\r\n$1").unwrap() && set.contains("").unwrap());
}

#[test]
fn a_request_may_arrive_a_byte_at_a_time() {
    let fixture = Fixture::new();
    let (mut client, mut other) = (fixture.client(), fixture.client());
    for byte in [&encode("ZADD scores 12 ada")[..], b"ZCARD scores\r\n"].concat() {
        client.send_raw([byte]);
        // The round trip lets the server see each byte alone.
        other.check("PING => +PONG");
    }
    assert_eq!([client.reply(), client.reply()], [":1", ":1"]);
}

#[test]
fn a_value_may_be_far_larger_than_the_buffers() {
    let fixture = Fixture::new();
    let (mut client, value) = (fixture.client(), "0123456789".repeat(800_000));
    client.check(&format!("SET k {value} => +OK"));
    assert!(client.call("GET k") == format!("$8000000 {value}"));
}

#[test]
fn a_client_that_has_stopped_sending_still_gets_its_replies() {
    let fixture = Fixture::new();
    let mut client = fixture.client();
    client.send_raw("SADD s a\r\n".repeat(5000) + "*2\r\n$3\r\nDEL\r\n$1\r\ns");
    client.stream().shutdown(Shutdown::Write).unwrap();
    assert!(client.rest() == ":1\r\n".to_owned() + &":0\r\n".repeat(4999));
}

#[test]
fn malformed_input_is_named_and_ends_the_connection() {
    let fixture = Fixture::new();
    for (input, cause) in [
        ("*x\r\n", "invalid multibulk length"),
        ("*99999999999999999999999999", "invalid multibulk length"),
        ("*1\r\n$-1\r\n", "invalid bulk length"),
        ("*1\r\n$04\r\n", "invalid bulk length"),
        ("*1\r\n\r\n", "expected '$', got '\\r'"),
        ("*1\r\n$1\r\nPING\r\n", "bulk string is longer than its stated length"),
        ("ECHO \"open\r\n", "unbalanced quotes in request"),
        (&"a".repeat(64 << 10), "too big inline request"),
        ("*1\r\n$2000000000\r\n", "request is over the limit of 1073741824 bytes"),
        ("*2000000000\r\n", "request is over the limit of 1073741824 bytes"),
    ] {
        let mut client = fixture.client();
        client.send_raw(format!("PING\r\n{input}SADD s a\r\n"));
        assert_eq!(client.rest(), format!("+PONG\r\n-ERR Protocol error: {cause}\r\n"));
    }
    fixture.client().check("DBSIZE => :0");
}

#[test]
fn an_error_that_quotes_the_client_stays_one_line() {
    let fixture = Fixture::new();
    let mut client = fixture.client();
    for request in ["?", "NOPE ?", "CLIENT ?", "HELLO 3 ?", "CLIENT SETINFO ? 1", "EXPIRE k 1 ?"] {
        let reply = client.call(&request.replace('?', r#""a\r\n+OK\r\n""#));
        assert!(reply.starts_with("-ERR ") && !reply.contains(['\r', '\n']), "{reply}");
        client.check("PING => +PONG");
    }
}

#[test]
fn an_http_request_is_dropped_before_any_of_it_runs() {
    let fixture = Fixture::new();
    for head in ["POST / HTTP/1.1", "GET / HTTP/1.0", "SET /k HTTP/1.1", "post /", "Host: a"] {
        let mut client = fixture.client();
        client.send_raw(format!("{head}\r\nHost: localhost\r\n\r\nSADD s a\r\n"));
        assert_eq!(client.rest(), "", "{head}");
    }
    fixture.client().check("DBSIZE => :0");
}

#[test]
fn parsing_does_not_depend_on_how_the_input_is_cut() {
    let mut rng = fastrand::Rng::with_seed(1);
    let sound = [&encode("ZADD key 1 a-longer-member\nPING")[..], b"ECHO 'a b'\r\n*0\r\n"].concat();
    for _ in 0..5000 {
        let mut input = sound.repeat(2);
        for _ in 0..rng.usize(..4) {
            let at = rng.usize(..input.len());
            let noise = (0..rng.usize(..3)).map(|_| *rng.choice(b"*$\r\n019-\"' a").unwrap());
            input.splice(at..=at, noise.collect::<Vec<_>>());
        }
        fuzz_requests(&input);
    }
}
