//! Light isolation: a temp folder and Landlock. The tap polices what Landlock does not.

use std::fs;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};
use nix::sys::prctl;
use nix::unistd::{chdir, getgid, getuid, setsid};

use super::files;
use crate::world::plan::{Isolation, Layout, Plan, Shares};
use crate::world::refusal::{AtStage, Refusal, SetUpStage};

const DEVICES: [&str; 8] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
];

pub fn make_folder(parent: &Path) -> Result<Layout, Refusal> {
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let folder =
        tempfile::Builder::new().prefix("hermes-sim-").permissions(private).tempdir_in(parent);
    Ok(Layout::new(Isolation::Light, &folder.at(SetUpStage::TempFolder)?.keep()))
}

pub fn confine(plan: &Plan, shares: &Shares, layout: &Layout) -> Result<(), Refusal> {
    setsid().at(SetUpStage::Start)?;
    prctl::set_child_subreaper(true).at(SetUpStage::Start)?;
    for folder in layout.writable_folders() {
        fs::create_dir_all(folder).at(SetUpStage::TempFolder)?;
    }
    // So that the folders above a mount exist, and list it.
    for point in &layout.mount_points {
        fs::create_dir_all(layout.host_file(point)).at(SetUpStage::TempFolder)?;
    }
    chdir(&layout.root).at(SetUpStage::TempFolder)?;
    files::write_host(plan, layout, Path::new("/"), getuid().as_raw(), getgid().as_raw())
        .at(SetUpStage::HostFiles)?;
    restrict(shares, layout).at(SetUpStage::Landlock)
}

fn restrict(shares: &Shares, layout: &Layout) -> Result<(), RulesetError> {
    let (all, read) = (AccessFs::from_all(ABI::V6), AccessFs::from_read(ABI::V6));
    Ruleset::default()
        // Before version 2, Landlock refuses every rename from one folder to another.
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(ABI::V2))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(all)?
        .scope(Scope::from_all(ABI::V6))?
        .create()?
        .add_rules(path_beneath_rules(&shares.real, read))?
        .add_rules(path_beneath_rules(&shares.split, AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(["/proc"], read))?
        .add_rules(path_beneath_rules(DEVICES, all))?
        .add_rules(path_beneath_rules(layout.writable_folders(), all))?
        .restrict_self()
        .map(drop)
}
