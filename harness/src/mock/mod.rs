//! What stands in for the outside: the scripted model, HTTP stubs and stub commands.

pub mod command;
pub mod conversation;
mod deferred;
mod http;
pub mod model;
pub mod script;
pub mod stub;
