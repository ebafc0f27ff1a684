use std::path::Path;

use crate::host::Hosts;
use crate::world::tests::*;
use crate::world::*;

/// The path is from the home, and names a file if it has an extension.
fn mount(path: &str, kind: &str) -> Mount {
    let (is_file, kind) = (path.contains('.'), kind.into());
    Mount { path: path.into(), is_file, kind, read_only: false, refuses: Vec::new() }
}

fn read_only(path: &str) -> Mount {
    Mount { read_only: true, ..mount(path, "nfs") }
}

/// Each mounted folder holds a file `f` and a folder `d`, and so does the home.
fn worlds_with(mounts: &[Mount]) -> impl Iterator<Item = World> {
    let host = Hosts::new(None).load("linux").unwrap();
    sites().map(move |site| {
        let home = site.layout.home.clone();
        let at_home = |mount: &Mount| Mount { path: home.join(&mount.path), ..mount.clone() };
        let mounts: Vec<_> = mounts.iter().map(at_home).collect();
        let file = |path| FileOp::File(path, b"text".into());
        let fill = |folder: &Path| vec![file(folder.join("f")), FileOp::Dir(folder.join("d"))];
        let make = |mount: &Mount| {
            if mount.is_file { vec![file(mount.path.clone())] } else { fill(&mount.path) }
        };
        let files = mounts.iter().flat_map(make).chain(fill(&home)).collect();
        let host_files = host.shown_files(&[], &mounts);
        let world = site.build(&Plan { host_files, mounts, ..Plan::default() }).unwrap();
        world.change(files).unwrap();
        world
    })
}

#[test]
fn all_programs_agree_on_what_a_mount_is() {
    let script = "findmnt -nro FSTYPE,SOURCE -T 'my share/d'; findmnt -nro FSTYPE \"$PWD/a.yaml\"
        grep -c 'my.040share nfs ro,' /proc/mounts; stat -fc %T 'my share/f' 'my share/usb' a.yaml
        df --output=fstype 'my share/d' | tail -1; mountpoint 'my share'; mountpoint d
        [ $(findmnt -nro MAJ:MIN -T 'my share') = $(stat -c %Hd:%Ld 'my share/f') ]";
    let program = "import os
print([os.path.ismount(path) for path in ('my share', 'my share/usb', 'my share/d', 'd')])
fd = os.open('my share/f', os.O_RDONLY)
print(os.path.samestat(os.fstat(fd), os.stat('my share/f')), os.fstatvfs(fd).f_flag & os.ST_RDONLY)";
    let mounts = [mount("my share/usb", "vfat"), read_only("my share"), mount("a.yaml", "9p")];
    for world in worlds_with(&mounts) {
        assert_eq!(
            stdout(&world, script),
            "nfs server:/export\n9p\n1\nnfs\nmsdos\nv9fs\nnfs\nmy share is a mountpoint\nd is not a mountpoint\n"
        );
        assert_eq!(python(&world, program), "[True, True, False, False]\nTrue 1\n");
    }
}

#[test]
fn a_read_only_mount_refuses_every_change() {
    for world in worlds_with(&[read_only("m"), read_only("a.yaml"), mount("m/inner", "tmpfs")]) {
        assert_outcomes(
            &world,
            &[
                ("open('m/f').read(); os.listdir('m')", "ok"),
                ("open('m/f', 'a')", "EROFS"),
                ("open('m/new', 'w')", "EROFS"),
                ("os.open('m', os.O_TMPFILE | os.O_RDWR)", "EROFS"),
                ("os.truncate('m/f', 0)", "EROFS"),
                ("os.mkdir('m/new')", "EROFS"),
                ("os.mkfifo('m/new')", "EROFS"),
                ("socket.socket(socket.AF_UNIX).bind('m/new')", "EROFS"),
                ("os.symlink('f', 'm/new')", "EROFS"),
                ("os.link('m/f', 'm/new')", "EROFS"),
                ("os.rename('m/f', 'm/new')", "EROFS"),
                ("os.remove('m/f')", "EROFS"),
                ("os.rmdir('m/d')", "EROFS"),
                ("os.chmod('m', 0o700)", "EROFS"),
                ("os.chmod(os.open('m/f', 0), 0o600)", "EROFS"),
                ("os.utime('m/f')", "EROFS"),
                ("assert os.access('m/f', os.R_OK) and not os.access('m/f', os.W_OK)", "ok"),
                ("os.mkdir('m/d')", "EEXIST"),
                ("open('m/f', 'x')", "EEXIST"),
                ("open('m/absent/new', 'w')", "ENOENT"),
                ("os.symlink('m/f', 'link'); open('link', 'w')", "EROFS"),
                ("os.remove('link')", "ok"),
                ("os.mkdir('new', dir_fd=os.open('m/d', 0))", "EROFS"),
                ("open('m/../beside', 'w'); open('m/inner/new', 'w')", "ok"),
                ("open('a.yaml', 'w')", "EROFS"),
                ("os.replace('f', 'a.yaml')", "EBUSY"),
            ],
        );
    }
}

#[test]
fn nothing_is_renamed_or_linked_across_an_edge() {
    for world in worlds_with(&[mount("m", "nfs"), mount("d/a.yaml", "ext4")]) {
        assert_outcomes(
            &world,
            &[
                ("os.rename('f', 'm/new')", "EXDEV"),
                ("os.rename('m/f', 'new')", "EXDEV"),
                ("os.link('f', 'm/new')", "EXDEV"),
                ("os.link('d/a.yaml', 'd/new')", "EXDEV"),
                ("os.symlink('m/d', 'link'); os.rename('f', 'link/new')", "EXDEV"),
                ("os.rename('m/f', 'link/new'); os.link('link/new', 'm/f')", "ok"),
                ("os.replace('f', 'd/a.yaml')", "EBUSY"),
                ("os.rename('d/a.yaml', 'new')", "EBUSY"),
                ("os.remove('d/a.yaml')", "EBUSY"),
                ("os.rmdir('m')", "EBUSY"),
                ("os.rename('m', 'new')", "EBUSY"),
                ("os.rename('d', 'new')", "EBUSY"),
                ("open('d/a.yaml', 'w').write('in place')", "ok"),
            ],
        );
        let script = "cp d/a.yaml f; mv f m; cp -r m copy; cat copy/f";
        assert_eq!(stdout(&world, script), "in place");
    }
}

#[test]
fn a_mount_refuses_each_kind_of_call() {
    use Operation::*;
    let calls = [
        (Read, "open('@/f')"),
        (List, "os.listdir('@')"),
        (Open, "open('@/f', 'r+')"),
        (Create, "open('@/new', 'w')"),
        (Truncate, "open('@/f', 'w')"),
        (Write, "os.write(os.open('@/f', os.O_WRONLY), b'x')"),
        (Lock, "fcntl.flock(os.open('@/f', os.O_RDWR), fcntl.LOCK_SH)"),
        (TryLock, "fcntl.lockf(os.open('@/f', os.O_RDWR), fcntl.LOCK_EX | fcntl.LOCK_NB)"),
        (Unlock, "fcntl.lockf(os.open('@/f', os.O_RDWR), fcntl.LOCK_UN)"),
        (MakeDir, "os.mkdir('@/folder')"),
        (Link, "os.link('@/f', '@/hard')"),
        (Link, "os.symlink('f', '@/soft')"),
        (Chmod, "os.chmod('@/f', 0o600)"),
        (Rename, "os.rename('@/d', '@/e')"),
        (Unlink, "os.remove('@/f')"),
    ];
    let refusing = |operation: Operation| Mount {
        refuses: vec![(operation, libc::ENOLCK)],
        ..mount(operation.name(), "vfat")
    };
    let mut mounts = Vec::from(Operation::ON_FILES.map(refusing));
    mounts.push(mount("plain", "vfat"));
    let on = |folder: &str, statement: &str| statement.replace('@', folder);
    let refused = calls.map(|(operation, statement)| (on(operation.name(), statement), "ENOLCK"));
    let allowed = calls.map(|(_, statement)| (on("plain", statement), "ok"));
    let all = refused.iter().chain(&allowed);
    let expected: Vec<_> = all.map(|(statement, outcome)| (statement.as_str(), *outcome)).collect();
    for world in worlds_with(&mounts) {
        assert_outcomes(&world, &expected);
        assert_outcomes(&world, &[("os.stat('read/f')", "ok"), ("os.mkdir('mkdir/d')", "EEXIST")]);
    }
}

#[test]
fn a_refused_call_is_reported_as_failed() {
    for world in worlds_with(&[read_only("m")]) {
        let mut launch = launch(&world, &["mkdir", "m/new"]);
        launch.trace = Trace { calls: true, hold: Hold::Everything, ..Trace::default() };
        let events = finish(&world.spawn(launch, Streams::Pipes(Vec::new())).unwrap()).events;
        let [Event::Done { call, errno, .. }] = &Vec::from(events)[..] else { panic!() };
        assert_eq!((call.operation, *errno), (Operation::MakeDir, Some(libc::EROFS)));
    }
}

#[test]
fn no_mount_binds_the_harness() {
    for world in worlds_with(&[read_only("m")]) {
        let (saved, file) = (world.save().unwrap(), world.layout.home.join("m/f"));
        world.change(vec![FileOp::File(file.clone(), b"changed".into())]).unwrap();
        assert_eq!(stdout(&world, "cat m/f"), "changed");
        world.restore(&saved).unwrap();
        assert_eq!(world.read(&file).unwrap(), b"text");
        let paths = world.list_home().unwrap().into_iter().map(|entry| entry.path);
        assert_eq!(Vec::from_iter(paths), ["d", "f", "m", "m/d", "m/f"]);
    }
}
