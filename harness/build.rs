use std::fs;

use sha2::{Digest, Sha256};

fn main() {
    let target = |key: &str| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("OS") != "linux" {
        println!(
            "cargo::error=hermes-sim runs only on Linux. On macOS use a Linux container, \
             and on Windows use WSL2: see docs/ci.md."
        );
    } else if !["x86_64", "aarch64"].contains(&target("ARCH").as_str()) || target("ENV") != "gnu" {
        println!(
            "cargo::error=hermes-sim needs x86-64 or aarch64 with glibc, such as Debian or Ubuntu."
        );
    }
    // These are built into the binary, and cargo would not notice a new file in them.
    for folder in [
        "scenarios",
        "fake-hosts",
        "snapshots",
        "harness/bridge",
        "harness/observer",
        "harness/locks",
    ] {
        println!("cargo::rerun-if-changed={folder}");
    }
    println!("cargo::rustc-env=RELEASE_FOLDERS={}", release_folders().join(" "));
}

/// The name of each release's folder in the cache: its version, and the start of its lock's digest.
/// To hash a lock at run time would add a tenth to the time of an empty world.
fn release_folders() -> Vec<String> {
    let locks = fs::read_dir("harness/locks").expect("the locks are in the package").flatten();
    let folder = |lock: fs::DirEntry| {
        let release = lock.file_name().to_str()?.strip_suffix(".txt")?.to_owned();
        let text = fs::read_to_string(lock.path()).expect("a lock is text").replace("\r\n", "\n");
        let digest = Sha256::digest(text);
        let start: String = digest.iter().take(4).map(|byte| format!("{byte:02x}")).collect();
        Some(format!("{release}-{start}"))
    };
    let mut folders: Vec<_> = locks.filter_map(folder).collect();
    folders.sort();
    folders
}
