//! Mounts as hosts and scenarios write them, and their lines in a mount table.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::mountinfo;
use crate::error::{Mistake, nearest};
use crate::world::{Mount, Operation};

/// Every world needs these as they are, besides those that no host may have files in.
const NEEDED: [&str; 6] = ["/proc", "/sys", "/etc", "/lib32", "/nix", "/var/tmp"];
const WITHOUT_LINKS: [&str; 3] = ["vfat", "msdos", "exfat"];
/// The first device number for the lines that a host's table lacks.
const HOST_MINOR: u32 = 8000;

/// A folder or a file that is a file system of its own.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MountTable {
    /// The file system's type, such as "nfs", "vfat" or "9p".
    #[serde(rename = "type")]
    #[schemars(with = "String")]
    kind: Spanned<String>,
    /// Every change fails with EROFS.
    #[serde(default)]
    read_only: bool,
    /// The kinds of call that fail every time, each with its error: link = "EPERM".
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>")]
    refuses: BTreeMap<Spanned<String>, Spanned<String>>,
}

impl MountTable {
    pub fn to_mount(&self, path: PathBuf, is_file: bool) -> Result<Mount, Mistake> {
        let kind = self.kind.get_ref();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if kind.is_empty() || !kind.chars().all(is_plain) {
            let help = "write it as `findmnt` does, such as \"nfs\", \"vfat\" or \"fuse.sshfs\"";
            return Err(Mistake::new(self.kind.span(), "this is no type of file system", help));
        }
        let refusal = |(call, error)| Ok((operation(call)?, errno(error)?));
        let mut refuses = self.refuses.iter().map(refusal).collect::<Result<Vec<_>, Mistake>>()?;
        refuses.extend(
            WITHOUT_LINKS.contains(&kind.as_str()).then_some((Operation::Link, libc::EPERM)),
        );
        Ok(Mount { path, is_file, kind: kind.clone(), read_only: self.read_only, refuses })
    }
}

fn operation(name: &Spanned<String>) -> Result<Operation, Mistake> {
    let found = Operation::ON_FILES.into_iter().find(|known| known.name() == name.get_ref());
    let names = Operation::ON_FILES.map(Operation::name);
    found.ok_or_else(|| Mistake::unknown(name.span(), "call", name.get_ref(), names))
}

fn errno(name: &Spanned<String>) -> Result<i32, Mistake> {
    let aliases = [
        ("ENOTSUP", libc::ENOTSUP),
        ("EWOULDBLOCK", libc::EWOULDBLOCK),
        ("EDEADLOCK", libc::EDEADLOCK),
    ];
    let known: BTreeMap<String, i32> = (1..=libc::EHWPOISON)
        .filter(|&number| Errno::from_raw(number) != Errno::UnknownErrno)
        .map(|number| (format!("{:?}", Errno::from_raw(number)), number))
        .chain(aliases.map(|(alias, number)| (alias.to_owned(), number)))
        .collect();
    known.get(name.get_ref()).copied().ok_or_else(|| {
        let help = match nearest(&name.get_ref().to_uppercase(), known.keys()) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => "write a name from errno(3), such as \"EPERM\" or \"ENOLCK\"".into(),
        };
        Mistake::new(name.span(), format!("unknown error `{}`", name.get_ref()), help)
    })
}

/// A host's mounts: those of its base that its table still has, and its own. One of its own that
/// the table lacks gets a line there.
pub(super) fn of_host(
    mut mounts: Vec<Mount>,
    written: &BTreeMap<Spanned<String>, MountTable>,
    table: &mut Vec<u8>,
) -> Result<Vec<Mount>, Mistake> {
    let lines = mountinfo::parse(table).unwrap_or_default();
    let line_of = |mount: &Mount| lines.iter().rfind(|line| point(line) == mount.path);
    mounts.retain(|mount| line_of(mount).is_some_and(|line| agrees(line, mount)));
    for (path, entry) in written {
        let mistake = |message: &str, help: &str| Mistake::new(path.span(), message, help);
        let mount = entry.to_mount(path.get_ref().trim_end_matches('/').into(), false)?;
        if !is_free(path.get_ref()) {
            let help = "name a folder outside the home and the system's own, such as \"/mnt/c\"";
            return Err(mistake("a host cannot have a mount here", help));
        }
        mounts.retain(|other| other.path != mount.path);
        let overlaps = |other: &&Mount| {
            other.path.starts_with(&mount.path) || mount.path.starts_with(&other.path)
        };
        if let Some(other) = mounts.iter().find(overlaps) {
            let help = format!("keep either this one or {}", other.path.display());
            return Err(mistake("one mount of a host cannot lie in another", &help));
        }
        match line_of(&mount) {
            Some(line) if !agrees(line, &mount) => {
                let (kind, read_only) = (String::from_utf8_lossy(&line.kind), line.is_read_only());
                let help = format!(
                    "write type = \"{kind}\", read_only = {read_only}, or change that line"
                );
                return Err(mistake("the host's mountinfo says otherwise of this mount", &help));
            }
            Some(_) => {}
            None => add_line(table, &mount, HOST_MINOR + mounts.len() as u32),
        }
        mounts.push(mount);
    }
    Ok(mounts)
}

fn is_free(path: &str) -> bool {
    let name = path.strip_prefix('/').map(|name| name.trim_end_matches('/'));
    let path = Path::new(path);
    let is_needed = |needed: &&str| Path::new(needed).starts_with(path) || path.starts_with(needed);
    name.is_some_and(super::is_usable) && !NEEDED.iter().any(is_needed)
}

fn agrees(line: &mountinfo::MountLine, mount: &Mount) -> bool {
    line.kind == mount.kind.as_bytes() && line.is_read_only() == mount.read_only
}

fn point(line: &mountinfo::MountLine) -> &Path {
    Path::new(std::ffi::OsStr::from_bytes(&line.point))
}

/// Adds a line for each of a plan's mounts, and leaves the table's own lines as they are.
pub(super) fn add_lines(table: &mut Vec<u8>, mounts: &[Mount]) {
    let mut parents_first: Vec<_> = mounts.iter().enumerate().collect();
    parents_first.sort_by_key(|(_, mount)| &mount.path);
    for (index, mount) in parents_first {
        add_line(table, mount, Mount::minor(index));
    }
}

fn add_line(table: &mut Vec<u8>, mount: &Mount, minor: u32) {
    let lines = mountinfo::parse(table).unwrap_or_default();
    let above = lines.iter().filter(|line| mount.path.starts_with(point(line)));
    let parent = above.max_by_key(|line| line.point.len()).map_or(1, |line| line.id);
    let last_id = lines.iter().map(|line| line.id.max(line.parent)).max().unwrap_or(1);
    let access = if mount.read_only { "ro" } else { "rw" };
    let (source, options) = source_and_options(&mount.kind);
    let name = mount.path.file_name().filter(|_| mount.is_file).unwrap_or_default();
    let line = mountinfo::MountLine {
        id: last_id.saturating_add(1),
        parent,
        device: format!("0:{minor}").into(),
        root: [b"/", name.as_bytes()].concat(),
        point: mount.path.as_os_str().as_bytes().into(),
        options: format!("{access},relatime").into(),
        tags: Vec::new(),
        kind: mount.kind.clone().into(),
        source: source.into(),
        super_options: format!("{access}{options}").into(),
    };
    if table.last().is_some_and(|&last| last != b'\n') {
        table.push(b'\n');
    }
    table.extend(mountinfo::print(&[line]));
}

/// What a mount of this type usually shows.
fn source_and_options(kind: &str) -> (&str, &'static str) {
    const OF_FUSE: &str = ",user_id=1000,group_id=1000";
    match kind {
        "nfs" => ("server:/export", ",vers=3,hard,proto=tcp,sec=sys,local_lock=none"),
        "nfs4" => ("server:/export", ",vers=4.2,hard,proto=tcp,sec=sys,local_lock=none"),
        "cifs" | "smb3" => ("//server/share", ",vers=3.1.1,cache=strict,uid=1000,gid=1000"),
        "9p" => ("share", ",access=client,msize=65536,trans=virtio"),
        "drvfs" => ("C:\\", ",uid=1000,gid=1000,case=off"),
        "vfat" | "exfat" | "msdos" => ("/dev/sdx1", ",uid=1000,gid=1000,fmask=0022,dmask=0022"),
        "fuse.sshfs" => ("sim@server:", OF_FUSE),
        "fuse" => ("/dev/fuse", OF_FUSE),
        "fuseblk" => ("/dev/sdx1", OF_FUSE),
        "tmpfs" | "ramfs" | "overlay" | "virtiofs" | "vboxsf" => (kind, ""),
        _ => kind.strip_prefix("fuse.").map_or(("/dev/sdx1", ""), |program| (program, OF_FUSE)),
    }
}

#[cfg(test)]
mod tests;
