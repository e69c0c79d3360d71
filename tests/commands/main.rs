//! Commands by name: their replies, and the promises that go with them.

mod differential;
mod fixture;
mod scripts;
mod value;
