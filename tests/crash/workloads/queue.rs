//! A delay queue: no job is lost or in two states, receipts outlast a crash, and work that commits
//! with its ack is done exactly once.

use std::collections::BTreeMap;
use std::time::Duration;

use zsetdb::queue::Receipt;
use zsetdb::{Db, DelayQueue, Result, Select, Timestamp, Tx};

use crate::harness::{Dice, Workload};

const IDS: [&str; 5] = ["a", "b", "c", "d", "e"];
const MAX_ATTEMPTS: u16 = 2;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Queue {
    jobs: BTreeMap<String, Job>,
    done: u64,
}

#[derive(Clone, Debug, PartialEq)]
struct Job {
    payload: Vec<u8>,
    attempts: u16,
    stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Waiting { due: Timestamp },
    Leased { until: Timestamp, token: u64 },
    Dead,
}

impl Job {
    fn end_attempt(&mut self, due: Timestamp) {
        let has_more = self.attempts < MAX_ATTEMPTS;
        self.stage = if has_more { Stage::Waiting { due } } else { Stage::Dead };
    }

    fn due(&self) -> Option<Timestamp> {
        if let Stage::Waiting { due } = self.stage { Some(due) } else { None }
    }
}

impl Queue {
    /// The token is random, so the model takes it from the queue, before the commit.
    fn claim(&mut self, queue: &DelayQueue, tx: &Tx<'_>, lease: Duration) -> Result<()> {
        let now = tx.now();
        for job in self.jobs.values_mut() {
            match job.stage {
                Stage::Leased { until, .. } if until <= now => job.end_attempt(until),
                _ => {}
            }
        }
        let first_due = self.jobs.values().filter_map(Job::due).min().filter(|due| *due <= now);
        let claimed = queue.within(tx).claim(lease)?;
        assert_eq!(claimed.is_some(), first_due.is_some());
        let Some(claimed) = claimed else { return Ok(()) };
        let job = self.jobs.get_mut(&claimed.id().to_string()).expect("it was pushed");
        assert_eq!((job.due(), &job.payload), (first_due, &claimed.payload.to_vec()));
        job.attempts += 1;
        job.stage = Stage::Leased { until: now + lease, token: claimed.receipt.token };
        Ok(())
    }
}

impl Workload for Queue {
    type View = Self;

    fn step(&mut self, db: &Db, dice: &mut Dice, now: Timestamp) -> Result<()> {
        let queue = DelayQueue::new(db, "mail").max_attempts(MAX_ATTEMPTS.into());
        let (id, due) = (dice.pick(&IDS), now + Duration::from_millis(dice.pick(&[0, 0, 10, 500])));
        let receipt = |token| Receipt { id: id.into(), token };
        let stage = self.jobs.get(id).map(|job| job.stage);
        let succeeded = match (dice.below(8), stage, self.jobs.get_mut(id)) {
            (0..6, _, None) => {
                let payload = vec![dice.below(256) as u8; dice.pick(&[0, 5, 300])];
                let job = Job { payload, attempts: 0, stage: Stage::Waiting { due } };
                queue.push_with_id(id, &self.jobs.entry(id.into()).or_insert(job).payload, due)?
            }
            (0, ..) => {
                self.jobs.remove(id);
                queue.cancel(id)?
            }
            (1..4, Some(Stage::Leased { token, .. }), _) => db.write(|tx| {
                self.jobs.remove(id);
                self.done += 1;
                tx.zset("done").increment("jobs", 1.0)?;
                queue.within(tx).ack(&receipt(token))
            })?,
            (4..7, Some(Stage::Leased { token, .. }), Some(job)) => {
                job.end_attempt(due);
                queue.retry_at(&receipt(token), "it failed", due)? != zsetdb::queue::Retry::Stale
            }
            (1..5, Some(Stage::Dead), Some(job)) => {
                (job.attempts, job.stage) = (0, Stage::Waiting { due });
                queue.requeue(id, due)?
            }
            _ => {
                let lease = Duration::from_millis(dice.pick(&[1, 300, 60_000]));
                return db.write(|tx| self.claim(&queue, tx, lease));
            }
        };
        assert!(succeeded, "the queue does not know the job {id} as {stage:?}");
        Ok(())
    }

    fn expected(&self, _: Timestamp) -> Self {
        self.clone()
    }

    /// Reads the keys that `docs/queue.md` describes, since the queue's own reads hide attempts.
    fn observe(db: &Db) -> Result<Self> {
        db.read(|view| {
            let key = |part: &str| format!("queue:4:mail:{part}");
            let (records, mut jobs) = (view.hash(key("jobs")), BTreeMap::new());
            for part in ["waiting", "leased", "dead"] {
                for entry in view.zset(key(part)).iter(Select::all())? {
                    let time = Timestamp::from_millis(entry.score as i64);
                    let stage = match part {
                        "waiting" => Stage::Waiting { due: time },
                        "leased" => Stage::Leased { until: time, token: entry.subscore },
                        _ => Stage::Dead,
                    };
                    let payload = records.get(entry.member)?.expect("a record")[16..].to_vec();
                    let job = Job { payload, attempts: entry.subscore as u16, stage };
                    assert_eq!(jobs.insert(entry.member.to_string(), job), None, "in two states");
                }
            }
            assert_eq!(records.len()?, jobs.len(), "a job is in no state");
            Ok(Self { jobs, done: view.zset("done").score("jobs")?.unwrap_or(0.0) as u64 })
        })
    }
}
