//! Tests of hermes-sim itself, through its command line and its public interface.

mod bad_input;
mod capture;
mod checkpoints;
mod checks;
mod command_line;
mod docs;
mod hosts;
mod install;
mod installs_by_path;
mod interference;
mod isolation;
mod limits;
mod planted_faults;
mod policy;
mod projects;
mod properties;
mod released;
mod reports;
mod steps;
mod support;
mod tap;
mod turns;
mod typed_checks;
mod user_files;
mod verdicts;
mod yaml;
