//! What stands in for the outside: the scripted model, HTTP stubs and stub commands.

pub mod command;
mod http;
pub mod model;
pub mod stub;
