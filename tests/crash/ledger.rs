//! A writer whose every commit can be checked from its number alone.

use zsetdb::{Db, Result};

const ACCOUNTS: u64 = 200;

/// Numbered commits over three keys, so that the count in one key implies all of the others.
pub struct Ledger(pub usize);

impl Ledger {
    fn key(&self, part: &str) -> String {
        format!("{}:{part}", self.0)
    }

    /// Mostly short, and now and then longer than a small segment.
    fn memo(number: u64) -> Vec<u8> {
        let len = if number.is_multiple_of(199) { 100_000 } else { 1 + number % 300 };
        vec![number as u8 | 1; len as usize]
    }

    /// Makes the commit `number`. The first is 1.
    pub fn commit(&self, db: &Db, number: u64) -> Result<()> {
        db.write(|tx| {
            tx.zset(self.key("count")).increment("commits", 1.0)?;
            tx.string(self.key("memo")).set(Self::memo(number))?;
            tx.zset(self.key("accounts"))
                .increment((number % ACCOUNTS).to_string(), number as f64)?;
            Ok(())
        })
    }

    /// Checks that the database holds a whole prefix of the commits, and returns its length.
    pub fn audit(&self, db: &Db) -> u64 {
        let count = db.zset(self.key("count")).score("commits").unwrap().unwrap_or(0.0) as u64;
        let memo = db.string(self.key("memo")).get().unwrap().map(|memo| memo.to_vec());
        assert!(memo == (count > 0).then(|| Self::memo(count)), "the memo of commit {count}");
        for account in 0..ACCOUNTS {
            let sum: u64 = (account..=count).step_by(ACCOUNTS as usize).sum();
            let score = db.zset(self.key("accounts")).score(account.to_string()).unwrap();
            assert_eq!(score, (sum > 0).then_some(sum as f64), "{account} after commit {count}");
        }
        count
    }
}
