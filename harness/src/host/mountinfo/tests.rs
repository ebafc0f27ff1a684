use proptest::collection::vec;
use proptest::prelude::*;
use rstest::rstest;

use super::*;

#[rstest]
#[case::escapes(
    br"2 1 8:1 / /a\040b\134c\012 rw - ext4 /dev/sda rw",
    b"/a b\\c\n",
    b"/dev/sda",
    b"rw"
)]
#[case::not_utf8(
    b"2 1 8:1 / /caf\xe9 rw shared:1 master:2 - vfat /dev/sdb rw",
    b"/caf\xe9",
    b"/dev/sdb",
    b"rw"
)]
#[case::empty_source(b"2 1 0:9 /newroot / rw - tmpfs  rw,mode=755", b"/", b"", b"rw,mode=755")]
#[case::unescaped_space(
    br"2 1 0:9 / /D rw - 9p C:\134 rw,path=C:\Program Files",
    b"/D",
    br"C:\",
    br"rw,path=C:\Program Files"
)]
#[case::root_field_above(b"2 1 0:9 /../.. /c rw - cgroup2 cgroup2 rw", b"/c", b"cgroup2", b"rw")]
#[case::source_is_a_dash(b"2 1 0:9 / /c rw - tmpfs - rw", b"/c", b"-", b"rw")]
#[case::no_escape_above_255(br"2 1 0:9 / /\777 rw - tmpfs x rw", br"/\777", b"x", b"rw")]
fn takes_what_kernels_print(
    #[case] line: &[u8],
    #[case] point: &[u8],
    #[case] source: &[u8],
    #[case] options: &[u8],
) {
    let mount = &parse(line).unwrap()[0];
    assert_eq!(
        (&mount.point[..], &mount.source[..], &mount.super_options[..]),
        (point, source, options)
    );
}

#[test]
fn a_read_only_superblock_makes_its_mount_read_only() {
    let mounts = parse(b"2 1 8:1 / / rw,relatime - ext4 /dev/sda ro,discard\n").unwrap();
    assert_eq!(print_as_mounts(&mounts), b"/dev/sda / ext4 ro,relatime,discard 0 0\n");
}

#[test]
fn the_root_need_not_come_first() {
    let mounts =
        parse(b"3 2 0:5 / /proc rw - proc proc rw\n2 1 8:1 / / ro - ext4 /dev/sda rw,discard\n")
            .unwrap();
    assert_eq!(
        print_as_mounts(&mounts),
        b"proc /proc proc rw 0 0\n/dev/sda / ext4 ro,discard 0 0\n"
    );
}

#[rstest]
#[case(b"2 1 8:1 /", "too few")]
#[case(b"2 1 8:1 / / rw ext4 /dev/sda rw", "separator")]
#[case(b"x 1 8:1 / / rw - ext4 /dev/sda rw", "numbers")]
fn a_bad_line_is_named(#[case] line: &[u8], #[case] cause: &str) {
    let bad = parse(&[b"1 0 8:1 / / rw - ext4 a rw\n\n", line].concat()).unwrap_err();
    assert_eq!(bad.line, 3);
    assert!(bad.cause.contains(cause));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_path_survives_printing(point in vec(any::<u8>(), 0..20), source in vec(any::<u8>(), 0..20)) {
        let mount = MountLine { point, source, ..parse(b"2 1 8:1 / / rw shared:1 - ext4 a rw,x y").unwrap().remove(0) };
        let mounts = vec![mount];
        prop_assert_eq!(parse(&print(&mounts)), Ok(mounts));
    }

    #[test]
    fn whatever_parses_prints_as_itself(table in r"(1 2 [-a \\0-7]{8,30} - [-a \\0-7]{0,12}\n){1,3}") {
        if let Ok(mounts) = parse(table.as_bytes()) {
            prop_assert_eq!(parse(&print(&mounts)), Ok(mounts));
        }
    }
}
