//! Tests that run part of themselves in a child process.

use std::process::{Command, Stdio};

use zsetdb::{AppendPath, Fsync};

const ROLE: &str = "CRASH_TEST_CHILD";

/// Each fsync policy on each append path.
pub const MODES: [(Fsync, AppendPath); 6] = [
    (Fsync::Always, AppendPath::Automatic),
    (Fsync::Always, AppendPath::PlainWrites),
    (Fsync::EverySecond, AppendPath::Automatic),
    (Fsync::EverySecond, AppendPath::PlainWrites),
    (Fsync::Never, AppendPath::Automatic),
    (Fsync::Never, AppendPath::PlainWrites),
];

/// A command that runs the present test again, in which `orders` returns these.
pub fn command(orders: &[&str]) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let test = std::thread::current().name().expect("a test's thread has its name").to_owned();
    command.args([&test, "--exact", "--include-ignored", "--nocapture"]);
    command.env(ROLE, orders.join("\n")).stdout(Stdio::piped());
    command
}

/// `None` in the parent.
pub fn orders<const N: usize>() -> Option<[String; N]> {
    let orders: Vec<_> = std::env::var(ROLE).ok()?.lines().map(String::from).collect();
    Some(orders.try_into().unwrap())
}
