use crate::host::Hosts;
use crate::world::tests::*;
use crate::world::*;

fn worlds_on(host: &str) -> impl Iterator<Item = World> {
    let host = Hosts::new(None).load(host).unwrap();
    let own = [("mnt/c/Windows/win.ini".to_owned(), b"[fonts]\n".to_vec())];
    let plan = Plan {
        host_files: host.shown_files(&own, &[]),
        host_mounts: host.mounts,
        ..Plan::default()
    };
    sites().map(move |site| site.build(&plan).unwrap())
}

#[test]
fn a_hosts_mount_is_a_writable_file_system_at_its_own_path() {
    let script = "set -e; mkdir -p /mnt/c/Users/sim; echo hi >f; mv f /mnt/c/Users/sim; ls /mnt /mnt/c
        cat /mnt/c/../c/Users/sim/f /mnt/c/Windows/win.ini; stat -fc %T /mnt/c/Users; mountpoint /mnt/c
        findmnt -nro FSTYPE -T /mnt/c/Users; df --output=fstype /mnt/c/Users | tail -1";
    for world in worlds_on("wsl2-docker-desktop") {
        assert_eq!(
            stdout(&world, script),
            "/mnt:\nc\n\n/mnt/c:\nUsers\nWindows\nhi\n[fonts]\nv9fs\n/mnt/c is a mountpoint\n9p\n9p\n"
        );
        assert_outcomes(
            &world,
            &[
                ("assert os.path.ismount('/mnt/c') and not os.path.ismount('/mnt/c/Users')", "ok"),
                ("os.rename('/mnt/c/Users/sim/f', 'f')", "EXDEV"),
                ("os.link('/mnt/c/Users/sim/f', 'f')", "EXDEV"),
                ("os.symlink('/mnt/c/Users', 'users'); open('users/new', 'w')", "ok"),
                ("import shutil; shutil.rmtree('/mnt/c/Users')", "ok"),
                ("os.stat('/mnt/d')", "ENOENT"),
            ],
        );
    }
}

#[test]
fn a_hosts_mounts_are_saved_and_restored() {
    for world in worlds_on("wsl1") {
        world.change(vec![FileOp::File("/mnt/d/f".into(), b"before".into())]).unwrap();
        let saved = world.save().unwrap();
        stdout(&world, "echo after >/mnt/d/f; touch /mnt/d/new; rm -r /mnt/c/Windows");
        assert_eq!(world.read("/mnt/d/f".as_ref()).unwrap(), b"after\n");
        world.restore(&saved).unwrap();
        assert_eq!(stdout(&world, "cat /mnt/d/* /mnt/c/Windows/*"), "before[fonts]\n");
    }
}
