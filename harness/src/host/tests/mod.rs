//! Tests of mounts in real worlds.

mod added_mounts;
mod own_mounts;
