//! Limits logins by user and by address together, and uploads by their size.
//!
//! `cargo run --example rate_limiter`

use std::time::Duration;

use zsetdb::limiter::{AtCap, Denial, Limit};
use zsetdb::{Db, Quota, RateLimiter, Result};

const MINUTE: Duration = Duration::from_secs(60);
const PER_USER: Quota = Quota::sliding_window(2, MINUTE);
const PER_ADDRESS: Quota = Quota::gcra(3, MINUTE);
const MEGABYTES: Quota = Quota::gcra(100, MINUTE);

fn main() -> Result<()> {
    let db = Db::in_memory()?;

    let logins = RateLimiter::new(&db, "login").max_keys(100_000, AtCap::DenyNew);
    for user in ["ada", "ada", "ada", "bob", "cy"] {
        let limits = [Limit::new(user, PER_USER), Limit::new("203.0.113.7", PER_ADDRESS)];
        let decision = logins.acquire_all(&limits)?;
        let wait = decision.retry_after;
        match decision.denied_by {
            None => println!("{user}: allowed, {} left", decision.remaining),
            Some(Denial::Limit(0)) => println!("{user}: too many for this user, wait {wait:.0?}"),
            Some(Denial::Limit(_)) => {
                println!("{user}: too many from this address, wait {wait:.0?}")
            }
            Some(Denial::KeyCap) => println!("{user}: too many callers, wait {wait:.0?}"),
        }
    }

    let uploads = RateLimiter::new(&db, "upload");
    for size in [60, 60, 30, 500] {
        match uploads.acquire_n("ada", MEGABYTES, size) {
            Ok(it) if it.allowed => println!("{size} MB: allowed, {} MB left", it.remaining),
            Ok(it) => println!("{size} MB: denied, wait {:.0?}", it.retry_after),
            Err(error) => println!("{size} MB: {error}"),
        }
    }
    db.close()
}
