//! Sends mail from a queue: a reminder, a cancelled job, retries, a dead letter and a clean stop.
//!
//! `cargo run --example delay_queue`

use std::thread;
use std::time::Duration;

use zsetdb::queue::{Due, Job, Retry};
use zsetdb::{Db, DelayQueue, Result, Wait};

const LEASE: Duration = Duration::from_secs(30);
const MOMENT: Duration = Duration::from_millis(100);

fn main() -> Result<()> {
    let db = Db::in_memory()?;
    let mail = DelayQueue::new(&db, "mail").max_attempts(3).backoff(MOMENT, MOMENT * 10);

    mail.push("ada@example.com", Due::NOW)?;
    mail.push("not an address", Due::NOW)?;
    mail.push_with_id("remind:bob", "bob@example.com", MOMENT * 2)?;
    mail.push_with_id("remind:cy", "cy@example.com", MOMENT * 2)?;
    if !mail.push_with_id("remind:bob", "bob@example.com", Due::NOW)? {
        println!("Bob's reminder is already queued.");
    }
    mail.cancel("remind:cy")?;

    thread::scope(|scope| {
        let worker = scope.spawn(|| work(&mail));
        thread::sleep(MOMENT * 10);
        mail.stop_claiming();
        worker.join().expect("the worker panicked")
    })?;

    for job in mail.dead(0, 10)? {
        println!("Dead after {} attempts: {:?}, {}.", job.attempts, job.payload, job.error);
    }
    println!("{:?}", mail.counts()?);
    db.close()
}

fn work(mail: &DelayQueue) -> Result<()> {
    while let Some(job) = mail.wait_claim(LEASE, Wait::forever())? {
        if let Err(error) = send(&job) {
            if let Retry::At(_) = mail.retry(&job.receipt, error)? {
                println!(
                    "Attempt {} at {:?} failed; it will be retried.",
                    job.attempt, job.payload
                );
            }
        } else {
            mail.ack(&job.receipt)?;
        }
    }
    Ok(())
}

fn send(job: &Job) -> Result<(), &'static str> {
    if !job.payload.contains(&b'@') {
        return Err("the address has no @");
    }
    println!("Sent to {}.", job.payload);
    Ok(())
}
