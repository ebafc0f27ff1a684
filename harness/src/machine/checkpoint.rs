//! A machine's whole state at one moment, so that every branch starts from the same.

use std::io;
use std::sync::Arc;

use super::Machine;
use crate::mock::{command, stub};
use crate::world::{FileOp, Saved};

/// It can be restored in the machine that it was taken in, and in that machine's twins.
pub struct Checkpoint {
    pub files: Arc<Saved>,
    stubs: Vec<stub::StubState>,
    /// The logs of the stub commands.
    calls: Vec<FileOp>,
    session: Option<String>,
}

impl Machine {
    /// A process cannot be saved, so there is no checkpoint while one lives.
    pub fn checkpoint(&self) -> io::Result<Option<Checkpoint>> {
        if self.world.has_processes()? {
            return Ok(None);
        }
        let log = |name: &String| {
            let path = command::log(&self.world.layout, name);
            self.world.read(&path).map(|calls| FileOp::File(path, calls))
        };
        Ok(Some(Checkpoint {
            calls: self.commands.iter().map(log).collect::<io::Result<_>>()?,
            files: self.world.save()?,
            stubs: self.stubs.values().map(stub::Stub::state).collect(),
            session: self.session().clone(),
        }))
    }

    /// Ends every process first, so that none can touch what is restored.
    pub fn restore(&self, checkpoint: &Checkpoint) -> io::Result<()> {
        self.world.end_processes()?;
        self.model.end_all();
        self.stubs.values().zip(&checkpoint.stubs).for_each(|(stub, state)| stub.restore(state));
        *self.session() = checkpoint.session.clone();
        self.world.change(checkpoint.calls.clone())?;
        self.world.restore(&checkpoint.files)
    }
}
