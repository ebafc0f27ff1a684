use std::time::{Duration, SystemTime};

use super::*;
use crate::world::Seeded;

fn seeded_output(world: &World, seed: u64, script: &str) -> String {
    let mut launch = Launch::new(["/bin/bash", "-c", script], [], &world.layout.home);
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(1_900_000_000);
    launch.trace.seeded = Some(Seeded { time, seed });
    let process = world.spawn(launch, Streams::Pipes(Vec::new())).unwrap();
    let exit = process.wait(std::time::Instant::now() + Duration::from_secs(60)).unwrap();
    assert_eq!(exit, Some(Exit::Code(0)));
    String::from_utf8(process.output().stdout.clone()).unwrap()
}

#[test]
fn the_same_seed_gives_the_same_bytes_and_the_clock_stands_still() {
    const SCRIPT: &str =
        "echo $SRANDOM; (echo $SRANDOM); od -An -N8 -tx8 /dev/urandom; date +%s.%N";
    for world in worlds() {
        let [first, again, other] = [1, 1, 2].map(|seed| seeded_output(&world, seed, SCRIPT));
        assert_eq!(first, again);
        let same: Vec<_> = first.lines().filter(|line| other.contains(line)).collect();
        assert_eq!(same, ["1900000000.000000000"]);
        assert_ne!(first.lines().next(), first.lines().nth(1), "a child has bytes of its own");
    }
}

#[test]
fn a_program_that_waits_for_a_held_clock_ends() {
    const SCRIPT: &str =
        "until (($(date +%s) > 1900000000)); do cat $(mktemp -p .); done; echo done";
    assert_eq!(seeded_output(&World::start(&Plan::default()).unwrap(), 1, SCRIPT), "done\n");
}
