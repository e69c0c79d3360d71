//! The group `threads`: many callers at once.

use std::time::Duration;

use anyhow::Result;
use zsetdb::Fsync;

use super::TWICE;
use crate::bench::Bench;
use crate::dataset::Dataset;
use crate::engines::{Op, Product};
use crate::row::{Row, Unit};

const RUN_TIME: Duration = Duration::from_millis(500);

pub fn run(bench: &mut Bench) -> Result<()> {
    let row = |name: String| Row::new(name, Unit::PerSecond, TWICE);
    let alike = [2, 8].map(|threads| {
        let rows = ["rank", "increment"].map(|work| row(format!("{work}, {threads} threads")));
        (threads, rows)
    });
    let mixed = ["4 readers beside a writer: ranks", "4 readers beside a writer: increments"];
    let mixed = mixed.map(|name| row(name.into()));
    if !bench.wants_any(alike.iter().flat_map(|(_, rows)| rows).chain(&mixed)) {
        return Ok(());
    }
    let (data, duration) = (bench.scaled_data(Dataset::of(1_000_000)), bench.scaled_time(RUN_TIME));
    let ranks: Vec<_> = (0..data.len).map(|index| data.any(Op::Rank, index)).collect();
    let increments: Vec<_> = (0..data.len).map(|index| data.increment(index)).collect();
    for product in bench.products(Product::EMBEDDED) {
        let dir = bench.fresh_dir()?;
        let engine = product.open(dir.path(), Fsync::EverySecond)?;
        engine.load(&data)?;
        for (threads, rows) in &alike {
            for (row, calls) in rows.iter().zip([&ranks, &increments]) {
                if bench.wants(row) {
                    bench.record(row, product, engine.calls_per_second(calls, *threads, duration)?);
                }
            }
        }
        let (reads, writes) = std::thread::scope(|scope| {
            let writer = scope.spawn(|| engine.calls_per_second(&increments, 1, duration));
            (engine.calls_per_second(&ranks, 4, duration), writer.join().unwrap())
        });
        bench.record(&mixed[0], product, reads?);
        bench.record(&mixed[1], product, writes?);
    }
    Ok(())
}
