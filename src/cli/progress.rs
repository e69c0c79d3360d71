//! Progress bars. They show only on a terminal, and only once work has lasted a moment.

use std::io::{IsTerminal, stderr};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const DELAY: Duration = Duration::from_millis(300);
const TICK: Duration = Duration::from_millis(100);

/// Dropping it clears the bar.
pub struct Progress {
    pub bar: ProgressBar,
    painter: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    /// For work of unknown size.
    pub fn spinner(doing: &'static str) -> Self {
        Self::start(doing, "{spinner} {prefix} {elapsed}", 0)
    }

    /// For reading `total` bytes.
    pub fn bytes(doing: &'static str, total: u64) -> Self {
        Self::start(doing, "{spinner} {prefix} [{bar:25}] {bytes}/{total_bytes} {elapsed}", total)
    }

    /// For work on `total` keys.
    pub fn keys(doing: &'static str, total: u64) -> Self {
        let template = "{spinner} {prefix} [{bar:25}] {human_pos}/{human_len} keys {elapsed} {msg}";
        Self::start(doing, template, total)
    }

    /// Shows how far work on a large key has come.
    pub fn within_key(&self, done: usize, all: usize) {
        let share = (done < all).then(|| format!("({}% of a large key)", done * 100 / all));
        self.bar.set_message(share.unwrap_or_default());
    }

    fn start(doing: &'static str, template: &str, total: u64) -> Self {
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        let bar = ProgressBar::hidden().with_style(style.progress_chars("=> ")).with_prefix(doing);
        bar.set_length(total);
        let painter = stderr().is_terminal().then(|| {
            let ((stop, stopped), bar) = (mpsc::channel(), bar.clone());
            let goes_on = move |wait| stopped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
            let paint = move || {
                if goes_on(DELAY) {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                    while goes_on(TICK) {
                        bar.tick();
                    }
                    bar.finish_and_clear();
                }
            };
            (stop, thread::spawn(paint))
        });
        Self { bar, painter }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((stop, painter)) = self.painter.take() {
            drop(stop);
            let _ = painter.join();
        }
    }
}
