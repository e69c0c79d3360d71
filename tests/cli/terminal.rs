//! A pseudo-terminal to run a program on.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Command;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::fixture::Process;

const PATIENCE: Duration = Duration::from_secs(30);

pub struct Terminal {
    process: Process,
    keyboard: File,
    screen: Receiver<Vec<u8>>,
    unread: Vec<u8>,
}

impl Terminal {
    pub fn start(mut command: Command) -> Self {
        let controller = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        fcntl_setfd(&controller, FdFlags::CLOEXEC).unwrap();
        grantpt(&controller).and_then(|()| unlockpt(&controller)).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let device =
            rustix::fs::open(ptsname(&controller, []).unwrap(), flags, Mode::empty()).unwrap();
        let copy = || device.try_clone().unwrap();
        let process = Process(command.stdin(copy()).stdout(copy()).stderr(copy()).spawn().unwrap());

        let (keyboard, (shown, screen)) = (File::from(controller), mpsc::channel());
        let mut reader = keyboard.try_clone().unwrap();
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                let _ =
                    shown.send(buffer[..count].iter().copied().filter(|&it| it != b'\r').collect());
            }
        });
        Self { process, keyboard, screen, unread: Vec::new() }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for `text`, and skips what came before it.
    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        loop {
            if let Some(at) = memchr::memmem::find(&self.unread, text.as_bytes()) {
                self.unread.drain(..at + text.len());
                return self;
            }
            match self.screen.recv_timeout(PATIENCE) {
                Ok(more) => self.unread.extend(more),
                Err(_) => panic!("no {text:?} in {}", self.unread.escape_ascii()),
            }
        }
    }

    /// Waits for the program to end, and returns its exit code and the rest of its output.
    pub fn end(mut self) -> (Option<i32>, String) {
        loop {
            match self.screen.recv_timeout(PATIENCE) {
                Ok(more) => self.unread.extend(more),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => panic!("stuck at {}", self.unread.escape_ascii()),
            }
        }
        (self.process.0.wait().unwrap().code(), String::from_utf8(self.unread).unwrap())
    }
}
