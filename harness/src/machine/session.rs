//! A bridge process that stays, and answers one batch of requests after another.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::{DEFAULT_TIMEOUT, Machine};
use crate::hermes::bridge::ProbeAnswer;
use crate::outcome::Halt;
use crate::world::{Process, Streams, Trace};

pub struct Session<'s> {
    process: Process<'s>,
    is_measured: bool,
    /// For each answer.
    pub timeout: Duration,
}

impl Machine {
    pub fn start_session(&self) -> Result<Session<'_>, Halt> {
        self.start_session_with(Trace::default())
    }

    pub fn start_session_with(&self, trace: Trace) -> Result<Session<'_>, Halt> {
        let mut launch = self.launch(self.bridge_argv(&self.installs[0])?);
        launch.trace = trace;
        let process = self.world.spawn(launch, Streams::Channel(Vec::new()))?;
        Ok(Session {
            process,
            is_measured: self.hermes().coverage.is_some(),
            timeout: DEFAULT_TIMEOUT,
        })
    }
}

impl Session<'_> {
    /// Does not wait, so that the caller can work while Hermes does.
    pub fn send(&self, request: &Value) -> Result<(), Halt> {
        Ok(self.process.send(format!("{request}\n").as_bytes(), DEFAULT_TIMEOUT)?)
    }

    pub fn receive(&self) -> Result<ProbeAnswer, Halt> {
        let line = self.process.wait_for(Instant::now() + self.timeout, |seen| {
            let Some(end) = seen.channel.iter().position(|&byte| byte == b'\n') else {
                return seen.exit.map(|_| Err(String::from_utf8_lossy(&seen.stderr).into_owned()));
            };
            // A long session would reach the limit on output.
            seen.stdout.clear();
            seen.stderr.clear();
            Some(Ok(seen.channel.drain(..=end).collect::<Vec<_>>()))
        })?;
        let line = line.ok_or(Halt::Error(format!("it timed out after {:?}", self.timeout)))?;
        let line =
            line.map_err(|stderr| Halt::Error(format!("the probe's process ended:\n{stderr}")))?;
        Ok(ProbeAnswer::parse_lines(&line).next().unwrap_or(ProbeAnswer::Value(Value::Null)))
    }

    pub fn ask(&self, request: &Value) -> Result<Value, Halt> {
        self.answer(request)?.into_value()
    }

    pub fn answer(&self, request: &Value) -> Result<ProbeAnswer, Halt> {
        self.send(request)?;
        self.receive()
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        // coverage.py writes its data as the process exits.
        if self.is_measured && self.process.send_and_end(Vec::new()).is_ok() {
            let _ = self.process.wait(Instant::now() + DEFAULT_TIMEOUT);
        }
        let _ = self.process.signal(nix::sys::signal::Signal::SIGKILL);
        // Until it is gone, there can be no checkpoint.
        let _ = self.process.wait(Instant::now() + DEFAULT_TIMEOUT);
    }
}
