//! The groups of rows, in the order that they run and are reported.

mod bulk;
mod cli;
mod commands;
mod durability;
mod jobs;
mod latency;
mod memory;
mod recovery;
mod server;
mod soak;
mod threads;
mod typed;

use anyhow::{Result, ensure};

use crate::bench::{Bench, Selector};
use crate::engines::{Product, Unable};
use crate::row::{Row, Target};

const TWICE: &[Target] = &[Target::Peers(2.0)];
/// Too long for the default run.
const SOAK: &str = "soak";

pub struct Group {
    pub name: &'static str,
    pub title: &'static str,
    /// What stands above the group's table in the docs.
    pub method: &'static str,
    pub run: fn(&mut Bench) -> Result<()>,
}

pub const GROUPS: &[Group] = &[
    Group {
        name: "core",
        title: "One sorted set",
        method: "An increment moves its member far, so it pays for two searches. The top 10 is an \
                 owned list.",
        run: typed::core,
    },
    Group {
        name: "memory",
        title: "Memory",
        method: "Growth of the resident heap (`RssAnon`) of a fresh process that is filled one \
                 member at a time, so the allocator's waste counts.",
        run: memory::run,
    },
    Group {
        name: "recovery",
        title: "Snapshots, opening and closing",
        method: "A fresh process opens files that are in the page cache; for the servers it is the \
                 loading time in their log. The replayed log holds 1M inserts and 250,000 \
                 increments, one commit each.",
        run: recovery::run,
    },
    Group {
        name: "durability",
        title: "Fsync policies and append paths",
        method: "Increments on 1,000 members. Under `Always` each caller waits for its sync, the \
                 servers' callers are clients of `redis-benchmark`, and the bare loop is a group \
                 commit with no engine: write and `fdatasync` on a preallocated file.",
        run: durability::run,
    },
    Group {
        name: "latency",
        title: "Latency at a fixed rate",
        method: "Writes arrive at 100,000 a second beside a set of 10M members, and are timed from \
                 their intended start. \
                 The longest call is timed from its real start: it bounds how long the lock was \
                 held, and includes what the scheduler took. The idle run is the same stream of \
                 calls with nothing beside it. The union is of 1M and 0.5M members, and as one \
                 commit it holds the lock throughout.",
        run: latency::run,
    },
    Group {
        name: "sizes",
        title: "Sizes",
        method: "Each call goes to a random member of a random key.",
        run: typed::sizes,
    },
    Group {
        name: "huge",
        title: "Ten million members",
        method: "The set is loaded in score order, then read and changed at random.",
        run: typed::huge,
    },
    Group {
        name: "shapes",
        title: "Members, scores and access patterns",
        method: "One sorted set of 200,000 members.",
        run: typed::shapes,
    },
    Group {
        name: "threads",
        title: "Threads",
        method: "Calls a second from all threads together, on one set of 1M members.",
        run: threads::run,
    },
    Group {
        name: "bulk",
        title: "Transactions and bulk calls",
        method: "The transaction runs on 200,000 members, as MULTI and EXEC on the servers. The \
                 other rows run on 1M members, 1,000 to a bulk call.",
        run: bulk::run,
    },
    Group {
        name: "commands",
        title: "Every command",
        method: "Through `db.execute`. Small is 2,000 keys of 16 members, large one key of 100,000. \
                 A range has up to ten members, and the second input of a union, intersection or \
                 difference is half as large as the first. What a write changes is put back, \
                 untimed. The target is 2x, or 1x where the best peer takes under 200 ns.",
        run: commands::every_command,
    },
    Group {
        name: "algebra",
        title: "Unions and intersections",
        method: "Of 1M and 0.5M members, which have 250,000 in common.",
        run: commands::algebra,
    },
    Group {
        name: "jobs",
        title: "Leaderboard, queue, limiter and autocomplete",
        method: "On 200,000 players, jobs or terms, and 2,000 limiter keys. Redis and Valkey run \
                 each job as a Lua script, even where one command would do. The scripts and the \
                 SQL are in `benches/compare/src/engines/jobs`; they leave out the limiter's retry \
                 times and the order of jobs due together. SQLite must count rows to find a place.",
        run: jobs::beside_peers,
    },
    Group {
        name: "job-costs",
        title: "What the jobs cost",
        method: "A submit may cost 1.3 times an increment. A queue a thousand times as long may \
                 cost twice as much, for its cache misses. Memory is read three seconds after \
                 the limiter's last window has ended. What is in use comes from `stats()`; the \
                 resident heap also counts freed memory that the allocator keeps.",
        run: jobs::costs,
    },
    Group {
        name: "server",
        title: "The server",
        method: "Requests a second from `redis-benchmark -r 1000000 -c CONNECTIONS` on loopback, \
                 against 1M members, under `everysec`; the `always` rows use 100,000 members. \
                 Pipelined is `-c 8 -P 128`. Client and server share the machine, and without \
                 a pipeline system calls set the pace: the rate of PING shows that floor.",
        run: server::run,
    },
    Group {
        name: "cli",
        title: "The command line",
        method: "Each program is timed from start to exit, under `always`. `zsetdb` opens and \
                 closes the database each time, while the peers' figures are for `redis-cli` \
                 (with `--pipe` for the script) and a server that is already running.",
        run: cli::run,
    },
    Group {
        name: SOAK,
        title: "Long churn",
        method: "Inserts, increments and removals at full speed keep a set at 1M members, with \
                 snapshots at their default settings. Not part of the default run.",
        run: soak::run,
    },
];

pub fn help() -> String {
    let groups = GROUPS.iter().map(|group| format!("  {:12}{}\n", group.name, group.title));
    format!(
        "Groups:\n{}\nRedis and Valkey are the programs that REDIS_SERVER and VALKEY_SERVER name, \
         or else those in PATH.\n`.ci/install-peers` installs both.",
        groups.collect::<String>()
    )
}

pub fn select(selectors: &[Selector]) -> Result<Vec<&'static Group>> {
    for Selector { group: name, .. } in selectors {
        let is_known = GROUPS.iter().any(|group| group.name == name);
        ensure!(is_known, "there is no group `{name}`\n\n{}", help());
    }
    let is_selected = |group: &&Group| match selectors {
        [] => group.name != SOAK,
        _ => selectors.iter().any(|selector| selector.group == group.name),
    };
    Ok(GROUPS.iter().filter(is_selected).collect())
}

/// Turns a peer's [`Unable`] into a note on the row.
fn excuse<T>(bench: &mut Bench, row: &Row, product: Product, outcome: Result<T>) -> Result<()> {
    match outcome {
        Err(error) if product != Product::Zsetdb && error.is::<Unable>() => {
            bench.note(row, format!("{product} {error}"));
            Ok(())
        }
        other => other.map(drop),
    }
}
