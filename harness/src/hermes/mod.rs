//! What we know of Hermes: where it keeps what, its secrets, its hooks, and the probes that call it.

pub mod annotation;
pub mod bridge;
pub mod hooks;
pub mod layout;
pub mod secrets;
