use crate::error::{Error, Result};
use crate::install;
use crate::install::python::Python;
use crate::programs;
use crate::release::Release;
use crate::text::indent;
use crate::world::{Isolation, Plan, SetUpStage, World};

pub fn main() -> u8 {
    let mut report = String::from("Namespaces\n");
    let has_namespaces = try_world(Isolation::Namespaces, &SetUpStage::OF_NAMESPACES, &mut report);
    report += "Light isolation\n";
    let has_light =
        try_world(Isolation::Light, &[SetUpStage::TempFolder, SetUpStage::Landlock], &mut report);
    report += "Installing Hermes\n";
    let installer = match programs::find("uv") {
        Some(uv) => Ok(format!("uv at {}", uv.display())),
        None => Python::for_wheels(true)
            .map(|python| format!("venv and pip of {}", python.path.display())),
    };
    let checks = [
        installer,
        try_cache(),
        programs::find("bash")
            .map(|_| "bash".into())
            .ok_or(Error::machine("found no bash\n  fix: install it")),
    ];
    for check in &checks {
        report += &match check {
            Ok(found) => format!("  ok    {found}\n"),
            Err(error) => failed(error),
        };
    }
    // Wheels need no git, so its absence is no failure.
    report += &match programs::find("git") {
        Some(git) => format!("  ok    git at {}\n", git.display()),
        None => format!("  note  found no git, which releases after {} need\n", Release::newest()),
    };
    let can_run = (has_namespaces || has_light)
        && (checks.iter().all(Result::is_ok) || install::is_installed(&Release::newest()));
    report += match (can_run, has_namespaces) {
        (true, true) => "\nReady. Worlds use namespaces.\n",
        (true, false) => {
            "\nReady. Worlds use light isolation; the fix above gives them namespaces.\n"
        }
        (false, _) => "\nNot ready. Apply a fix above, and run this again.\n",
    };
    if super::print(&report).is_ok() && can_run { 0 } else { 3 }
}

fn failed(cause: &dyn std::fmt::Display) -> String {
    format!("  FAIL  {}", indent(&cause.to_string(), 6).trim_start())
}

fn try_world(isolation: Isolation, stages: &[SetUpStage], report: &mut String) -> bool {
    let refusal = World::start_with(&Plan::default(), isolation).err();
    let stages = [&[SetUpStage::Start], stages, &[SetUpStage::Tap, SetUpStage::Memory]].concat();
    for stage in stages
        .iter()
        .take_while(|stage| refusal.as_ref().is_none_or(|refusal| refusal.stage != **stage))
    {
        *report += &format!("  ok    {}\n", stage.task());
    }
    refusal.inspect(|refusal| *report += &failed(refusal)).is_none()
}

/// Tries the nearest folder that exists, so that nothing is made.
fn try_cache() -> Result<String> {
    let cache = install::cache::cache_folder()?;
    let nearest = cache.ancestors().find(|folder| folder.exists()).unwrap_or(&cache);
    match tempfile::tempfile_in(nearest) {
        Ok(_) => Ok(format!("cache at {}", cache.display())),
        Err(error) => Err(Error::machine(format!(
            "cannot write in {}: {error}\n  fix: set HERMES_SIM_CACHE to a writable folder",
            nearest.display()
        ))),
    }
}
