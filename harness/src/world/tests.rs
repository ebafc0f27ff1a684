use std::io::Read;
use std::time::{Duration, Instant};

use super::process::Output;
use super::*;

/// One for each kind of isolation that this machine allows.
fn sites() -> impl Iterator<Item = Site> {
    let mut kinds = vec![World::isolation().unwrap(), Isolation::Light];
    kinds.dedup();
    kinds.into_iter().map(|isolation| Site::open_with(isolation, USER_NAME).unwrap())
}

fn worlds() -> impl Iterator<Item = World> {
    sites().map(|site| site.build(&Plan::default()).unwrap())
}

fn deadline() -> Instant {
    Instant::now() + Duration::from_secs(120)
}

fn launch(world: &World, argv: &[&str]) -> Launch {
    Launch::new(argv, [("PATH".into(), "/usr/bin:/bin".into())], &world.layout.home)
}

fn start<'w>(world: &'w World, script: &str) -> Process<'w> {
    world.spawn(launch(world, &["bash", "-c", script]), Streams::Pipes(Vec::new())).unwrap()
}

fn finish(process: &Process) -> Output {
    process.wait(deadline()).unwrap().unwrap();
    std::mem::take(&mut process.output())
}

fn stdout(world: &World, script: &str) -> String {
    let output = finish(&start(world, script));
    assert_eq!(output.exit, Some(Exit::Code(0)), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn wait_until_it_prints(process: &Process) {
    process.wait_for(deadline(), |seen| seen.stdout.first().copied()).unwrap().unwrap();
}

#[test]
fn a_sites_listener_is_within_reach_of_its_world() {
    for site in sites() {
        let listener = site.listen().unwrap();
        let world = site.build(&Plan::default()).unwrap();
        stdout(
            &world,
            &format!("printf hi >/dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port()),
        );
        let mut sent = String::new();
        listener.accept().unwrap().0.read_to_string(&mut sent).unwrap();
        assert_eq!(sent, "hi");
    }
}

#[test]
fn saved_files_come_back_exactly() {
    let make = "mkdir d; echo a >d/f; echo t >/tmp/t; ln d/f h; ln -s d l; mkfifo p; echo b >/dev/shm/s
        truncate -s 40M big; echo end >>big; touch -d 2001-02-03 d/f d; chmod 500 d; chmod 0 h; chmod 750 .";
    let show = "find . /tmp/ /dev/shm/ -printf '%p %M %n %T@ %l\\n' | sort; cksum big /dev/shm/s";
    for world in worlds() {
        let empty = world.save().unwrap();
        stdout(&world, make);
        let (before, full) = (stdout(&world, show), world.save().unwrap());
        world.restore(empty).unwrap();
        assert_eq!(stdout(&world, "find . /tmp/ /dev/shm/ -mindepth 1; touch other"), "");
        world.restore(full).unwrap();
        assert_eq!(stdout(&world, show), before);
        world.clear().unwrap();
        assert_eq!(world.list_home().unwrap(), []);
        world.forget(full).unwrap();
        assert!(world.restore(full).is_err());
    }
}

#[test]
fn a_closed_folder_is_never_seen_open() {
    for world in worlds() {
        stdout(&world, "mkdir d; touch d/{1..200}; chmod 0 d");
        let watcher =
            start(&world, "echo; until [ -e stop ]; do cd d && exit 1; done 2>/dev/null; exit 0");
        wait_until_it_prints(&watcher);
        for _ in 0..50 {
            assert_eq!(world.list_home().unwrap().len(), 201);
        }
        world.change(vec![FileOp::Dir(world.layout.home.join("stop"))]).unwrap();
        assert_eq!(finish(&watcher).exit, Some(Exit::Code(0)));
    }
}

#[test]
fn all_processes_can_be_ended() {
    for world in worlds() {
        let process = start(&world, "setsid sleep 300 & echo; sleep 300");
        wait_until_it_prints(&process);
        assert!(world.has_processes().unwrap());
        world.end_processes().unwrap();
        assert!(!world.has_processes().unwrap());
        assert_eq!(finish(&process).exit, Some(Exit::Signal(libc::SIGKILL)));
        assert_eq!(stdout(&world, "echo again"), "again\n");
    }
}

#[test]
fn a_failed_start_differs_from_an_exit_with_127() {
    for world in worlds() {
        let absent = world.spawn(launch(&world, &["absent"]), Streams::Pipes(Vec::new())).unwrap();
        assert!(finish(&absent).not_started.unwrap().contains("cannot run absent"));
        assert!(finish(&start(&world, &"#".repeat(1 << 18))).not_started.is_some());
        assert_eq!(finish(&start(&world, "absent")).not_started, None);
    }
}

#[test]
fn only_crashes_of_descendants_are_listed() {
    for world in worlds() {
        let script = "sh -c 'kill -SEGV $$'; sh -c 'kill $$'; kill -ABRT $$";
        let command = ["sh", "-c", "kill -SEGV $$"].map(String::from).into();
        assert_eq!(
            finish(&start(&world, script)).crashes,
            [Crash { signal: libc::SIGSEGV, command }]
        );
    }
}

#[test]
fn a_terminal_that_does_not_read_holds_nobody_up() {
    for world in worlds() {
        let on_terminal = |script| {
            let terminal = Streams::Terminal { rows: 24, columns: 80 };
            world.spawn(launch(&world, &["sh", "-c", script]), terminal).unwrap()
        };
        let lines = b"line\n".repeat(50_000);
        assert!(!on_terminal("sleep 300").send_to_terminal(&lines, Instant::now()).unwrap());
        assert!(!on_terminal("read line").send_to_terminal(&lines, deadline()).unwrap());
        assert!(on_terminal("cat >/dev/null").send_to_terminal(&lines, deadline()).unwrap());
    }
}

#[test]
fn attributes_are_reported_but_not_held() {
    for world in worlds() {
        let mut launch = launch(&world, &["sh", "-c", "mkfifo p; touch -c -h p"]);
        launch.trace = Trace { calls: true, hold: true, programs: false };
        let events = finish(&world.spawn(launch, Streams::Pipes(Vec::new())).unwrap()).events;
        let is_attribute = |event: &Event| matches!(event, Event::Done { call, .. } if call.operation == Operation::Attribute);
        assert!(events.len() == 2 && events.iter().all(is_attribute), "{events:?}");
    }
}

#[test]
fn a_rename_is_reported_if_either_end_is_in_the_world() {
    for world in worlds() {
        let mut launch = launch(&world, &["sh", "-c", "touch f; mv f /dev/shm/f; mv /dev/shm/f g"]);
        launch.trace.calls = true;
        let events = finish(&world.spawn(launch, Streams::Pipes(Vec::new())).unwrap()).events;
        let short = |path: &str| world.layout.abbreviate(path);
        let renames = events.iter().filter_map(|event| match event {
            Event::Done { call, .. } => {
                Some(format!("{} {}", short(call.from.as_ref()?), short(&call.path)))
            }
            _ => None,
        });
        assert_eq!(Vec::from_iter(renames), ["~/f /dev/shm/f", "/dev/shm/f ~/g"]);
    }
}
