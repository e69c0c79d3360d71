//! Tests that run the `zsetdb` program.
#![cfg(unix)]

mod admin;
mod exec;
mod fixture;
mod like_redis_cli;
mod moving;
mod peers;
mod prompt;
mod scripts;
mod serve;
mod terminal;
mod transfer;
