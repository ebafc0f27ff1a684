mod calls;
mod clock;
mod files;
mod processes;
mod seeded;

use std::time::Instant;

use super::process::RawOutput;
use super::*;

/// One for each kind of isolation that this machine allows.
pub fn sites() -> impl Iterator<Item = Ground> {
    let mut kinds = vec![World::isolation().unwrap(), Isolation::Light];
    kinds.dedup();
    kinds.into_iter().map(|isolation| Ground::open(isolation, USER_NAME).unwrap())
}

fn worlds() -> impl Iterator<Item = World> {
    sites().map(|site| site.build(&Plan::default()).unwrap())
}

fn deadline() -> Instant {
    Instant::now() + Duration::from_secs(120)
}

pub fn launch(world: &World, argv: &[&str]) -> Launch {
    Launch::new(argv, [("PATH".into(), "/usr/bin:/bin".into())], &world.layout.home)
}

pub fn start<'w>(world: &'w World, script: &str) -> Process<'w> {
    world.spawn(launch(world, &["bash", "-c", script]), Streams::Pipes(Vec::new())).unwrap()
}

pub fn finish(process: &Process) -> RawOutput {
    process.wait(deadline()).unwrap().unwrap();
    std::mem::take(&mut process.output())
}

pub fn stdout(world: &World, script: &str) -> String {
    let output = finish(&start(world, script));
    assert_eq!(output.exit, Some(Exit::Code(0)), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn wait_until_it_prints(process: &Process) {
    process.wait_for(deadline(), |seen| seen.stdout.first().copied()).unwrap().unwrap();
}

/// `-I -S`, since it starts faster with no site packages.
pub fn python(world: &World, program: &str) -> String {
    stdout(world, &format!("python3 -I -S - <<'END'\n{program}\nEND"))
}

/// Runs each Python statement, and holds the name of its errno, or `ok`, against the one beside it.
pub fn assert_outcomes(world: &World, expected: &[(&str, &str)]) {
    let statements: Vec<_> = expected.iter().map(|(statement, _)| statement).collect();
    let program = format!(
        "import errno, fcntl, os, socket
for statement in {statements:?}:
    try:
        exec(statement)
        print('ok')
    except OSError as error:
        print(errno.errorcode[error.errno])"
    );
    let printed = python(world, &program);
    let found: Vec<_> = statements.into_iter().copied().zip(printed.lines()).collect();
    assert_eq!(found, expected, "{:?}", world.layout.isolation);
}
