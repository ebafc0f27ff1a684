//! Time and memory at ten times the usual size.

use std::process::Command;

use crate::measure::{BINARY, Fixture, REPOSITORY, time_and_memory};

const STEP: &str = "[[step]]\nsh = 'touch x'\nexpect.files.'~/x'.exists = true";

/// Writes the work at this scale into a folder, and gives the command that does it.
type Work = fn(&Fixture, &str, usize) -> Command;

pub fn all(fixture: &Fixture) {
    let kinds: [(&str, Work); 7] = [
        ("2,000 scenarios / 200", scenarios),
        ("100 profiles / 10", profiles),
        ("20,000 files / 2,000", files),
        ("rules, on 2,000 files / 200", rules_on_files),
        ("rules, on 300 changes / 30", rules_on_changes),
        ("pytest, 200 worlds / 20", pytest_worlds),
        ("pytest, 1,000 steps / 100", pytest_steps),
    ];
    for (number, (name, work)) in kinds.into_iter().enumerate() {
        let [usual, large] = [1, 10].map(|scale| {
            let mut command = work(fixture, &format!("work-{number}-{scale}"), scale);
            let mut rounds = [(); 3].map(|()| time_and_memory(&mut command));
            rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
            rounds[1]
        });
        let (time, memory) = (large.0 / usual.0, large.1 / usual.1);
        println!("{name:42} {time:5.2}x the time, {memory:.2}x the memory (target 12x)");
    }
}

fn run(fixture: &Fixture, folder: &str, scenario: &str) -> Command {
    fixture.write(&format!("{folder}/s.toml"), &format!("title = 't'\n{scenario}"));
    fixture.sim(&format!("run ./{folder}"))
}

/// Gives the key that copies them to ~/tree.
fn tree(fixture: &Fixture, folder: &str, files: usize) -> &'static str {
    for number in 0..files {
        fixture.write(&format!("{folder}/tree/{}/{number}", number / 100), &number.to_string());
    }
    "files.'~/tree'.copy = 'tree'\n"
}

fn scenarios(fixture: &Fixture, folder: &str, scale: usize) -> Command {
    for number in 1..200 * scale {
        fixture.write(&format!("{folder}/s{number}.toml"), &format!("title = 't'\n{STEP}"));
    }
    run(fixture, folder, STEP)
}

fn profiles(fixture: &Fixture, folder: &str, scale: usize) -> Command {
    let profiles: String =
        (0..10 * scale).map(|number| format!("profiles.p{number}.config.a = 1\n")).collect();
    run(fixture, folder, &(profiles + STEP))
}

fn files(fixture: &Fixture, folder: &str, scale: usize) -> Command {
    run(fixture, folder, &format!("{}{STEP}", tree(fixture, folder, 2000 * scale)))
}

fn rules_on_files(fixture: &Fixture, folder: &str, scale: usize) -> Command {
    let step = "[[step]]\nsh = 'echo new >new && mv new tree/0/0'\nrules = 'all'";
    run(fixture, folder, &format!("{}{step}", tree(fixture, folder, 200 * scale)))
}

fn rules_on_changes(fixture: &Fixture, folder: &str, scale: usize) -> Command {
    let step = "[[step]]\nsh = 'for f in tree/*/*; do echo new >new && mv new $f; done'\n\
                rules = ['own-profile', 'secrets', 'kill', 'repeatable']";
    run(fixture, folder, &format!("{}{step}", tree(fixture, folder, 30 * scale)))
}

fn pytest(fixture: &Fixture, folder: &str, worlds: usize, steps: usize) -> Command {
    let test = format!(
        "import pytest\n@pytest.mark.parametrize('_', range({worlds}))\n\
         def test(hermes_world, _):\n    world = hermes_world()\n    \
         for n in range({steps}):\n        assert world.sh(f'echo {{n}} >x; cat x').stdout == f'{{n}}\\n'\n"
    );
    fixture.write(&format!("{folder}/test_it.py"), &test);
    let mut command = Command::new(format!("{REPOSITORY}/target/linters/bin/pytest"));
    command.args(["-p", "hermes_sim._plugin"]).current_dir(fixture.folder.path().join(folder));
    command.env("PYTHONPATH", format!("{REPOSITORY}/harness/python"));
    command.env("HERMES_SIM_PROGRAM", BINARY);
    command
}

fn pytest_worlds(fixture: &Fixture, folder: &str, scale: usize) -> Command {
    pytest(fixture, folder, 20 * scale, 1)
}

fn pytest_steps(fixture: &Fixture, folder: &str, scale: usize) -> Command {
    pytest(fixture, folder, 1, 100 * scale)
}
