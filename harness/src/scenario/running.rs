//! Which processes of earlier steps are still there when a step begins.

use super::{Action, Step};
use crate::machine::Command;

pub(super) fn started(steps: &[Step]) -> Vec<String> {
    let stays = |step: &&Step| matches!(step.action, Action::Start(_)) || step.keeps();
    steps.iter().filter(stays).map(Step::label).collect()
}

/// A process that outlives its step.
pub(super) struct Running<'s> {
    pub label: String,
    pub command: &'s Command,
    /// Whether it is a kept gateway or server. The chat that started it may run on beside it.
    pub is_gateway: bool,
    /// The kept one whose end is its end too.
    gateway: Option<&'s String>,
}

/// Those that have been neither stopped nor waited out. Of a step's two, the chat comes first.
pub(super) fn running(steps: &[Step]) -> Vec<Running<'_>> {
    let mut running = Vec::new();
    for step in steps {
        let own = |command, is_gateway| Running {
            label: step.label(),
            command,
            is_gateway,
            gateway: step.gateway.as_ref(),
        };
        match &step.action {
            Action::Start(command) => running.push(own(command, false)),
            Action::Wait(_) if !step.until.is_empty() => {}
            Action::Wait(name) | Action::Stop(name, _) => {
                let is_chat = |one: &Running| one.label == *name && !one.is_gateway;
                let ends_a_chat =
                    matches!(step.action, Action::Wait(_)) && running.iter().any(is_chat);
                running.retain(|one| !is_chat(one) && (ends_a_chat || one.gateway != Some(name)));
            }
            _ => {}
        }
        running.extend(step.command().filter(|_| step.keeps()).map(|command| own(command, true)));
    }
    running
}
