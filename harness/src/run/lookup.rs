//! Finds the file that a test asks about, where the test will judge the answer itself.

use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::oracle::vacuity::unexpanded;
use crate::world::World;

/// `None` if it is not there. A path that could never be there is refused, since a test that
/// asserts its absence would pass for ever.
pub fn find(world: &World, path: &str) -> Result<Option<PathBuf>> {
    let place = world.layout.expand(path);
    let found = world
        .inspect(&place)
        .map_err(|error| Error::input(format!("cannot use {path}: {error}")))?;
    let is_in_real_home = !place.starts_with(&world.layout.home)
        && std::env::home_dir()
            .is_some_and(|home| home.parent().is_some() && place.starts_with(home));
    let fix = match unexpanded(path).filter(|_| !path.starts_with("~/$HOME")) {
        _ if found.is_some() => return Ok(Some(place)),
        Some(part) => format!(
            "`{part}` is not expanded; begin the path with ~/, and list a folder with a step"
        ),
        None if path.contains("{{") => {
            "a placeholder is not expanded here; use the world's `home` or `hermes_home`".into()
        }
        None if is_in_real_home => {
            "that is your own home, which no world sees; begin the path with ~/".into()
        }
        None => return Ok(None),
    };
    Err(Error::input(format!("{path} could never be there: {fix}")))
}

pub fn read(world: &World, path: &str) -> Result<Option<String>> {
    let bytes = find(world, path)?.map(|place| world.read(&place)).transpose();
    let bytes = bytes.map_err(|error| Error::input(format!("cannot read {path}: {error}")))?;
    Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}
