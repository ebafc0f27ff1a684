//! This build against the first release, each with its own install of Hermes, as a user has it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use crate::measure::{BINARY, Fixture, REPOSITORY, compare, output, time};

const COMMIT: &str = "2ffc23f";
/// Its scenarios that use a probe which is gone. Neither build runs them.
const LEFT_OUT: [&str; 4] =
    ["config/stale-save", "hooks/command-forms", "hooks/consent", "hooks/failures"];
/// The two builds take turns at this many shares of the scenarios.
const SHARDS: usize = 8;
pub const TURN: &str = "title = 't'\n[[step]]\nchat = 'hi'\nmodel = [{ say = 'hello' }]\n\
                        expect.stdout.contains = 'hello'";

/// The commit's tree, built once and then kept.
fn baseline() -> PathBuf {
    let tree = Path::new(env!("CARGO_TARGET_TMPDIR")).join(COMMIT);
    if !tree.join("Cargo.toml").exists() {
        let archive = Command::new("git").args(["-C", REPOSITORY, "archive", COMMIT]).output();
        tar::Archive::new(&archive.unwrap().stdout[..]).unpack(&tree).unwrap();
    }
    let build = ["build", "--release", "--locked", "--target-dir", "target"];
    output(Command::new(env!("CARGO")).args(build).current_dir(&tree));
    output(Command::new(binary_in(&tree)).args(["exec", "true"]));
    tree
}

fn binary_in(tree: &Path) -> PathBuf {
    tree.join("target/release/hermes-sim")
}

pub fn one_turn(fixture: &Fixture) {
    fixture.write("s.toml", TURN);
    let old = binary_in(&baseline());
    compare(
        &format!("a chat turn / {COMMIT}"),
        "0.85x",
        21,
        || time(&mut fixture.sim("run s.toml")),
        || time(Command::new(&old).args(["run", "s.toml"]).current_dir(&fixture.folder)),
    );
}

pub fn its_scenarios(_: &Fixture) {
    let (tree, mut totals) = (baseline(), [0.0; 2]);
    for name in LEFT_OUT {
        // An earlier benchmark may have removed them.
        let _ = std::fs::remove_file(tree.join(format!("scenarios/{name}.toml")));
        let _ = std::fs::remove_dir_all(tree.join("snapshots").join(name));
    }
    for shard in 1..=SHARDS {
        for (total, binary) in totals.iter_mut().zip([BINARY.into(), binary_in(&tree)]) {
            let (mut run, started) = (Command::new(binary), Instant::now());
            run.args(["run", "--shard", &format!("{shard}/{SHARDS}")]).current_dir(&tree);
            let done = run.output().unwrap();
            *total += started.elapsed().as_secs_f64();
            // A few passed by accident then and are red today. A share that did not run is no figure.
            let report = String::from_utf8_lossy(&done.stdout);
            assert!(matches!(done.status.code(), Some(0 | 1)), "{run:?}: {done:?}");
            eprintln!("{}", report.lines().last().unwrap_or_default());
        }
        eprintln!("{shard} of {SHARDS} shares: {:.0} s / {:.0} s", totals[0], totals[1]);
    }
    compare(
        &format!("the scenarios of {COMMIT} / {COMMIT}"),
        "0.75x",
        1,
        || totals[0],
        || totals[1],
    );
}
