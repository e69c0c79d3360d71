//! A server on a free port, and a client that shows replies as they were sent.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use zsetdb::Db;
use zsetdb::command::split_line;
use zsetdb::server::{Limits, Server, ServerBuilder};
use zsetdb::testing::FakeClock;

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub struct Fixture {
    pub server: Server,
    pub db: Db,
    pub clock: FakeClock,
}

pub fn on_loopback() -> ServerBuilder {
    Server::builder().tcp((Ipv4Addr::LOCALHOST, 0))
}

impl Fixture {
    pub fn new() -> Self {
        Self::with(on_loopback())
    }

    pub fn with_limits(limits: Limits) -> Self {
        Self::with(on_loopback().limits(limits))
    }

    pub fn with(builder: ServerBuilder) -> Self {
        let clock = FakeClock::default();
        let db = Db::builder().clock(clock.clone()).in_memory().unwrap();
        Self { server: builder.serve(&db).unwrap(), db, clock }
    }

    /// Serves a database that does not follow the fixture's clock.
    pub fn serving(db: Db) -> Self {
        Self { server: on_loopback().serve(&db).unwrap(), db, clock: FakeClock::default() }
    }

    pub fn address(&self) -> SocketAddr {
        self.server.address().unwrap()
    }

    pub fn client(&self) -> Client {
        Client::connect(self.address())
    }

    /// A client that is blocked in `command` by the time this returns.
    pub fn blocked_in(&self, command: &str) -> Client {
        let (mut client, mut observer) = (self.client(), self.client());
        let before: usize = observer.info("blocked_clients").parse().unwrap();
        client.send(command);
        observer.await_info("blocked_clients", before + 1);
        client
    }
}

pub struct Client(BufReader<TcpStream>);

/// The lines as arrays of bulk strings.
pub fn encode(lines: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    for args in lines.lines().map(|line| split_line(line.as_bytes()).unwrap()) {
        write!(bytes, "*{}\r\n", args.len()).unwrap();
        for arg in args {
            write!(bytes, "${}\r\n", arg.len()).unwrap();
            bytes.extend(arg.iter().chain(b"\r\n"));
        }
    }
    bytes
}

impl Client {
    pub fn connect(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_write_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(stream))
    }

    pub fn stream(&self) -> &TcpStream {
        self.0.get_ref()
    }

    pub fn send_raw(&mut self, bytes: impl AsRef<[u8]>) {
        self.stream().write_all(bytes.as_ref()).unwrap();
    }

    /// Sends a request for each line, all in one write.
    pub fn send(&mut self, lines: &str) {
        self.send_raw(encode(lines));
    }

    /// The next reply, with a space for each line end inside it.
    #[track_caller]
    pub fn reply(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        let mut reply = line.strip_suffix("\r\n").expect("the connection has closed").to_owned();
        match (reply.as_bytes()[0], reply[1..].parse::<usize>()) {
            (b'$' | b'=', Ok(length)) => {
                let mut bytes = vec![0; length + 2];
                self.0.read_exact(&mut bytes).unwrap();
                reply += " ";
                reply += &String::from_utf8_lossy(bytes.strip_suffix(b"\r\n").unwrap());
            }
            (marker @ (b'*' | b'~' | b'%'), Ok(count)) => {
                for _ in 0..if marker == b'%' { count * 2 } else { count } {
                    reply += " ";
                    reply += &self.reply();
                }
            }
            _ => {}
        }
        reply
    }

    #[track_caller]
    pub fn call(&mut self, line: &str) -> String {
        self.send(line);
        self.reply()
    }

    /// Plays lines of the form `REQUEST => reply`, one at a time.
    #[track_caller]
    pub fn check(&mut self, script: &str) {
        for (request, expected) in steps(script) {
            assert_eq!(self.call(request), expected, "{request}");
        }
    }

    /// The same, with all the requests sent at once.
    #[track_caller]
    pub fn check_pipelined(&mut self, script: &str) {
        self.send(&steps(script).map(|(request, _)| request).collect::<Vec<_>>().join("\n"));
        for (request, expected) in steps(script) {
            assert_eq!(self.reply(), expected, "{request}");
        }
    }

    /// All that arrives before the server closes the connection.
    #[track_caller]
    pub fn rest(mut self) -> String {
        let mut bytes = Vec::new();
        if let Err(error) = self.0.read_to_end(&mut bytes) {
            assert_eq!(error.kind(), ErrorKind::ConnectionReset);
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub fn has_no_reply_yet(&mut self) -> bool {
        self.stream().set_nonblocking(true).unwrap();
        let is_quiet = self.0.fill_buf().is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        self.stream().set_nonblocking(false).unwrap();
        is_quiet
    }

    #[track_caller]
    pub fn info(&mut self, field: &str) -> String {
        let text = self.call("INFO");
        let value = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        value.unwrap_or_else(|| panic!("no {field} in {text}")).to_owned()
    }

    #[track_caller]
    pub fn await_info(&mut self, field: &str, value: impl ToString) {
        eventually(|| self.info(field) == value.to_string());
    }
}

fn steps(script: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = script.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.map(|line| line.split_once(" => ").unwrap())
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "the condition never came true");
        std::thread::yield_now();
    }
}
