//! `MULTI`, `EXEC`, `DISCARD` and `WATCH`.

use std::time::Duration;

use zsetdb::Db;

use crate::fixture::{Client, Fixture};

const ABORTED: &str = "-EXECABORT Transaction discarded because of previous errors.";

#[test]
fn a_transaction_is_one_commit_that_nobody_sees_early() {
    let dir = tempfile::tempdir().unwrap();
    let fixture = Fixture::serving(Db::open(&dir).unwrap());
    let mut client = fixture.client();
    client.check("MULTI => +OK \n ZADD z 1 a => +QUEUED \n SADD s a => +QUEUED");
    fixture.client().check("DBSIZE => :0");
    client.check("ZCARD z => +QUEUED \n EXEC => *3 :1 :1 :1");
    assert_eq!(fixture.db.stats().unwrap().commits, 1);
}

#[test]
fn a_command_that_fails_in_exec_undoes_only_itself() {
    Fixture::new().client().check_pipelined(
        "MULTI => +OK
         SADD s a => +QUEUED
         ZADD z 1 a x b => +QUEUED
         SADD s b => +QUEUED
         EXEC => *3 :1 -ERR value is not a valid float :1
         SCARD s => :2
         EXISTS z => :0",
    );
}

#[test]
fn a_command_that_cannot_be_queued_aborts_the_transaction() {
    let fixture = Fixture::new();
    let mut client = fixture.client();
    for refused in ["NOPE", "ZADD z", "ECHO", "SAVE", "HELLO 3"] {
        client.check("MULTI => +OK \n SADD s a => +QUEUED");
        assert!(client.call(refused).starts_with("-ERR "), "{refused}");
        client.check(&format!("SADD s b => +QUEUED \n EXEC => {ABORTED} \n EXISTS s => :0"));
    }
}

#[test]
fn misplaced_transaction_commands_are_errors_that_abort_nothing() {
    Fixture::new().client().check(
        "EXEC => -ERR EXEC without MULTI
         DISCARD => -ERR DISCARD without MULTI
         MULTI => +OK
         MULTI => -ERR MULTI calls can not be nested
         WATCH k => -ERR WATCH inside MULTI is not allowed
         EXEC => *0",
    );
}

#[test]
fn discard_reset_and_leaving_drop_the_transaction() {
    let fixture = Fixture::new();
    for ending in ["DISCARD => +OK \n DBSIZE => :0", "RESET => +RESET \n DBSIZE => :0", ""] {
        fixture.client().check(&format!("MULTI => +OK \n SADD s a => +QUEUED \n {ending}"));
    }
    let mut observer = fixture.client();
    observer.await_info("connected_clients", 1);
    observer.check("DBSIZE => :0");
}

#[test]
fn the_servers_own_commands_keep_their_place_and_nothing_blocks() {
    Fixture::new().client().check_pipelined(
        "MULTI => +OK
         PING => +QUEUED
         BZPOPMIN z 0 => +QUEUED
         ECHO hi => +QUEUED
         UNWATCH => +QUEUED
         DBSIZE => +QUEUED
         EXEC => *5 +PONG *-1 $2 hi +OK :0",
    );
}

#[track_caller]
fn commits(client: &mut Client) -> bool {
    client.check("MULTI => +OK \n SET done 1 => +QUEUED");
    let (reply, done) = (client.call("EXEC"), client.call("DEL done"));
    assert!(matches!((&*reply, &*done), ("*1 +OK", ":1") | ("*-1", ":0")), "{reply} {done}");
    done == ":1"
}

#[test]
fn a_watch_trips_on_a_change_and_on_nothing_else() {
    let fixture = Fixture::new();
    let (mut client, mut other) = (fixture.client(), fixture.client());
    for (request, trips) in [
        ("ZADD z 2 a", true),
        ("DEL z", true),
        ("RENAME z y", true),
        ("EXPIRE z 100", true),
        ("FLUSHALL", true),
        ("SADD missing a", true),
        ("ZADD z 1 a", false),
        ("ZREM z b", false),
        ("ZADD z 5 b x c", false),
        ("SADD elsewhere a", false),
    ] {
        client.check("FLUSHALL => +OK \n ZADD z 1 a => :1 \n WATCH z missing => +OK");
        other.call(request);
        assert_eq!(commits(&mut client), !trips, "{request}");
    }
}

#[test]
fn watching_a_key_again_keeps_the_first_watch() {
    Fixture::new().client().check(
        "WATCH z z => +OK
         ZADD z 1 a => :1
         WATCH z other => +OK
         MULTI => +OK
         EXEC => *-1",
    );
}

#[test]
fn a_watch_trips_on_the_apps_own_write_and_on_expiry() {
    let fixture = Fixture::new();
    let mut client = fixture.client();
    client.check("WATCH z => +OK");
    fixture.db.zset("z").insert("a", 1.0).unwrap();
    assert!(!commits(&mut client));

    client.check("EXPIRE z 5 => :1 \n WATCH z => +OK");
    fixture.clock.advance(Duration::from_secs(6));
    assert!(!commits(&mut client));
}

#[test]
fn unwatch_exec_and_discard_forget_the_watches() {
    let fixture = Fixture::new();
    let mut client = fixture.client();
    for forget in ["UNWATCH => +OK", "MULTI => +OK\nEXEC => *0", "MULTI => +OK\nDISCARD => +OK"] {
        client.check(&format!("WATCH k => +OK \n {forget}"));
        client.call("INCR k");
        assert!(commits(&mut client), "{forget}");
    }
}

#[test]
fn optimistic_increments_from_many_clients_all_count() {
    let fixture = Fixture::new();
    fixture.client().check("SET n 0 => +OK");
    std::thread::scope(|scope| {
        for mut client in [(); 4].map(|()| fixture.client()) {
            scope.spawn(move || {
                let mut done = 0;
                while done < 50 {
                    client.check("WATCH n => +OK");
                    let n: u32 = client.call("GET n").split_once(' ').unwrap().1.parse().unwrap();
                    client.check(&format!("MULTI => +OK \n SET n {} => +QUEUED", n + 1));
                    done += u32::from(client.call("EXEC") == "*1 +OK");
                }
            });
        }
    });
    fixture.client().check("GET n => $3 200");
}
