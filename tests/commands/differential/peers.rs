//! The two sides of the comparison: a database in this process, or a server on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use tempfile::TempDir;
#[cfg(feature = "server")]
use zsetdb::server::Server;
use zsetdb::{Bytes, Db};

use crate::value::{Protocol, Value};

pub trait Peer {
    fn call(&mut self, args: &[Bytes]) -> Value;

    /// Runs the command as the only one of a transaction.
    fn call_in_transaction(&mut self, args: &[Bytes]) -> Value;
}

pub struct Library(pub Db, pub Protocol);

impl Peer for Library {
    fn call(&mut self, args: &[Bytes]) -> Value {
        Value::new(self.0.execute(args), self.1)
    }

    fn call_in_transaction(&mut self, args: &[Bytes]) -> Value {
        // Commits after an error too, as EXEC does, to show that the failed call left nothing.
        Value::new(self.0.write(|tx| Ok(tx.execute(args))).unwrap(), self.1)
    }
}

pub struct Client(BufReader<TcpStream>);

impl Client {
    pub fn connect(address: SocketAddr, protocol: Protocol) -> Self {
        let attempt = |_| {
            thread::sleep(Duration::from_millis(20));
            TcpStream::connect(address).ok()
        };
        let stream = (0..500).find_map(attempt).expect("the server does not listen");
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        let mut client = Self(BufReader::new(stream));
        if protocol == Protocol::Resp3 {
            assert!(matches!(client.call(&["HELLO".into(), "3".into()]), Value::Map(_)));
        }
        client
    }

    fn read(&mut self) -> Value {
        let mut line = Vec::new();
        self.0.read_until(b'\n', &mut line).unwrap();
        let (kind, text) = line.strip_suffix(b"\r\n").unwrap().split_first().unwrap();
        let number = || str::from_utf8(text).unwrap().parse::<i64>().unwrap();
        let mut items = |count| (0..count).map(|_| self.read()).collect();
        match (kind, text) {
            (b'_', b"") | (b'$', b"-1") => Value::Null,
            (b'*', b"-1") => Value::NullArray,
            (b'+', _) => Value::Status(text.into()),
            (b'-', _) => Value::Error(text.into()),
            (b',', _) => Value::Double(text.into()),
            (b':', _) => Value::Integer(number()),
            (b'*', _) => Value::Array(items(number())),
            (b'~', _) => Value::Set(items(number())),
            (b'%', _) => Value::Map(items(number() * 2)),
            (b'$', _) => {
                let mut bytes = vec![0; number() as usize + 2];
                self.0.read_exact(&mut bytes).unwrap();
                Value::Bulk(bytes.strip_suffix(b"\r\n").unwrap().into())
            }
            _ => panic!("not a reply: {}", line.escape_ascii()),
        }
    }
}

impl Peer for Client {
    fn call(&mut self, args: &[Bytes]) -> Value {
        let mut request = format!("*{}\r\n", args.len()).into_bytes();
        for arg in args {
            request.extend([format!("${}\r\n", arg.len()).as_bytes(), arg, b"\r\n"].concat());
        }
        self.0.get_mut().write_all(&request).unwrap();
        self.read()
    }

    fn call_in_transaction(&mut self, args: &[Bytes]) -> Value {
        self.call(&["MULTI".into()]);
        let queued = self.call(args);
        match self.call(&["EXEC".into()]) {
            Value::Array(mut replies) => replies.remove(0),
            _aborted => queued,
        }
    }
}

/// A zsetdb server and its one client.
#[cfg(feature = "server")]
pub struct Served {
    client: Client,
    _server: Server,
}

#[cfg(feature = "server")]
impl Served {
    pub fn start(db: &Db, protocol: Protocol) -> Self {
        let server = Server::builder().tcp((Ipv4Addr::LOCALHOST, 0)).serve(db).unwrap();
        Self { client: Client::connect(server.address().unwrap(), protocol), _server: server }
    }
}

#[cfg(feature = "server")]
impl Peer for Served {
    fn call(&mut self, args: &[Bytes]) -> Value {
        self.client.call(args)
    }

    fn call_in_transaction(&mut self, args: &[Bytes]) -> Value {
        self.client.call_in_transaction(args)
    }
}

/// A Redis server of this test's own, which ends when dropped.
pub struct Redis {
    process: Child,
    pub address: SocketAddr,
    _dir: TempDir,
}

impl Redis {
    pub fn start() -> Self {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap();
        let dir = TempDir::new().unwrap();
        let process = Command::new(env::var_os("REDIS_SERVER").unwrap_or("redis-server".into()))
            .args(["--bind", "127.0.0.1", "--port", &address.port().to_string(), "--save", ""])
            .args(["--databases", "1", "--dir"])
            .arg(dir.path())
            .stdout(Stdio::null())
            .spawn()
            .expect("put Redis 8.8's redis-server on PATH, or name it in REDIS_SERVER");
        Self { process, address, _dir: dir }
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        // It may have ended by itself, which the test has then reported.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
