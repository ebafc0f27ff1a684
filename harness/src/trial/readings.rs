//! Has SQLite and Hermes read recorded files, in a world, so that the rules need start nothing.

use serde_json::json;

use super::state::SQLITE_SIDES;
use super::{Content, File, State, Study, Trial};
use crate::machine::Machine;
use crate::outcome::Halt;
use crate::world::FileOp;

/// Gives each database of these trials its rows.
pub(super) fn read_databases<'t>(
    machine: &Machine,
    trials: impl Iterator<Item = &'t Trial>,
) -> Result<(), Halt> {
    let states = trials.flat_map(|trial| [&*trial.before, &*trial.after]);
    let databases = states.flat_map(|state: &State| state.files.values()).filter_map(|file| {
        if let Content::Database(database) = &file.content { Some(database) } else { None }
    });
    let mut unread = databases.filter(|database| database.rows.get().is_none()).peekable();
    if unread.peek().is_none() {
        return Ok(());
    }
    let (session, tools) = (machine.start_session()?, &machine.world.layout.tools);
    let place = |side: &str| tools.join(format!("reading.db{side}"));
    for database in unread {
        let old = SQLITE_SIDES.map(|side| FileOp::Remove(place(side)));
        let new =
            database.parts.iter().map(|(side, bytes)| FileOp::File(place(side), bytes.to_vec()));
        machine.world.change(old.into_iter().chain(new).collect())?;
        let args = json!({ "path": place("") });
        let rows = session
            .ask(&json!({ "module": "sim_probes.databases", "probe": "dump", "args": args }))?;
        let _ = database.rows.set(rows.as_str().map(String::from));
    }
    Ok(())
}

/// Adds to the study each text that these files of settings have in these states.
pub(super) fn read_settings(
    machine: &Machine,
    study: &mut Study,
    files: &[(&'static str, String)],
    states: &[&State],
) -> Result<(), Halt> {
    let (home, mut session) = (machine.world.layout.tools.join("reading"), None);
    for ((name, path), state) in itertools::iproduct!(files, states) {
        let key = (*name, state.open(path).map(File::bytes).unwrap_or_default().to_vec());
        if study.settings.contains_key(&key) {
            continue;
        }
        let session = match &mut session {
            Some(session) => session,
            none => none.insert(machine.start_session()?),
        };
        let file = FileOp::File(home.join(name), key.1.clone());
        machine.world.change(vec![FileOp::Remove(home.clone()), file])?;
        let settings = session.ask(&json!({
            "module": "sim_probes.settings", "probe": "load", "args": { "name": name },
            "fork_after": ["hermes_cli.config"], "env": { "HERMES_HOME": home },
        }))?;
        study.settings.insert(key, settings);
    }
    Ok(())
}
