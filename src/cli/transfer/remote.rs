//! Connecting to a server that a URL names. No message shows the URL, which may hold a password.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use redis::cluster::{ClusterClient, ClusterConnection};
use redis::{
    Client, Connection, ConnectionAddr, ConnectionInfo, ErrorKind, IntoConnectionInfo,
    ProtocolVersion, RedisError, RedisResult, Value,
};

use crate::failure::{Exit, Failure, Result};
use crate::password;

const PASSWORD_VARIABLE: &str = "REDISCLI_AUTH";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REPLY_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub(super) struct Remote(ConnectionInfo);

impl Remote {
    pub fn new(url: &str, password_file: Option<&Path>) -> Result<Self> {
        let info = parse_url(url.trim()).map_err(|problem| Failure::new(Exit::Usage, problem))?;
        let mut settings = info.redis_settings().clone().set_protocol(ProtocolVersion::RESP2);
        if settings.password().is_none() || password_file.is_some() {
            match (password::read(password_file, PASSWORD_VARIABLE)?, settings.username()) {
                (Some(password), _) => settings = settings.set_password(password),
                // redis-cli takes the one word of redis://WORD@HOST as the password.
                (None, Some(word)) => {
                    settings = settings.clone().set_password(word).set_username("default");
                }
                (None, None) => {}
            }
        }
        Ok(Self(info.set_redis_settings(settings)))
    }

    pub fn address(&self) -> &ConnectionAddr {
        self.0.addr()
    }

    pub fn database(&self) -> i64 {
        self.0.redis_settings().db()
    }

    pub fn connect(&self) -> Result<Connection> {
        let connect = || {
            let client = Client::open(self.0.clone())?;
            let mut connection = client.get_connection_with_timeout(CONNECT_TIMEOUT)?;
            connection.set_read_timeout(Some(CONNECT_TIMEOUT))?;
            let greeted = redis::cmd("PING").exec(&mut connection);
            greeted.or_else(|it| if it.code() == Some("NOPERM") { Ok(()) } else { Err(it) })?;
            connection.set_read_timeout(Some(REPLY_TIMEOUT))?;
            connection.set_write_timeout(Some(REPLY_TIMEOUT))?;
            Ok(connection)
        };
        connect().map_err(|cause| self.failure("connect to", &cause))
    }

    pub fn connect_to_cluster(&self) -> Result<ClusterConnection> {
        let builder = ClusterClient::builder([self.0.clone()]).connection_timeout(CONNECT_TIMEOUT);
        let client = builder.response_timeout(REPLY_TIMEOUT).build();
        let connection = client.and_then(|client| client.get_connection());
        connection.map_err(|cause| self.failure("connect to the cluster of", &cause))
    }

    /// The primaries of the server's cluster, or `None` if it stands alone.
    pub fn primaries(&self, connection: &mut Connection) -> Result<Option<Vec<Self>>> {
        let mut list = || -> RedisResult<_> {
            if !is_cluster_node(connection)? {
                return Ok(None);
            }
            let ranges: Vec<Vec<Value>> = redis::cmd("CLUSTER").arg("SLOTS").query(connection)?;
            let mut nodes = BTreeSet::new();
            for range in ranges {
                if let [_, _, Value::Array(primary), ..] = &range[..]
                    && let [host, port, ..] = &primary[..]
                {
                    let host: Option<String> = redis::from_redis_value_ref(host)?;
                    nodes.insert((host, redis::from_redis_value_ref::<u16>(port)?));
                }
            }
            Ok(Some(nodes.into_iter().map(|(host, port)| self.node(host, port)).collect()))
        };
        list().map_err(|cause| self.failure("read from", &cause))
    }

    /// A node that names no host is on the same one as this.
    fn node(&self, host: Option<String>, port: u16) -> Self {
        let host = match (host.filter(|host| !host.is_empty()), self.address()) {
            (Some(host), _) => host,
            (None, ConnectionAddr::Tcp(host, _)) => host.clone(),
            (None, _) => "localhost".into(),
        };
        Self(self.0.clone().set_addr(ConnectionAddr::Tcp(host, port)))
    }

    /// `action` completes "cannot ...".
    pub fn failure(&self, action: &str, cause: &RedisError) -> Failure {
        let first_refusal = cause.clone().into_server_errors().and_then(|all| all.first().cloned());
        let reason = if cause.code() == Some("NOAUTH") {
            format!("it needs a password: set {PASSWORD_VARIABLE} or give --password-file")
        } else if cause.kind() == ErrorKind::AuthenticationFailed {
            "it refused the user name or password".to_owned()
        } else if cause.is_timeout() {
            "it does not answer".to_owned()
        } else {
            let text = first_refusal.map_or(cause.to_string(), |(_, refusal)| {
                format!("{} {}", refusal.code(), refusal.details().unwrap_or_default())
            });
            // A server may quote the command that it refuses.
            let password = self.0.redis_settings().password().filter(|it| !it.is_empty());
            password.into_iter().fold(text, |text, password| text.replace(password, "***"))
        };
        Failure::new(Exit::Io, format!("cannot {action} {}: {reason}", self.address()))
    }
}

/// A user who may not see INFO can still tell, as a cluster refuses keys of two slots.
fn is_cluster_node(connection: &mut Connection) -> RedisResult<bool> {
    let across_slots = redis::cmd("EXISTS").arg(&["a", "b"]).exec(connection);
    Ok(across_slots.is_err_and(|cause| cause.code() == Some("CROSSSLOT"))
        || info_section(connection, "cluster")?.contains("cluster_enabled:1"))
}

/// A section of INFO, which is empty if this user may not see it.
pub(super) fn info_section(connection: &mut Connection, section: &str) -> RedisResult<String> {
    let text = redis::cmd("INFO").arg(section).query(connection);
    text.or_else(|cause| if cause.code().is_some() { Ok(String::new()) } else { Err(cause) })
}

fn parse_url(url: &str) -> Result<ConnectionInfo, &'static str> {
    const MALFORMED: &str = "the URL should look like redis://[USER:PASSWORD@]HOST[:PORT][/DB] or \
        unix:///PATH, with special characters of a password percent-encoded";
    let (scheme, rest) = url.split_once("://").ok_or(MALFORMED)?;
    let scheme = scheme.to_ascii_lowercase();
    if matches!(&scheme[..], "rediss" | "valkeys") {
        return Err("TLS is not supported: go through a tunnel such as stunnel or `ssh -L`");
    }
    // Part of such a password would be taken for the host.
    let user_part = rest.rsplit_once('@').map_or("", |(user_part, _)| user_part);
    if !scheme.ends_with("unix") && user_part.contains(['/', '?', '#']) {
        return Err(MALFORMED);
    }
    url.into_connection_info().or(Err(MALFORMED))
}
