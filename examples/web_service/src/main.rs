//! An axum service that limits each player's requests, queues their points, and ranks them.
//!
//! ```text
//! cd examples/web_service && cargo run [DIR [PORT]]
//! curl -X POST localhost:3000/players/ada/points/50
//! curl localhost:3000/top
//! ```
//!
//! Ctrl-C or SIGTERM stops it cleanly. Points that are still queued are awarded by the next run.

use std::error::Error;
use std::thread;
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use tokio::net::TcpListener;
use tokio::task::spawn_blocking;
use zsetdb::leaderboard::Scoring;
use zsetdb::limiter::AtCap;
use zsetdb::queue::Job;
use zsetdb::{Db, DelayQueue, Leaderboard, Quota, RateLimiter, Wait};

const PER_PLAYER: Quota = Quota::sliding_window(5, Duration::from_secs(10));
/// Points count after this long, in which a moderator could cancel their job.
const REVIEW: Duration = Duration::from_secs(1);
const LEASE: Duration = Duration::from_secs(30);

#[derive(Clone)]
struct Game {
    db: Db,
    board: Leaderboard,
    awards: DelayQueue,
    limiter: RateLimiter,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let dir = args.next().unwrap_or("web_service.db".into());
    let port = args.next().map_or(Ok(3000), |port| port.parse())?;
    let listener = TcpListener::bind(("127.0.0.1", port)).await?;

    let db = Db::open(dir)?;
    let game = Game {
        board: Leaderboard::new(&db, "points").scoring(Scoring::Sum),
        awards: DelayQueue::new(&db, "awards"),
        limiter: RateLimiter::new(&db, "players").max_keys(100_000, AtCap::DenyNew),
        db,
    };
    // A worker sleeps for long, so it gets a thread of its own.
    let worker = thread::spawn({
        let game = game.clone();
        move || game.work().inspect_err(|error| eprintln!("The worker stopped: {error}"))
    });

    let routes = Router::new()
        .route("/players/{player}/points/{points}", post(add_points))
        .route("/top", get(top))
        .with_state(game.clone());
    let stop = stop_signal()?;
    println!("Listening on http://{}", listener.local_addr()?);
    axum::serve(listener, routes).with_graceful_shutdown(stop).await?;

    // The requests have been answered. The worker finishes its job, and only then is it safe to close.
    game.awards.stop_claiming();
    spawn_blocking(move || {
        worker.join().expect("the worker panicked")?;
        println!("Stopping with {:?}", game.awards.counts()?);
        game.db.close()
    })
    .await??;
    Ok(())
}

async fn add_points(
    State(game): State<Game>,
    Path((player, points)): Path<(String, u32)>,
) -> Response {
    answer(move || {
        // One commit, so that the quota is used only if the job is queued.
        game.db.write(|tx| {
            let decision = game.limiter.within(tx).acquire(&player, PER_PLAYER)?;
            if !decision.allowed {
                let seconds = decision.retry_after.as_millis().div_ceil(1000).to_string();
                let headers = [(header::RETRY_AFTER, seconds)];
                return Ok((StatusCode::TOO_MANY_REQUESTS, headers).into_response());
            }
            let id = game.awards.within(tx).push(format!("{points} {player}"), REVIEW)?;
            Ok((StatusCode::ACCEPTED, format!("{id}\n")).into_response())
        })
    })
    .await
}

async fn top(State(game): State<Game>) -> Response {
    answer(move || {
        let rows = game.board.top(10)?;
        let lines =
            rows.iter().map(|row| format!("{} {:?} {}\n", row.place, row.player, row.score));
        Ok(lines.collect::<String>().into_response())
    })
    .await
}

/// Calls can wait for the lock or the disk, so they run off the async threads.
async fn answer(work: impl FnOnce() -> zsetdb::Result<Response> + Send + 'static) -> Response {
    spawn_blocking(work).await.expect("the handler panicked").unwrap_or_else(|error| {
        eprintln!("A request failed: {error}");
        StatusCode::INTERNAL_SERVER_ERROR.into_response()
    })
}

impl Game {
    fn work(&self) -> zsetdb::Result<()> {
        while let Some(job) = self.awards.wait_claim(LEASE, Wait::forever())? {
            if let Err(error) = self.award(&job) {
                self.awards.retry(&job.receipt, error)?;
            }
        }
        Ok(())
    }

    /// The ack and the points are one commit, so even a crash cannot award them twice.
    fn award(&self, job: &Job) -> Result<(), Box<dyn Error>> {
        let (points, player) = job.payload.to_str()?.split_once(' ').ok_or("not an award")?;
        self.db.try_write(|tx| {
            if self.awards.within(tx).ack(&job.receipt)? {
                self.board.within(tx).submit(player, points.parse::<u32>()?)?;
            }
            Ok(())
        })
    }
}

#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
