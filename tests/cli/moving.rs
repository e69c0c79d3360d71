//! Moving data between zsetdb and real servers.

use crate::fixture::{Run, Sandbox};
use crate::peers::{Peer, REDIS, VALKEY};
use crate::transfer::{Contents, assert_same, contents, sample};

/// A database called `db` with the sample, imported from Redis, and what Redis held.
fn imported() -> (Sandbox, Contents) {
    let (sandbox, redis) = (Sandbox::new(), Peer::start(REDIS, ""));
    redis.run(&sample());
    sandbox.run(&format!("import db --from {}", redis.url())).succeeds();
    let expected = contents(&mut redis.connect());
    assert_eq!(expected.len(), 2510);
    (sandbox, expected)
}

#[test]
#[ignore = "needs Redis and Valkey"]
fn redis_to_zsetdb_to_valkey_changes_nothing() {
    let ((sandbox, expected), valkey) = (imported(), Peer::start(VALKEY, ""));
    sandbox.run(&format!("export db --to {}", valkey.url())).succeeds();
    assert_same(&contents(&mut valkey.connect()), &expected);

    valkey.run("FLUSHALL");
    let stream = sandbox.file("stream", &sandbox.run("export db").succeeds().stdout);
    assert!(Run::of(valkey.cli("--pipe").stdin(stream)).succeeds().text().contains("errors: 0"));
    assert_same(&contents(&mut valkey.connect()), &expected);
}

#[test]
#[ignore = "needs Redis and Valkey"]
fn to_a_cluster_and_back_changes_nothing() {
    let (sandbox, expected) = imported();
    for product in [REDIS, VALKEY] {
        let nodes = Peer::cluster(product);
        let export = format!("export db --to {}", nodes[1].url());
        sandbox.run(&export).exits(0, "to the cluster");
        sandbox.run(&export).exits(7, "left out 2,510 keys");
        sandbox.run(&format!("{export} --overwrite")).succeeds();
        let shares = nodes.each_ref().map(|node| contents(&mut node.connect()));
        assert!(shares.iter().all(|share| !share.is_empty()));
        assert_same(&shares.into_iter().flatten().collect(), &expected);

        sandbox.run(&format!("import {product} --from {}", nodes[2].url())).succeeds();
        nodes[0].run("ACL SETUSER ada on >hunter2 ~* +@read");
        let as_reader = nodes[0].url().replace("://", "://ada:hunter2@");
        sandbox.run(&format!("import one-third --from {as_reader}")).exits(6, "NOPERM");
        let back = sandbox.serve(product);
        assert_same(&contents(&mut crate::fixture::connect(&back.url()).unwrap()), &expected);
    }
}

#[test]
#[ignore = "needs Redis and Valkey"]
fn import_reports_what_it_cannot_represent() {
    for product in [REDIS, VALKEY] {
        let (sandbox, peer) = (Sandbox::new(), Peer::start(product, ""));
        peer.run("RPUSH jobs a\nXADD events * f v\nHSET plain f v\nHSET session f v");
        peer.run(&format!("HEXPIRE session 1000 FIELDS 1 f\nSET {} v", "k".repeat(2 << 20)));
        peer.run("SELECT 2\nSET elsewhere v");
        let run = sandbox.run(&format!("import db --from {}", peer.url()));
        run.exits(7, "copied 2 keys");
        run.exits(7, "left out 1 key (\"jobs\"): the type \"list\"");
        run.exits(7, "left out 1 key (\"events\"): the type \"stream\"");
        run.exits(7, "kkk\"...): past zsetdb's size limits");
        run.exits(7, "the fields of 1 key (\"session\") lost their deadlines");
        run.exits(7, "database 2 has 1 key too");
        sandbox.run(&format!("import db --from {}/2", peer.url())).succeeds();
        sandbox.run("exec db EXISTS plain session elsewhere").prints("3\n");
    }
}

#[test]
#[ignore = "needs Redis"]
fn a_user_who_may_only_read_can_import_from_a_server_without_pexpiretime() {
    let (sandbox, redis) =
        (Sandbox::new(), Peer::start(REDIS, "--rename-command PEXPIRETIME hidden"));
    redis.run("HSETEX h EX 1000 FIELDS 1 f v");
    redis.run("SET k v EX 1000\nACL SETUSER ada on >hunter2 ~* +@read");
    let url = redis.url().replace("://", "://ada:hunter2@");
    sandbox.run(&format!("import db --from {url}")).exits(0, "lost their deadlines");
    let seconds: u32 = sandbox.run("exec db TTL k").text().trim().parse().unwrap();
    assert!((900..=1000).contains(&seconds), "{seconds}");
}

#[test]
#[ignore = "needs Redis"]
fn a_key_of_few_but_large_elements_is_read_in_pieces() {
    let (sandbox, redis) = (Sandbox::new(), Peer::start(REDIS, ""));
    let fields = (0..100).map(|field| format!("HSET h {field} {}\n", "v".repeat(100_000)));
    redis.run(&fields.collect::<String>());
    sandbox.run(&format!("import db --from {}", redis.url())).succeeds();
    sandbox.run("exec db HLEN h").prints("100\n");
    assert!(sandbox.run("info db --json").json()["commits"].as_u64() > Some(5));
}

#[test]
#[ignore = "needs Redis"]
fn export_fails_when_the_server_runs_out_of_memory() {
    let (sandbox, redis) = (Sandbox::with(&sample()), Peer::start(REDIS, "--maxmemory 1"));
    sandbox.run(&format!("export db --to {}", redis.url())).exits(6, "OOM");
}
