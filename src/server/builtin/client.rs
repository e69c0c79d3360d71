//! The commands about a connection: `HELLO`, `AUTH`, `CLIENT`, `PING`, `ECHO` and `SELECT`.

use super::{Args, Call, Output, REDIS_VERSION, bad_subcommand, bulk, help, is, map};
use crate::Timestamp;
use crate::command::{Reply, parse_integer, wrong_arity};
use crate::server::context::{ClientId, ClientInfo};
use crate::server::resp::{Answer, Protocol, Refusal, quoted};

const MAX_LABEL_BYTES: usize = 1024;

const CLIENT_USAGES: &[&str] =
    &["ID", "GETNAME", "SETNAME name", "SETINFO LIB-NAME|LIB-VER value", "INFO", "LIST", "HELP"];

pub(super) fn ping(_: &mut Call, args: Args) -> Answer {
    match args {
        [_] => Ok(Reply::Status("PONG")),
        [_, message] => Ok(bulk(message)),
        _ => Err(wrong_arity("ping").into()),
    }
}

pub(super) fn echo(_: &mut Call, args: Args) -> Answer {
    Ok(bulk(args[1]))
}

pub(super) fn select(_: &mut Call, args: Args) -> Answer {
    match parse_integer(args[1]) {
        Some(0) => Ok(Reply::OK),
        Some(_) => Err("ERR DB index is out of range".into()),
        None => Err("ERR value is not an integer or out of range".into()),
    }
}

pub(super) fn auth(call: &mut Call, args: Args) -> Answer {
    match args {
        [_, _] if call.context.settings.password.is_none() => {
            return Err("ERR AUTH <password> called without any password configured for the \
                        default user. Are you sure your configuration is correct?"
                .into());
        }
        [_, password] => authenticate(call, b"default", password)?,
        [_, user, password] => authenticate(call, user, password)?,
        _ => return Err("ERR syntax error".into()),
    }
    Ok(Reply::OK)
}

fn authenticate(call: &mut Call, user: &[u8], guess: &[u8]) -> Result<(), Refusal> {
    let password = call.context.settings.password.as_ref();
    if user != b"default" || password.is_some_and(|password| !password.matches(guess)) {
        return Err("WRONGPASS invalid username-password pair or user is disabled.".into());
    }
    call.client.is_authenticated = true;
    Ok(())
}

pub(super) fn hello(call: &mut Call, args: Args) -> Answer {
    let protocol = match args.get(1).map(|version| parse_integer(version)) {
        None => call.protocol,
        Some(Some(2)) => Protocol::Resp2,
        Some(Some(3)) => Protocol::Resp3,
        Some(Some(_)) => return Err("NOPROTO unsupported protocol version".into()),
        Some(None) => return Err("ERR Protocol version is not an integer or out of range".into()),
    };
    let (mut options, mut credentials, mut name) = (args.get(2..).unwrap_or_default(), None, None);
    while let [option, rest @ ..] = options {
        options = match rest {
            [user, password, rest @ ..] if is(option, "AUTH") => {
                credentials = Some((user, password));
                rest
            }
            [value, rest @ ..] if is(option, "SETNAME") => {
                name = Some(label("Client names", value)?);
                rest
            }
            _ => {
                return Err(Refusal(format!(
                    "ERR Syntax error in HELLO option {}",
                    quoted(option)
                )));
            }
        };
    }
    if let Some((user, password)) = credentials {
        authenticate(call, user, password)?;
    }
    if !call.client.is_authenticated {
        return Err("NOAUTH HELLO must be called with the client already authenticated, or with \
                    the option AUTH <user> <pass>"
            .into());
    }
    if let Some(name) = name {
        call.context.client(call.client.id).name = name;
    }
    call.protocol = protocol;
    Ok(map([
        ("server", "zsetdb".into()),
        ("version", REDIS_VERSION.into()),
        ("proto", Reply::Integer(protocol as i64)),
        ("id", Reply::Integer(call.client.id as i64)),
        ("mode", "standalone".into()),
        ("role", "master".into()),
        ("modules", Reply::Array(Vec::new())),
    ]))
}

pub(super) fn client(call: &mut Call, args: Args) -> Result<Output, Refusal> {
    let (id, now) = (call.client.id, call.context.now());
    let info = call.context.client(id);
    Ok(Output::Reply(match (args[1].to_ascii_uppercase().as_slice(), &args[2..]) {
        (b"ID", []) => Reply::Integer(id as i64),
        (b"GETNAME", []) => Some(info.name.as_str()).filter(|name| !name.is_empty()).into(),
        (b"SETNAME", [name]) => {
            info.name = label("Client names", name)?;
            Reply::OK
        }
        (b"SETINFO", [attribute, value]) => {
            match attribute.to_ascii_uppercase().as_slice() {
                b"LIB-NAME" => info.library_name = label("lib-name", value)?,
                b"LIB-VER" => info.library_version = label("lib-ver", value)?,
                _ => return Err(Refusal(format!("ERR Unrecognized option {}", quoted(attribute)))),
            }
            Reply::OK
        }
        (b"INFO", []) => return Ok(Output::Text(line(id, info, now))),
        (b"LIST", []) => {
            let lines = call.context.clients.iter().map(|(&id, info)| line(id, info, now));
            return Ok(Output::Text(lines.collect()));
        }
        (b"HELP", []) => help(CLIENT_USAGES),
        _ => return Err(bad_subcommand("CLIENT", args[1], CLIENT_USAGES)),
    }))
}

fn line(id: ClientId, info: &ClientInfo, now: Timestamp) -> String {
    let ClientInfo { peer, name, library_name, library_version, .. } = info;
    let (age, flags) =
        (now.since(info.connected).as_secs(), if info.is_blocked { 'b' } else { 'N' });
    format!(
        "id={id} addr={peer} name={name} age={age} flags={flags} db=0 user=default \
         lib-name={library_name} lib-ver={library_version}\n"
    )
}

/// Text that cannot break up a line of `CLIENT LIST`.
fn label(what: &str, text: &[u8]) -> Result<String, Refusal> {
    if text.len() > MAX_LABEL_BYTES {
        Err(Refusal(format!("ERR {what} cannot be longer than {MAX_LABEL_BYTES} bytes.")))
    } else if !text.iter().all(u8::is_ascii_graphic) {
        Err(Refusal(format!("ERR {what} cannot contain spaces, newlines or special characters.")))
    } else {
        Ok(String::from_utf8_lossy(text).into_owned())
    }
}
