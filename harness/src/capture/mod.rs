//! Records this machine as a fake host, and its profiles as a scenario. Only reads.
//!
//! A capture is meant for a public bug report, so nothing is copied unless it is known to be
//! harmless: settings come from a list, and so does every word of a path.

mod hooks;
mod machine;
mod profiles;
mod scrub;

use std::collections::BTreeMap;

use serde_json::json;

use crate::error::Result;
use crate::scenario::write::to_toml;
use scrub::{HOME, Scrubber};

/// The files of a project that replays this machine, by path.
pub fn record(name: &str, with_profiles: bool) -> Result<BTreeMap<String, String>> {
    let mut scrubber = Scrubber::of_this_machine();
    let machine = machine::record(&mut scrubber)?;
    let mut scenario = json!({
        "title": "Hermes judges this machine rightly",
        "about": "Recorded by `hermes-sim capture`. Add the steps that show your fault.",
        "hosts": [name],
        "step": [{ "probe": "host", "expect": { "value": { "container": machine.truth.container, "wsl": machine.truth.wsl } } }],
    });
    if with_profiles {
        profiles::record(&mut scenario, &mut scrubber, machine.truth)?;
    }
    let host_files =
        machine.files.into_iter().map(|(path, text)| (format!("fake-hosts/{name}/{path}"), text));
    Ok(host_files.chain([(format!("scenarios/{name}.toml"), to_toml(&scenario, HOME))]).collect())
}
