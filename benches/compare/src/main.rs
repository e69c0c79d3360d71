//! Times zsetdb beside its peers, on the same operations in one run.
//!
//! `groups` describes the rows, `engines` adapts each product to one trait, `workload` times a
//! row on an engine, and `report` turns the figures into tables and a chart.

mod answers;
mod bench;
mod dataset;
mod engines;
mod groups;
mod machine;
mod probe;
mod report;
mod row;
mod workload;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Parser;

use bench::{Bench, Options};
use report::Results;

#[derive(Parser)]
#[command(name = "benches/run", about, after_help = groups::help())]
struct Arguments {
    #[command(flatten)]
    options: Options,
    /// Where the figures are saved, unless --only or --quick is given [default: benches/results.json]
    #[arg(long, value_name = "FILE")]
    results: Option<PathBuf>,
    /// Run nothing; write the saved figures to docs/performance.md and docs/performance.svg
    #[arg(long)]
    publish: bool,
    /// Take one reading in this fresh process
    #[arg(long, hide = true)]
    probe: Option<String>,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if let Some(probe) = &arguments.probe {
        return probe::answer(probe);
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let path = arguments.results.unwrap_or_else(|| root.join("benches/results.json"));
    let results = Results::load(&path)?;
    if arguments.publish {
        report::update_page(&root.join("docs/performance.md"), &results)?;
        return Ok(std::fs::write(root.join("docs/performance.svg"), report::chart(&results)?)?);
    }
    run(&arguments.options, results, &path)
}

fn run(options: &Options, mut results: Results, path: &Path) -> Result<()> {
    let is_partial = !options.only.is_empty();
    let mut measured = Vec::new();
    let mut faults = Vec::new();
    for group in groups::select(&options.selectors)? {
        let started = std::time::Instant::now();
        let mut bench = Bench::new(group.name, options);
        let runs_every_row = bench.wants_every_row();
        (group.run)(&mut bench).with_context(|| format!("the group `{}` failed", group.name))?;
        let (mut rows, group_faults) = bench.finish();
        ensure!(!rows.is_empty() || is_partial, "no row of `{}` matches", group.name);
        if is_partial && !options.quick {
            results.lend_figures(group.name, &mut rows, &options.only);
        }
        println!("\n{} ({:.0?})\n{}", group.title, started.elapsed(), report::text_table(&rows));
        if !is_partial && !options.quick && group_faults.is_empty() {
            results.setting = machine::describe(&options.dir);
            if runs_every_row {
                results.forget(group.name);
            }
            results.merge(group.name, rows.clone());
            results.save(path)?;
        }
        measured.extend(rows);
        faults.extend(group_faults);
    }
    println!("{}", report::summary(&measured));
    ensure!(faults.is_empty(), "the products' answers differ:\n{}", faults.join("\n"));
    Ok(())
}
