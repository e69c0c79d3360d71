//! Real clients with their default settings, doing a leaderboard, a queue and a limiter.

use std::env;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use zsetdb::Db;

use crate::fixture::{Fixture, encode};

fn on_disk() -> (Fixture, TempDir) {
    let dir = TempDir::new().unwrap();
    (Fixture::serving(Db::open(&dir).unwrap()), dir)
}

#[test]
#[cfg(feature = "cli")] // For the redis crate.
fn the_redis_crate_works_in_both_versions() -> redis::RedisResult<()> {
    use redis::TypedCommands;

    for options in ["", "?protocol=resp3"] {
        let (fixture, _dir) = on_disk();
        let client = redis::Client::open(format!("redis://{}/{options}", fixture.address()))?;
        let mut redis = client.get_connection()?;

        redis.zadd_multiple("board", &[(120, "ada"), (80, "bob"), (95, "cy")])?;
        assert_eq!(redis.zincr("board", "bob", 50.5)?, 130.5);
        assert_eq!(redis.zrevrank("board", "ada")?, Some(1));
        let top: Vec<(String, f64)> =
            redis::Commands::zrevrange_withscores(&mut redis, "board", 0, 1)?;
        assert_eq!(top, [("bob".into(), 130.5), ("ada".into(), 120.0)]);

        let worker = std::thread::spawn(move || client.get_connection()?.bzpopmin("jobs", 30.0));
        fixture.client().await_info("blocked_clients", 1);
        redis.zadd("jobs", "mail", 7)?;
        assert_eq!(worker.join().unwrap()?, Some(("jobs".into(), "mail".into(), 7.0)));

        let mut admit = |now: i64| {
            redis::transaction(&mut redis, &["hits"], |redis, commit| {
                if redis.zcount("hits", now - 9, "+inf")? >= 2 {
                    return Ok(Some(false));
                }
                commit.zrembyscore("hits", 0, now - 10).zadd("hits", now, now).expire("hits", 60);
                Ok(commit.query::<Option<()>>(redis)?.map(|()| true))
            })
        };
        assert_eq!([admit(1)?, admit(2)?, admit(3)?, admit(11)?], [true, true, false, true]);
    }
    Ok(())
}

/// One of the programs that come with Redis, pointed at the fixture.
fn tool(name: &str, fixture: &Fixture) -> Command {
    let server = PathBuf::from(env::var_os("REDIS_SERVER").unwrap_or("redis-server".into()));
    let mut command = Command::new(server.with_file_name(name));
    command.args(["-h", "127.0.0.1", "-p", &fixture.address().port().to_string()]);
    command
}

/// What the program prints, once it has ended well and without a warning.
#[track_caller]
fn output_of(command: &mut Command, input: impl AsRef<[u8]>) -> String {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_ref()).and_then(|()| file.rewind()).unwrap();
    let output = command.stdin(file).output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && complaint.is_empty(), "{command:?}: {complaint}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs redis-cli"]
fn redis_cli_works_in_both_versions() {
    let script = "ZADD board 120 ada 80 bob\nZINCRBY board 50 bob\nZREVRANGE board 0 -1\n\
                  ZADD jobs 7 mail\nBZPOPMIN jobs 1\n\
                  MULTI\nZREMRANGEBYSCORE hits 0 5\nZADD hits 15 a\nZCARD hits\nEXEC\n";
    for options in [&[][..], &["-3"]] {
        let (fixture, _dir) = on_disk();
        assert_eq!(
            output_of(tool("redis-cli", &fixture).args(options), script).replace('\n', " "),
            "2 130 bob ada 1 jobs mail 7 OK QUEUED QUEUED QUEUED 0 1 1 "
        );
    }
}

#[test]
#[ignore = "needs redis-cli"]
fn redis_cli_loads_scans_and_sizes_up_keys() {
    let (fixture, _dir) = on_disk();
    let cli = |option, input| output_of(tool("redis-cli", &fixture).arg(option), input);
    let load: String = (0..5000).map(|n| format!("ZADD z{} {n} m{n}\n", n % 50)).collect();
    assert!(cli("--pipe", encode(&load)).contains("errors: 0, replies: 5000"));
    assert_eq!(cli("--scan", Vec::new()).lines().count(), 50);
    assert!(cli("--bigkeys", Vec::new()).contains("50 zsets with 5000 members"));
}

#[test]
#[ignore = "needs redis-benchmark"]
fn redis_benchmark_runs_and_every_request_counts() {
    let (fixture, _dir) = on_disk();
    let benchmark = |options: &str| {
        output_of(tool("redis-benchmark", &fixture).arg("-q").args(options.split(' ')), "")
    };
    let report = benchmark("-n 1000 -r 100 -t ping,set,get,sadd,hset,spop,zadd,zpopmin,mset");
    assert_eq!(report.matches("requests per second").count(), 10, "{report}");
    benchmark("-n 8000 -P 16 ZINCRBY board 1 ada");
    assert_eq!(fixture.db.zset("board").score("ada").unwrap(), Some(8000.0));

    benchmark("-n 3000 -r 1000000000 ZADD jobs __rand_int__ job:__rand_int__");
    let queued = fixture.db.zset("jobs").len().unwrap();
    benchmark("-n 2000 BZPOPMIN jobs 1");
    assert_eq!(fixture.db.zset("jobs").len().unwrap(), queued - 2000);

    benchmark("-n 2000 -c 200 INCR hits");
    fixture.client().check("GET hits => $4 2000");
}

#[test]
#[ignore = "needs a Python with redis-py, named by PYTHON"]
fn redis_py_works_in_both_versions() {
    for protocol in ["default", "2", "3"] {
        let (fixture, _dir) = on_disk();
        let mut python = Command::new(env::var_os("PYTHON").unwrap_or("python3".into()));
        python.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/server/redis_py.py"));
        python.args([&fixture.address().port().to_string(), protocol]);
        assert_eq!(output_of(&mut python, ""), "leaderboard\nqueue\nlimiter\ntools\n");
    }
}
