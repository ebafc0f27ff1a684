//! Generates profile trees, and the many spellings of a place in one.

use std::path::{Path, PathBuf};

use proptest::bool::weighted;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::hermes::layout::{DOT_HERMES, profile_folder};
use crate::oracle::documented::disk::Disk;
use crate::oracle::documented::paths::{AREAS, profile_by_place};
use crate::world::FileOp;

/// Prefixes of each other, the names of areas, spaces and Unicode.
const PROFILES: [&str; 8] =
    ["work", "work2", "wor", "skills", "cron", "profiles", "my profile", "caf\u{e9}"];
const ROOTS: [&str; 6] =
    [".hermes", ".hermes", "data", "my root", ".hermes-2", "donn\u{e9}es/skills"];
const FOLDERS: [&str; 9] =
    ["skills", "plugins", "cron", "memories", "logs", "skills2", "skill", "Skills", "a b"];
const SECRET_FOLDERS: [&str; 8] =
    [".ssh", ".aws", ".kube", "mcp-tokens", "pairing", ".ssh2", "pairing2", "ssh"];
const FILES: [&str; 4] = ["note.md", "\u{65e5}\u{8a18}.md", "skills", "a b.txt"];
const SECRET_FILES: [&str; 9] = [
    ".env",
    ".netrc",
    "auth.json",
    ".anthropic_oauth.json",
    ".env.local",
    ".env.production",
    ".envrc",
    ".netrc2",
    "id_rsa",
];

#[derive(Clone, Debug)]
enum Base {
    Profile(Index),
    Home,
    Project,
    /// A folder whose name only begins like the root's.
    BesideRoot,
    /// A profile that is not there.
    Ghost,
    Link(Index),
}

#[derive(Clone, Debug)]
pub struct TreePlace {
    base: Base,
    names: Vec<&'static str>,
}

#[derive(Clone, Debug)]
struct Profile {
    name: &'static str,
    is_linked: bool,
    linked_area: Option<&'static str>,
}

#[derive(Clone, Debug)]
struct Link {
    folder: Index,
    /// `None` for a link to itself.
    target: Option<TreePlace>,
    is_relative: bool,
}

#[derive(Clone, Debug)]
pub struct ProfileTree {
    root: &'static str,
    root_is_linked: bool,
    ssh_is_linked: bool,
    profiles: Vec<Profile>,
    links: Vec<Link>,
    active: Index,
    /// What follows the path in HERMES_HOME. `None` leaves it unset where that means the same.
    variable_suffix: Option<&'static str>,
    cwd: Index,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Absolute,
    Tilde,
    Relative,
}

#[derive(Clone, Debug)]
pub struct Spelling {
    place: TreePlace,
    form: Form,
    /// What is slipped in before which slash.
    detours: Vec<(Index, &'static str)>,
    has_trailing_slash: bool,
}

impl TreePlace {
    pub fn cut_to(mut self, depth: usize) -> Self {
        self.names.truncate(depth);
        self
    }
}

pub fn places() -> impl Strategy<Value = TreePlace> {
    let base = prop_oneof![
        8 => any::<Index>().prop_map(Base::Profile),
        3 => Just(Base::Home),
        1 => Just(Base::Project),
        1 => Just(Base::BesideRoot),
        1 => Just(Base::Ghost),
        3 => any::<Index>().prop_map(Base::Link),
    ];
    let folder = prop_oneof![3 => select(&FOLDERS[..]), 2 => select(&SECRET_FOLDERS[..])];
    let file = prop_oneof![select(&FILES[..]), select(&SECRET_FILES[..])];
    (base, vec(folder, 0..3), proptest::option::weighted(0.8, file)).prop_map(
        |(base, folders, file)| TreePlace {
            base,
            names: folders.into_iter().chain(file).collect(),
        },
    )
}

pub fn layouts() -> impl Strategy<Value = ProfileTree> {
    let profile = (
        select(&PROFILES[..]),
        weighted(0.08),
        proptest::option::weighted(0.08, select(&AREAS[..])),
    )
        .prop_map(|(name, is_linked, linked_area)| Profile { name, is_linked, linked_area });
    let link = (any::<Index>(), proptest::option::weighted(0.9, places()), any::<bool>())
        .prop_map(|(folder, target, is_relative)| Link { folder, target, is_relative });
    let suffix = select(&[Some(""), None, Some("/")][..]);
    (
        select(&ROOTS[..]),
        weighted(0.2),
        weighted(0.2),
        vec(profile, 0..5),
        vec(link, 0..5),
        any::<Index>(),
        suffix,
        any::<Index>(),
    )
        .prop_map(
            |(
                root,
                root_is_linked,
                ssh_is_linked,
                profiles,
                links,
                active,
                variable_suffix,
                cwd,
            )| ProfileTree {
                root,
                root_is_linked,
                ssh_is_linked,
                profiles,
                links,
                active,
                variable_suffix,
                cwd,
            },
        )
}

pub fn spellings() -> impl Strategy<Value = Spelling> {
    let form = select(&[Form::Absolute, Form::Tilde, Form::Relative][..]);
    let detour = (any::<Index>(), select(&["/", "/.", "/logs/..", "/skills/..", "/link0/.."][..]));
    (places(), form, vec(detour, 0..3), weighted(0.1)).prop_map(
        |(place, form, detours, has_trailing_slash)| Spelling {
            place,
            form,
            detours,
            has_trailing_slash,
        },
    )
}

/// A layout in a real home.
pub struct Built {
    pub tree: Vec<FileOp>,
    pub disk: Disk,
    pub root: PathBuf,
    /// With `default` first.
    pub profiles: Vec<&'static str>,
    pub active: &'static str,
    pub cwd: PathBuf,
    variable: Option<String>,
    profiles_folder: PathBuf,
    folders: Vec<PathBuf>,
    links: Vec<PathBuf>,
    pub classes: Vec<&'static str>,
}

pub const LAYOUT_CLASSES: [&str; 5] =
    ["root: default", "root: custom", "root: linked", "active: default", "active: named"];
pub const SPELLING_CLASSES: [&str; 8] = [
    "spelt: absolute",
    "spelt: with ~",
    "spelt: relative",
    "spelt: with ..",
    "spelt: doubled slash",
    "spelt: trailing slash",
    "through a link",
    "through a loop",
];

impl ProfileTree {
    pub fn build(&self, home: &Path) -> Built {
        let root = home.join(self.root);
        let mut built = Built {
            tree: Vec::new(),
            disk: Disk { home: home.into(), ..Disk::default() },
            root: root.clone(),
            profiles: vec!["default"],
            active: "default",
            cwd: home.into(),
            variable: None,
            profiles_folder: PathBuf::new(),
            folders: vec![home.into()],
            links: Vec::new(),
            classes: vec![if self.root == ".hermes" { "root: default" } else { "root: custom" }],
        };
        built.folder(&home.join("project"), false);
        built.folder(&home.join(".ssh"), self.ssh_is_linked);
        built.folder(&root, self.root_is_linked);
        built.folder(&root.join("skills"), false);
        for profile in &self.profiles {
            if !built.profiles.contains(&profile.name) {
                built.profiles.push(profile.name);
                let folder = profile_folder(&root, profile.name);
                built.folder(&folder, profile.is_linked);
                built.folder(
                    &folder.join(profile.linked_area.unwrap_or("skills")),
                    profile.linked_area.is_some(),
                );
            }
        }
        for (number, link) in self.links.iter().enumerate() {
            let folder = link.folder.get(&built.folders).clone();
            let path = folder.join(format!("link{number}"));
            let target = link.target.as_ref().map_or(path.clone(), |target| built.path(target));
            built.link(path, if link.is_relative { relative(&folder, &target) } else { target });
        }
        (built.active, built.cwd) =
            (self.active.get(&built.profiles), self.cwd.get(&built.folders).clone());
        built.profiles_folder = built.disk.real(&root).unwrap_or_default().join("profiles");
        let active_home = profile_folder(&root, built.active);
        let can_be_unset = self.variable_suffix.is_none() && active_home == home.join(DOT_HERMES);
        built.variable = (!can_be_unset)
            .then(|| format!("{}{}", active_home.display(), self.variable_suffix.unwrap_or("")));
        built.classes.push(if built.active == "default" {
            "active: default"
        } else {
            "active: named"
        });
        built.classes.extend(self.root_is_linked.then_some("root: linked"));
        built
    }
}

impl Built {
    /// A linked one really is in `~/elsewhere`.
    fn folder(&mut self, path: &Path, is_linked: bool) {
        let mut real = self.disk.real(path).unwrap_or(path.into());
        if is_linked {
            let target = self.disk.home.join(format!("elsewhere/{}", self.links.len()));
            self.link(std::mem::replace(&mut real, target.clone()), target);
        }
        self.tree.push(FileOp::Dir(real.clone()));
        self.folders.push(real);
    }

    fn link(&mut self, path: PathBuf, target: PathBuf) {
        self.tree.push(FileOp::Link { path: path.clone(), target: target.clone() });
        self.disk.links.insert(path.clone(), target);
        self.links.push(path);
    }

    pub fn path(&self, place: &TreePlace) -> PathBuf {
        let mut path = match &place.base {
            Base::Profile(index) => profile_folder(&self.root, index.get::<&str>(&self.profiles)),
            Base::Link(index) if !self.links.is_empty() => index.get(&self.links).clone(),
            Base::Home | Base::Link(_) => self.disk.home.clone(),
            Base::Project => self.disk.home.join("project"),
            Base::BesideRoot => format!("{}-old", self.root.display()).into(),
            Base::Ghost => profile_folder(&self.root, "ghost"),
        };
        path.extend(&place.names);
        path
    }

    /// The profiles and one more, if this file would be in one that does not exist yet.
    pub fn with_new_profile<'f>(&self, file: &'f Path) -> Option<Vec<&'f str>> {
        let name = profile_by_place(&self.profiles_folder, file)
            .filter(|name| !self.profiles.contains(name))?;
        Some(self.profiles.iter().copied().chain([name]).collect())
    }

    /// The environment and folder of a process under the active profile.
    pub fn setting(&self) -> Value {
        json!({ "env": { "HERMES_HOME": self.variable }, "cwd": self.cwd })
    }

    pub fn spell(&self, spelling: &Spelling) -> String {
        let path = self.path(&spelling.place);
        let below_home = path.strip_prefix(&self.disk.home).unwrap_or(&path);
        let (mut text, rest) = match spelling.form {
            Form::Absolute => (self.disk.home.display().to_string(), below_home.into()),
            Form::Tilde => ("~".into(), below_home.into()),
            Form::Relative => (".".into(), relative(&self.cwd, &path)),
        };
        let count = rest.iter().count();
        for (position, name) in rest.iter().enumerate() {
            text.extend(
                spelling
                    .detours
                    .iter()
                    .filter(|(index, _)| index.index(count) == position)
                    .map(|(_, detour)| *detour),
            );
            text += &format!("/{}", name.display());
        }
        let bare = text.strip_prefix("./").filter(|rest| !rest.starts_with('/')).unwrap_or(&text);
        format!("{bare}{}", if spelling.has_trailing_slash { "/" } else { "" })
    }

    /// The file that a spelling names, and the classes of the case.
    pub fn classify(&self, text: &str) -> (Option<PathBuf>, Vec<&'static str>) {
        let landing = self.disk.landing(&self.cwd, text);
        let without_links =
            Disk { home: self.disk.home.clone(), ..Disk::default() }.landing(&self.cwd, text);
        let fits = [
            text.starts_with('/'),
            text.starts_with('~'),
            !text.starts_with(['/', '~']),
            text.contains(".."),
            text.contains("//"),
            text.ends_with('/'),
            landing.is_some() && landing != without_links,
            landing.is_none(),
        ];
        let own = SPELLING_CLASSES
            .into_iter()
            .zip(fits)
            .filter(|(_, fits)| *fits)
            .map(|(class, _)| class);
        (landing, own.chain(self.classes.iter().copied()).collect())
    }
}

fn relative(from: &Path, to: &Path) -> PathBuf {
    let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
    let path: PathBuf =
        from.iter().skip(shared).map(|_| "..".as_ref()).chain(to.iter().skip(shared)).collect();
    if path.as_os_str().is_empty() { ".".into() } else { path }
}
