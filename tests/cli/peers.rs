//! Redis and Valkey servers that a test starts on loopback.

use std::env;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use redis::Connection;
use tempfile::TempDir;

use crate::fixture::{Process, call, connect};

pub const REDIS: &str = "REDIS_SERVER";
pub const VALKEY: &str = "VALKEY_SERVER";

pub struct Peer {
    _process: Process,
    _dir: TempDir,
    port: u16,
}

fn program(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("set {variable}: see .ci/install-peers")).into()
}

fn free_ports<const N: usize>() -> [u16; N] {
    let listeners = [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    listeners.each_ref().map(|listener| listener.local_addr().unwrap().port())
}

fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let attempt = |_| {
        thread::sleep(Duration::from_millis(20));
        is_done()
    };
    assert!((0..1500).any(attempt), "it is taking too long until {what}");
}

impl Peer {
    /// `variable` names the program.
    pub fn start(variable: &str, args: &str) -> Self {
        Self::start_on(free_ports::<1>()[0], variable, args)
    }

    fn start_on(port: u16, variable: &str, args: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let mut command = Command::new(program(variable));
        command.args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""]);
        command.args(args.split_whitespace()).current_dir(&dir).stdout(Stdio::null());
        let peer = Self { _process: Process(command.spawn().unwrap()), _dir: dir, port };
        wait_until("the server listens", || connect(&peer.url()).is_ok());
        peer
    }

    /// Three primaries that share the slots.
    pub fn cluster(variable: &str) -> [Self; 3] {
        let ports = free_ports::<6>();
        let nodes = [0, 1, 2].map(|node| {
            let args = format!("--cluster-enabled yes --cluster-port {}", ports[3 + node]);
            Self::start_on(ports[node], variable, &args)
        });
        for (node, slots) in nodes.iter().zip(["0 5460", "5461 10922", "10923 16383"]) {
            let meet = format!("CLUSTER MEET 127.0.0.1 {} {}", ports[0], ports[3]);
            node.run(&format!("CLUSTER ADDSLOTSRANGE {slots}\n{meet}"));
        }
        let is_up = |node: &Self| {
            call::<String>(&mut node.connect(), "CLUSTER INFO")
                .unwrap()
                .contains("cluster_state:ok")
        };
        wait_until("the cluster is up", || nodes.iter().all(is_up));
        nodes
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn connect(&self) -> Connection {
        connect(&self.url()).unwrap()
    }

    pub fn run(&self, script: &str) {
        let mut connection = self.connect();
        script.lines().for_each(|line| call(&mut connection, line).unwrap());
    }

    /// redis-cli, set up for this server.
    pub fn cli(&self, args: &str) -> Command {
        let mut command = Command::new(program(REDIS).with_file_name("redis-cli"));
        command
            .args(["-h", "127.0.0.1", "-p", &self.port.to_string()])
            .args(args.split_whitespace());
        command.env_remove("REDISCLI_AUTH");
        command
    }
}
