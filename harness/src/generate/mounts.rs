//! Generated mount tables.

use proptest::collection::vec;
use proptest::prelude::{BoxedStrategy, Just, Strategy, any};
use proptest::sample::{Index, select};
use serde_json::json;

use super::findings::{ANY_MOUNT_COUNTS, MOUNT_NOT_UTF8};
use super::fixture::{Fixture, show};
use super::replay::{Replay, probe_step};
use super::{CaseResult, Counterexample, Property};
use crate::host::MOUNTINFO;
use crate::host::mountinfo::{self, MountLine};
use crate::oracle::documented::mounts;
use crate::outcome::Halt;

/// The type, source and options of `/`.
const ROOTS: [[&str; 3]; 4] = [
    ["ext4", "/dev/sda1", "rw"],
    ["btrfs", "/dev/nvme0n1p2", "rw,subvol=/@"],
    ["zfs", "rpool/ROOT/ubuntu", "rw,xattr"],
    [
        "overlay",
        "overlay",
        "rw,lowerdir=/var/lib/containerd/io.containerd.snapshotter.v1.overlayfs/snapshots/7/fs",
    ],
];
/// Ordinary names come first, so that a failure shrinks towards them.
const NAMES: [&[u8]; 20] = [
    b"mnt",
    b"var",
    b"lib",
    b"run",
    b"home",
    b"media",
    b"snap",
    b"data",
    b"my disk",
    b"back\\slash",
    b"caf\xc3\xa9",
    b"docker",
    b"podman",
    b"lxc",
    b"microsoft",
    b"container",
    b"containerd",
    b"kubepods",
    b"crio",
    b"caf\xe9",
];
const RUNTIMES: [&str; 3] = ["containerd", "kubepods", "crio"];
const CLASSES: [&str; 7] = [
    "root: a disk",
    "root: containerd",
    "root line: not first",
    "others: none",
    "others: name a runtime",
    "others: escaped",
    "others: not UTF-8",
];

#[derive(Clone, Debug)]
pub struct GeneratedMounts {
    root: [&'static str; 3],
    root_position: Index,
    /// Each one's mount point, and the lower folder of an overlay.
    others: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

impl GeneratedMounts {
    fn mounts(&self) -> Vec<MountLine> {
        let mount = |id, point: &[u8], [kind, source, options]: [&[u8]; 3]| MountLine {
            id,
            parent: if id == 20 { 1 } else { 20 },
            device: format!("0:{id}").into(),
            root: b"/".into(),
            point: point.into(),
            options: b"rw,relatime".into(),
            tags: Vec::new(),
            kind: kind.into(),
            source: source.into(),
            super_options: options.into(),
        };
        let other = |(id, (point, lower)): (u64, &(Vec<u8>, Option<Vec<u8>>))| match lower {
            Some(lower) => {
                mount(id, point, [b"overlay", b"overlay", &[b"rw,lowerdir=", &lower[..]].concat()])
            }
            None => mount(id, point, [b"tmpfs", b"tmpfs", b"rw"]),
        };
        let mut mounts: Vec<_> = (21..).zip(&self.others).map(other).collect();
        mounts.insert(
            self.root_position.index(mounts.len() + 1),
            mount(20, b"/", self.root.map(str::as_bytes)),
        );
        mounts
    }
}

pub struct MountTables;

impl Property for MountTables {
    type Setting = ();
    type Query = GeneratedMounts;

    const NAME: &str = "mounts";
    const RULE: &str = "Only the root mount decides whether a host is a container";
    const FULL_SIZE: usize = 500;
    const QUERIES_PER_SETTING: usize = 1;

    fn classes(_: &Fixture) -> Vec<&'static str> {
        CLASSES.into()
    }

    fn settings() -> BoxedStrategy<()> {
        Just(()).boxed()
    }

    fn queries() -> BoxedStrategy<GeneratedMounts> {
        let path = || {
            vec(select(&NAMES[..]), 1..3).prop_map(|names| [&b"/"[..], &names.join(&b'/')].concat())
        };
        let others = vec((path(), proptest::option::weighted(0.3, path())), 0..6);
        (select(&ROOTS[..]), any::<Index>(), others)
            .prop_map(|(root, root_position, others)| GeneratedMounts {
                root,
                root_position,
                others,
            })
            .boxed()
    }

    fn try_cases(
        fixture: &Fixture,
        (): &(),
        tables: &[GeneratedMounts],
        _: bool,
    ) -> Result<Vec<CaseResult>, Halt> {
        tables.iter().map(|table| try_table(fixture, table)).collect()
    }
}

fn try_table(fixture: &Fixture, table: &GeneratedMounts) -> Result<CaseResult, Halt> {
    let (worker, mounts) = (&fixture.workers[0], table.mounts());
    let bytes = mountinfo::print(&mounts);
    worker.machine.world.replace_host_file(MOUNTINFO, bytes.clone())?;
    let answer = worker.call(
        "host",
        &json!({}),
        &json!({ "fork_after": ["hermes_constants", "sim_probes.homes"] }),
    )?;

    let root_says = mounts::is_container(
        mounts.iter().map(|mount| (&mount.point[..], &mount.super_options[..])),
    );
    // Before 0.17 Hermes does not claim to read the table.
    let expected = root_says && fixture.release.is_from(17);
    let others: Vec<_> = mounts.iter().filter(|mount| mount.point != b"/").cloned().collect();
    let others = mountinfo::print(&others);
    let names_runtime =
        RUNTIMES.iter().any(|runtime| String::from_utf8_lossy(&others).contains(runtime));
    let is_utf8 = str::from_utf8(&others).is_ok();
    let fits = [
        !root_says,
        root_says,
        mounts[0].point != b"/",
        others.is_empty(),
        names_runtime,
        others.contains(&b'\\'),
        !is_utf8,
    ];
    let classes =
        CLASSES.into_iter().zip(fits).filter(|(_, fits)| *fits).map(|(class, _)| class).collect();
    let mut result = CaseResult { classes, ..CaseResult::default() };
    let finding = match &answer {
        Ok(value) if value["container"] == expected => return Ok(result),
        Ok(_) => fixture.recorded(&ANY_MOUNT_COUNTS).filter(|_| names_runtime && !expected),
        Err(crash) => fixture
            .recorded(&MOUNT_NOT_UTF8)
            .filter(|_| !is_utf8 && crash.starts_with("UnicodeDecodeError")),
    };
    result.findings.extend(finding);
    if finding.is_none() {
        let text = String::from_utf8(bytes.clone());
        let file = text.map_or_else(
            |_| json!({ "latin1": bytes.iter().map(|&byte| char::from(byte)).collect::<String>() }),
            |text| json!(text),
        );
        let steps = vec![probe_step(
            "host",
            &json!({}),
            &json!({}),
            &answer,
            json!({ "value": { "container": expected } }),
        )];
        let keys = json!({ "host_files": { format!("/{MOUNTINFO}"): file } });
        let scenario =
            Replay { title: MountTables::RULE, home: worker.home(), tree: &[], keys, steps }
                .to_toml();
        let message = format!(
            "expected container = {expected}, seen {}, for:\n{}",
            show(&answer),
            String::from_utf8_lossy(&bytes)
        );
        // A wrong answer says more than a crash, so the search goes on for one.
        result.failure = Some(Counterexample { message, scenario, overlaps_known: !is_utf8 });
    }
    Ok(result)
}
