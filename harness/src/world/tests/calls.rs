use super::*;

#[test]
fn attributes_are_reported_but_not_held() {
    for world in worlds() {
        let mut launch = launch(&world, &["sh", "-c", "mkfifo p; touch -c -h p"]);
        launch.trace = Trace { calls: true, hold: Hold::Everything, ..Trace::default() };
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

#[test]
fn a_file_of_the_host_is_no_link_and_is_still_read_when_links_are_spared() {
    let host_files = [("proc/version".into(), b"fake\n".to_vec())].into();
    let plan = Plan { host_files, ..Plan::default() };
    for world in sites().map(|site| site.build(&plan).unwrap()) {
        let is_plain = "test ! -L /proc/version && realpath /proc/version";
        assert_eq!(stdout(&world, is_plain), "/proc/version\n");

        let script = "cat /proc/version; test -e /proc/cmdline || echo absent";
        let mut launch = launch(&world, &["sh", "-c", script]);
        launch.trace.spares_links = true;
        let output = finish(&world.spawn(launch, Streams::Pipes(Vec::new())).unwrap());
        assert_eq!(output.stdout, b"fake\nabsent\n");
    }
}
