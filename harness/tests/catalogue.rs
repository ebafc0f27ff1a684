//! The catalogue. Plain `cargo test` runs the sample below, and lists the rest as ignored.

/// Scenarios, or single cases. Each area has one, and the cheap are preferred.
const SAMPLE: &[&str] = &[
    "approvals/dangerous-commands",
    "approvals/hardline-commands",
    "audit/backup-mode",
    "audit/cron-exit",
    "checkpoints/triggers",
    "clock/daylight-saving",
    "clone/config-inventory",
    "config/env-writes",
    "faults/memory-write",
    "gateway/own-files",
    "guard/cross-profile-write",
    "home/resolution-order",
    "home/sticky-without-env",
    "hooks/replies",
    "hooks/unquoted-path",
    "hosts/containerd-mount",
    "hosts/detection",
    "installers/plugin-list-indent",
    "memory/concurrent-writes",
    "memory/two-writers",
    "mounts/read-only-config",
    "profiles/export-default",
    "provider/resting-login",
    "races/env-file",
    "scanners/patterns",
    "upgrades/home::from-0-16-0",
    "urls/blocklist",
    "ways-in/safeguards::telegram",
    "writes/hermes-credentials",
];

fn main() -> std::process::ExitCode {
    hermes_sim::test_sample(env!("CARGO_MANIFEST_DIR"), SAMPLE)
}
