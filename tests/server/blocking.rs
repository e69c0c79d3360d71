//! Blocking pops.

use std::net::Shutdown;
use std::time::Duration;

use zsetdb::Db;

use crate::fixture::Fixture;

#[test]
fn a_pop_does_not_block_when_there_is_a_member_or_an_error() {
    Fixture::new().client().check(
        "ZADD z 1 a 2 b 3 c => :3
         BZPOPMAX missing z 0 => *3 $1 z $1 c $1 3
         BZMPOP 0 1 z MIN COUNT 5 => *2 $1 z *2 *2 $1 a $1 1 *2 $1 b $1 2
         BZPOPMIN z -1 => -ERR timeout is negative
         SADD s a => :1
         BZPOPMIN s 0 => -WRONGTYPE Operation against a key holding the wrong kind of value",
    );
}

#[test]
fn waiters_are_served_in_order_of_arrival() {
    let fixture = Fixture::new();
    let mut waiters = [(); 9].map(|()| fixture.blocked_in("BZPOPMIN other z 0"));
    let mut producer = fixture.client();
    producer.check("ZADD z 0 0 1 1 2 2 3 3 4 4 => :5 \n ZADD z 5 5 => :1 \n ZADD z 7 7 6 6 => :2");
    for (index, waiter) in waiters[..8].iter_mut().enumerate() {
        assert_eq!(waiter.reply(), format!("*3 $1 z $1 {index} $1 {index}"));
    }
    assert_eq!(producer.info("blocked_clients"), "1");
}

#[test]
fn waiters_are_served_before_the_writers_next_request() {
    let fixture = Fixture::new();
    let mut waiters = [(); 3].map(|()| fixture.blocked_in("BZPOPMIN z 0\nZPOPMIN z"));
    fixture.client().check_pipelined(
        "ZADD z 1 a 2 b 3 c => :3 \n ZADD z 0 late GT => -ERR syntax error \n ZPOPMIN z => *0",
    );
    for (waiter, taken) in waiters.iter_mut().zip(["a $1 1", "b $1 2", "c $1 3"]) {
        assert_eq!([waiter.reply(), waiter.reply()], [format!("*3 $1 z $1 {taken}"), "*0".into()]);
    }
}

#[test]
fn a_waiter_gets_the_first_of_pipelined_members_and_not_the_lowest() {
    let fixture = Fixture::new();
    let mut waiter = fixture.blocked_in("BZPOPMIN z 0");
    fixture.client().check_pipelined("ZADD z 2 first => :1 \n ZADD z 1 second => :1");
    assert_eq!(waiter.reply(), "*3 $1 z $5 first $1 2");
}

#[test]
fn a_waiter_sees_only_what_a_transaction_leaves() {
    let fixture = Fixture::new();
    let mut waiter = fixture.blocked_in("BZPOPMIN z 0");
    fixture.client().check(
        "MULTI => +OK \n ZADD z 1 a => +QUEUED \n DEL z => +QUEUED \n EXEC => *2 :1 :1
         SADD z a => :1 \n DEL z => :1
         ZADD y 2 b => :1 \n RENAME y z => +OK",
    );
    assert_eq!(waiter.reply(), "*3 $1 z $1 b $1 2");
}

#[test]
fn the_apps_own_write_wakes_a_waiter_and_the_requests_behind_it() {
    let fixture = Fixture::new();
    let mut waiter = fixture.blocked_in("BZPOPMIN z 0\nZCARD z");
    waiter.send("PING");
    fixture.db.zset("z").insert_many([("a", 1.0), ("b", 2.0)]).unwrap();
    assert_eq!([(); 3].map(|()| waiter.reply()), ["*3 $1 z $1 a $1 1", ":1", "+PONG"]);
}

#[test]
fn a_client_that_leaves_while_blocked_takes_nothing() {
    let fixture = Fixture::new();
    // No pause before the write, so that the server often learns of both at once.
    for round in 0..100 {
        let mut leaver = fixture.blocked_in("BZPOPMIN z 0");
        let mut stayer = fixture.blocked_in("BZPOPMIN z 0");
        if round % 2 == 0 {
            leaver.send("ZPOPMIN z");
        }
        // Dropping is not enough while a child that another test is starting shares the socket.
        leaver.stream().shutdown(Shutdown::Both).unwrap();
        fixture.db.zset("z").insert("a", 1.0).unwrap();
        assert_eq!(stayer.reply(), "*3 $1 z $1 a $1 1");
    }
}

#[test]
fn a_client_that_ends_its_stream_behind_a_pop_is_closed() {
    let fixture = Fixture::new();
    let mut client = fixture.client();
    client.send("PING\nBZPOPMIN z 0\nSADD s a");
    client.stream().shutdown(Shutdown::Write).unwrap();
    assert_eq!(client.rest(), "+PONG\r\n");
    fixture.client().check("ZADD z 1 a => :1 \n KEYS * => *1 $1 z");
}

#[test]
fn a_timeout_follows_the_databases_clock() {
    let fixture = Fixture::new();
    let mut brief = fixture.blocked_in("BZPOPMIN z 1.5");
    let mut patient = fixture.blocked_in("BZPOPMIN z 0");
    fixture.clock.advance(Duration::from_millis(1499));
    assert_eq!(fixture.client().info("blocked_clients"), "2");
    fixture.clock.advance(Duration::from_millis(1));
    assert_eq!(brief.reply(), "*-1");
    fixture.clock.advance(Duration::from_secs(1 << 30));
    brief.check("ZADD z 1 a => :1");
    assert_eq!(patient.reply(), "*3 $1 z $1 a $1 1");
}

#[test]
fn a_timeout_passes_on_the_system_clock() {
    Fixture::serving(Db::in_memory().unwrap()).client().check("BZPOPMIN z 0.01 => *-1");
}
