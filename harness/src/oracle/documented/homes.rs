//! The Hermes home, the root of all profiles, and the HOME that tools get.

use std::path::{Path, PathBuf};

use crate::hermes::layout::{DOT_HERMES, profile_folder};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Auto,
    Real,
    Profile,
}

/// HERMES_HOME as a path: blank counts as unset, and `~` is the user's home.
pub fn variable(user_home: &Path, value: Option<&str>) -> Option<PathBuf> {
    let value = value.map(str::trim).filter(|value| !value.is_empty())?;
    Some(value.strip_prefix("~/").map_or(value.into(), |rest| user_home.join(rest)))
}

/// The home that something chose: the override, then the variable, then the sticky profile.
pub fn chosen(
    user_home: &Path,
    overridden: Option<&Path>,
    variable: Option<&Path>,
    sticky: Option<&str>,
) -> Option<PathBuf> {
    let of_sticky = || Some(profile_folder(&user_home.join(DOT_HERMES), sticky?));
    overridden.or(variable).map(PathBuf::from).or_else(of_sticky)
}

pub fn home(user_home: &Path, chosen: Option<&Path>) -> PathBuf {
    chosen.map_or_else(|| user_home.join(DOT_HERMES), PathBuf::from)
}

/// `~/.hermes` for all inside it, the root of a custom `ROOT/profiles/NAME`, or else the home itself.
pub fn root(user_home: &Path, variable: Option<&Path>) -> PathBuf {
    let standard = user_home.join(DOT_HERMES);
    let Some(custom) = variable.filter(|home| !home.starts_with(&standard)) else {
        return standard;
    };
    custom
        .parent()
        .filter(|parent| parent.ends_with("profiles"))
        .and_then(Path::parent)
        .unwrap_or(custom)
        .into()
}

/// `own` is the chosen home's `home` folder, if it has one.
pub fn tools_home(user_home: &Path, own: Option<&Path>, mode: Mode, in_container: bool) -> PathBuf {
    let wants_own = mode == Mode::Profile || (mode == Mode::Auto && in_container);
    own.filter(|_| wants_own).unwrap_or(user_home).into()
}
