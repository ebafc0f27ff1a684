use super::*;

#[test]
fn saved_files_come_back_exactly() {
    let make = "mkdir d; echo a >d/f; echo t >/tmp/t; ln d/f h; ln -s d l; mkfifo p; echo b >/dev/shm/s
        truncate -s 40M big; echo end >>big; touch -d 2001-02-03 d/f d; chmod 500 d; chmod 0 h; chmod 750 .";
    let show = "find . /tmp/ /dev/shm/ -printf '%p %M %n %T@ %l\\n' | sort; cksum big /dev/shm/s";
    for world in worlds() {
        let empty = world.save().unwrap();
        stdout(&world, make);
        let (before, full) = (stdout(&world, show), world.save().unwrap());
        world.restore(&empty).unwrap();
        assert_eq!(stdout(&world, "find . /tmp/ /dev/shm/ -mindepth 1; touch other"), "");
        world.restore(&full).unwrap();
        assert_eq!(stdout(&world, show), before);
        world.clear().unwrap();
        assert_eq!(world.list_home().unwrap(), []);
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
