use std::io::Read;

use super::*;

#[test]
fn a_sites_listener_is_within_reach_of_its_world() {
    for site in sites() {
        let listener = site.listen(0).unwrap();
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
            [Death { signal: libc::SIGSEGV, command }]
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

/// The tap narrows a thread's cores for a moment after an open.
#[test]
fn a_process_that_opens_many_files_and_its_children_keep_their_cores() {
    let program = "
import os
own = os.sched_getaffinity(0)
for cores in (own, {max(own)}, own):
    os.sched_setaffinity(0, cores)
    for _ in range(30):
        for _ in range(20):
            open('/usr/bin/env').close()
        if os.fork() == 0:
            os._exit(os.sched_getaffinity(0) != cores)
        assert os.sched_getaffinity(0) == cores and os.wait()[1] == 0
for _ in range(20):
    open('/usr/bin/env').close()";
    for world in worlds() {
        let before = stdout(&world, "nproc");
        python(&world, program);
        assert_eq!(stdout(&world, "nproc"), before);
    }
}
