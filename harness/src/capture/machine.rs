//! This machine's identity files, as a fake host.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use serde_json::json;

use super::scrub::Scrubber;
use crate::error::{Error, Result};
use crate::host::mountinfo::{self, MountLine};
use crate::host::{MOUNTINFO, Truth};

const KERNEL_FILES: [&str; 3] =
    ["proc/version", "proc/sys/kernel/osrelease", "proc/sys/kernel/version"];
const CGROUP_FILES: [&str; 2] = ["proc/1/cgroup", "proc/self/cgroup"];
/// Each names what runs the container.
const MANAGER_FILES: [&str; 2] = ["run/systemd/container", "run/host/container-manager"];
/// Only their presence counts, and some hold the names of images and users.
const CONTAINER_MARKERS: [&str; 4] =
    [".dockerenv", "run/.containerenv", "run/.toolboxenv", ".flatpak-info"];
const WSL_MARKER: &str = "proc/sys/fs/binfmt_misc/WSLInterop";
const VARIABLES: [&str; 5] =
    ["container", "KUBERNETES_SERVICE_HOST", "WSL_DISTRO_NAME", "WSL_INTEROP", "TERMUX_VERSION"];
const PLAIN_OPTIONS: [&str; 10] = [
    "rw",
    "ro",
    "nosuid",
    "nodev",
    "noexec",
    "relatime",
    "noatime",
    "seclabel",
    "discard",
    "nsdelegate",
];
const PATH_OPTIONS: [&str; 6] = ["lowerdir", "upperdir", "workdir", "subvol", "name", "aname"];

pub struct CapturedHost {
    /// By their paths in the host's folder.
    pub files: BTreeMap<String, String>,
    pub truth: Truth,
}

pub fn record(scrubber: &mut Scrubber) -> Result<CapturedHost> {
    let (mut files, mut unreadable) = (BTreeMap::new(), Vec::new());
    for name in [&KERNEL_FILES[..], &CGROUP_FILES, &MANAGER_FILES, &[MOUNTINFO]].concat() {
        match fs::read(Path::new("/").join(name)) {
            Ok(table) if name == MOUNTINFO => {
                drop(files.insert(name, scrub_table(&table, scrubber)?))
            }
            Ok(bytes) if KERNEL_FILES.contains(&name) => {
                drop(files.insert(name, scrubber.version(&String::from_utf8_lossy(&bytes))))
            }
            Ok(bytes) => drop(files.insert(name, scrubber.words(&String::from_utf8_lossy(&bytes)))),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                unreadable.push(format!("/{name}"))
            }
            Err(_) => {}
        }
    }
    let markers = CONTAINER_MARKERS
        .into_iter()
        .chain([WSL_MARKER])
        .filter(|name| Path::new("/").join(name).exists());
    files.extend(markers.map(|name| (name, String::new())));
    let mut env = BTreeMap::new();
    for (name, value) in VARIABLES.into_iter().filter_map(|name| {
        Some((name, std::env::var(name).ok().filter(|value| !value.is_empty())?))
    }) {
        env.insert(
            name,
            if name.ends_with("_HOST") { "127.0.0.1".into() } else { scrubber.words(&value) },
        );
    }
    let of_init =
        String::from_utf8_lossy(&fs::read("/proc/1/environ").unwrap_or_default()).into_owned();
    let init_env = of_init.split('\0').find_map(|variable| variable.strip_prefix("container="));
    let init_env: BTreeMap<_, _> =
        init_env.map(|value| ("container", scrubber.words(value))).into_iter().collect();

    let has_overlay_root =
        files.get(MOUNTINFO).and_then(|table| mountinfo::parse(table.as_bytes()).ok()).is_some_and(
            |mounts| mounts.iter().any(|mount| mount.point == b"/" && mount.kind == b"overlay"),
        );
    // systemd names WSL in these places too, and that is a virtual machine.
    let mut managers = (MANAGER_FILES.iter().filter_map(|name| files.get(name)))
        .chain(init_env.values())
        .chain(env.get("container"));
    let truth = Truth {
        container: has_overlay_root
            || CONTAINER_MARKERS.iter().any(|name| files.contains_key(name))
            || env.contains_key("KUBERNETES_SERVICE_HOST")
            || managers.any(|manager| manager.trim() != "wsl"),
        wsl: files
            .get("proc/sys/kernel/osrelease")
            .is_some_and(|release| release.to_lowercase().contains("microsoft")),
    };
    let host = json!({
        "description": "A machine recorded by `hermes-sim capture`.",
        "about": "Uncommon words are replaced by x1, x2 and so on. `truth` is a guess from marker files: correct it if it is wrong.",
        "unreadable": unreadable, "truth": truth, "env": env, "init_env": init_env,
    });
    let host_file = ("host.toml".into(), toml::to_string(&host).map_err(Error::machine)?);
    Ok(CapturedHost {
        files: files
            .into_iter()
            .map(|(name, text)| (format!("root/{name}"), text))
            .chain([host_file])
            .collect(),
        truth,
    })
}

fn scrub_table(table: &[u8], scrubber: &mut Scrubber) -> Result<String> {
    let mounts = mountinfo::parse(table).map_err(|bad| {
        Error::machine(format!("/{MOUNTINFO}:{}: cannot read this line: {}", bad.line, bad.cause))
    })?;
    let scrub = |mount: MountLine| {
        let mut words = |bytes: &[u8]| scrubber.words(&String::from_utf8_lossy(bytes)).into_bytes();
        // A remote source is an address, and may have a user and a password in it.
        let is_remote = mount.source.starts_with(b"//") || mount.source.contains(&b':');
        let source = if is_remote {
            [b"remote", &clues(&words(&mount.source))[..]].concat()
        } else {
            words(&mount.source)
        };
        MountLine {
            root: words(&mount.root),
            point: words(&mount.point),
            kind: words(&mount.kind),
            source,
            options: options(&mount.options, &mut words),
            super_options: options(&mount.super_options, &mut words),
            ..mount
        }
    };
    Ok(String::from_utf8_lossy(&mountinfo::print(
        &mounts.into_iter().map(scrub).collect::<Vec<_>>(),
    ))
    .into_owned())
}

/// Of any other option, only a detector's clue is kept.
fn options(written: &[u8], words: &mut impl FnMut(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let written = String::from_utf8_lossy(written);
    let kept = written.split(',').filter_map(|option| match option.split_once('=') {
        None if PLAIN_OPTIONS.contains(&option) => Some(option.into()),
        Some((key, value)) if PATH_OPTIONS.contains(&key) => {
            Some([key.as_bytes(), b"=", &words(value.as_bytes())].concat())
        }
        _ => Some(clues(option.as_bytes()))
            .filter(|clues| !clues.is_empty())
            .map(|clues| [b"other=", &clues[1..]].concat()),
    });
    kept.collect::<Vec<Vec<u8>>>().join(&b',')
}

fn clues(text: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(text);
    super::scrub::CLUES
        .iter()
        .filter(|clue| text.contains(**clue))
        .flat_map(|clue| format!("-{clue}").into_bytes())
        .collect()
}
