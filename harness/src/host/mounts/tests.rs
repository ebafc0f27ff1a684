use rstest::rstest;

use super::*;
use crate::host::{Hosts, MOUNTINFO};

const TABLE: &str = "2 1 8:1 / / rw - ext4 /dev/sda rw\n3 2 0:9 / /mnt/c rw - 9p C: rw\n";

fn read(base: Vec<Mount>, text: &str, table: &mut Vec<u8>) -> Result<Vec<Mount>, Mistake> {
    of_host(base, &toml::from_str(text)?, table)
}

#[rstest]
#[case("'/a' = { type = 'a b' }", "'a b'", "findmnt")]
#[case("'/a' = { type = 'nfs', refuses.lnk = 'EPERM' }", "lnk", "`link`")]
#[case("'/a' = { type = 'nfs', refuses.link = 'eperm' }", "'eperm'", "`EPERM`")]
#[case("'/a' = { type = 'nfs', refuses.link = '1' }", "'1'", "errno(3)")]
#[case("'/a' = { type = 'nfs', readonly = true }", "readonly", "`read_only`")]
#[case("'~/a' = { type = 'nfs' }", "'~/a'", "outside the home")]
#[case("'/home/a' = { type = 'nfs' }", "'/home/a'", "outside the home")]
#[case("'/var' = { type = 'nfs' }", "'/var'", "outside the home")]
#[case("'/mnt/c' = { type = 'nfs' }", "'/mnt/c'", "type = \"9p\"")]
#[case("'/a' = { type = 'nfs' }\n'/a/b' = { type = 'nfs' }", "'/a/b'", "either this one or /a")]
fn a_mistake_has_a_place_and_a_fix(#[case] text: &str, #[case] place: &str, #[case] fix: &str) {
    let mistake = read(Vec::new(), text, &mut TABLE.into()).unwrap_err();
    assert_eq!(&text[mistake.span], place);
    assert!(mistake.help.contains(fix), "{}", mistake.help);
}

#[test]
fn a_hosts_table_gains_only_the_lines_that_it_lacks() {
    let text =
        "'/mnt/c' = { type = '9p' }\n'/mnt/u s b' = { type = 'tmpfs', refuses.lock = 'ENOTSUP' }";
    let mut table = TABLE.into();
    let mounts = read(Vec::new(), text, &mut table).unwrap();
    assert_eq!(mounts[1].refuses, [(Operation::Lock, libc::EOPNOTSUPP)]);
    let added = "4 2 0:8001 / /mnt/u\\040s\\040b rw,relatime - tmpfs tmpfs rw\n";
    assert_eq!(String::from_utf8(table).unwrap(), format!("{TABLE}{added}"));
    assert_eq!(read(mounts.clone(), "", &mut TABLE.into()).unwrap(), mounts[..1]);
}

#[test]
fn a_mount_is_the_child_of_the_one_around_it() {
    let entry: MountTable = toml::from_str("type = 'nfs'").unwrap();
    let mounts = ["/home/a/b", "/home/a"].map(|path| entry.to_mount(path.into(), false).unwrap());
    let host = Hosts::new(None).load("linux").unwrap();
    let files = host.shown_files(&[(MOUNTINFO.into(), TABLE.trim().into())], &mounts);
    let lines = mountinfo::parse(&files[MOUNTINFO]).unwrap();
    let added = lines[2..].iter().map(|line| (line.id, line.parent, point(line)));
    assert_eq!(Vec::from_iter(added), [(4, 2, &*mounts[1].path), (5, 4, &*mounts[0].path)]);
}
