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
    for folder in ["scenarios", "fake-hosts", "snapshots", "harness/bridge", "harness/locks"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
