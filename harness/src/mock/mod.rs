//! What stands in for the outside: the scripted model, HTTP stubs and stub commands.

pub mod command;
mod completion;
pub mod conversation;
mod deferred;
pub mod delivery;
mod http;
pub mod lost_call;
pub mod model;
mod playback;
pub mod script;
pub mod strict;
pub mod stub;
pub mod tls;
