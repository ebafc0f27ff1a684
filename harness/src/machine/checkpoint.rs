//! A machine's whole state at one moment, so that every branch starts from the same.

use std::io;

use super::Machine;
use crate::mock::{command, stub};
use crate::world::{FileOp, SavedFiles};

pub struct Checkpoint<'m> {
    machine: &'m Machine,
    files: SavedFiles,
    stubs: Vec<stub::State>,
    /// The logs of the stub commands.
    calls: Vec<FileOp>,
    session: Option<String>,
}

impl Machine {
    /// A process cannot be saved, so there is no checkpoint while one lives.
    pub fn checkpoint(&self) -> io::Result<Option<Checkpoint<'_>>> {
        if self.world.has_processes()? {
            return Ok(None);
        }
        let log = |name: &String| {
            let path = command::log(&self.world.layout, name);
            self.world.read(&path).map(|calls| FileOp::File(path, calls))
        };
        Ok(Some(Checkpoint {
            machine: self,
            calls: self.commands.iter().map(log).collect::<io::Result<_>>()?,
            files: self.world.save()?,
            stubs: self.stubs.values().map(stub::Stub::state).collect(),
            session: self.session().clone(),
        }))
    }
}

impl Checkpoint<'_> {
    /// Ends every process first, so that none can touch what is restored.
    pub fn restore(&self) -> io::Result<()> {
        let machine = self.machine;
        machine.world.end_processes()?;
        machine.model.end_all();
        machine.stubs.values().zip(&self.stubs).for_each(|(stub, state)| stub.restore(state));
        *machine.session() = self.session.clone();
        machine.world.change(self.calls.clone())?;
        machine.world.restore(self.files)
    }
}

impl Drop for Checkpoint<'_> {
    fn drop(&mut self) {
        let _ = self.machine.world.forget(self.files);
    }
}
