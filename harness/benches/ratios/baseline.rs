//! This build against earlier ones, each with its own install of Hermes, as a user has it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use crate::measure::{BINARY, Fixture, REPOSITORY, compare, output, time};

const COMMIT: &str = "2ffc23f";
/// The last that had neither named hosts nor kept gateways.
const SIMPLER: &str = "09f0b15";
/// The two builds take turns at this many shares of the scenarios.
const SHARDS: usize = 8;
pub const TURN: &str = "title = 't'\n[[step]]\nchat = 'hi'\nmodel = [{ say = 'hello' }]\n\
                        expect.stdout.contains = 'hello'";

/// The commit's tree, built once and then kept.
fn baseline(commit: &str) -> PathBuf {
    let tree = Path::new(env!("CARGO_TARGET_TMPDIR")).join(commit);
    if !tree.join("Cargo.toml").exists() {
        let archive = Command::new("git").args(["-C", REPOSITORY, "archive", commit]).output();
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
    turn_against(fixture, COMMIT, "0.85x");
}

pub fn plain_turn(fixture: &Fixture) {
    turn_against(fixture, SIMPLER, "1x");
}

fn turn_against(fixture: &Fixture, commit: &str, target: &str) {
    fixture.write("s.toml", TURN);
    let old = binary_in(&baseline(commit));
    compare(
        &format!("a chat turn / {commit}"),
        target,
        21,
        || time(&mut fixture.sim("run s.toml")),
        || time(Command::new(&old).args(["run", "s.toml"]).current_dir(&fixture.folder)),
    );
}

pub fn its_scenarios(_: &Fixture) {
    let (tree, mut totals) = (baseline(COMMIT), [0.0; 2]);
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
