//! Waiting for the next event.
//!
//! Waking a sleeping thread costs the client more than most requests cost the server. So while
//! events come close together, the loop keeps looking for a moment before it sleeps.

use std::io::{self, ErrorKind};
use std::thread;
use std::time::{Duration, Instant};

use mio::{Events, Poll};

use super::mailbox::Mailbox;

/// A little more than a client on the same machine takes to read a reply and send again.
const SPIN: Duration = Duration::from_micros(50);

#[derive(Default)]
pub(super) struct Idler {
    /// Whether the last wait was so short that spinning would have covered it.
    is_busy: bool,
}

impl Idler {
    /// Returns when there are events or mail, or about when `timeout` has passed.
    pub fn wait(
        &mut self,
        poll: &mut Poll,
        events: &mut Events,
        mailbox: &Mailbox,
        timeout: Option<Duration>,
    ) -> io::Result<()> {
        if timeout == Some(Duration::ZERO) {
            return look(poll, events, timeout);
        }
        let start = Instant::now();
        while self.is_busy && start.elapsed() < SPIN {
            look(poll, events, Some(Duration::ZERO))?;
            if !events.is_empty() || mailbox.has_mail() {
                return Ok(());
            }
            // The client may be waiting for this very processor.
            thread::yield_now();
        }
        look(poll, events, if mailbox.allows_sleep() { timeout } else { Some(Duration::ZERO) })?;
        self.is_busy = start.elapsed() < SPIN;
        Ok(())
    }
}

fn look(poll: &mut Poll, events: &mut Events, timeout: Option<Duration>) -> io::Result<()> {
    match poll.poll(events, timeout) {
        Err(error) if error.kind() == ErrorKind::Interrupted => Ok(()),
        result => result,
    }
}
