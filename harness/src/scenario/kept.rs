//! Reads `keep` and `sender`, and finds the kept gateway that a chat goes to.

use std::time::Duration;

use super::running::running;
use super::step_table::WrittenStep;
use super::{Action, Step};
use crate::error::Mistake;
use crate::machine::{Part, Program, Via};

/// Sets the chat's part, and gives the label of the step whose gateway or server it uses.
pub(super) fn read(
    step: &WrittenStep,
    action: &mut Action,
    timeout: Duration,
    label: &str,
    earlier: &[Step],
) -> Result<Option<String>, Mistake> {
    let is_background = matches!(action, Action::Start(_));
    let Some(Program::Chat { via, passage, .. }) = action.command_mut().map(|one| &mut one.program)
    else {
        return Ok(None);
    };
    let keep = step.keep.as_ref().filter(|keep| keep.value);
    if let Some(sender) = step.sender.as_ref().filter(|_| *via != Via::Telegram) {
        return Err(sender.mistake("only Telegram has senders", "add via = \"telegram\""));
    } else if *via == Via::Cli {
        let help = "add `via`, such as via = \"telegram\"";
        return keep
            .map_or(Ok(None), |keep| Err(keep.mistake("`hermes chat` ends with its turn", help)));
    }
    passage.patience = (!is_background).then_some(timeout);
    let mut kept = running(earlier).into_iter().filter(|one| one.is_gateway);
    let Some(kept) = kept.find(|one| {
        one.command.via() == *via
            || (via.starts_gateway()
                && one.command.via().starts_gateway()
                && one.command.profile == step.profile.as_ref().map(|name| name.value.clone()))
    }) else {
        passage.part = if keep.is_some() { Part::First } else { Part::Whole };
        return Ok(keep.map(|_| label.into()));
    };
    let stop = format!("stop it first, with stop = \"{}\"", kept.label);
    if kept.command.via() != *via {
        let message = format!(
            "the kept gateway takes only chats via {}, and a profile can have no second",
            kept.command.via().name()
        );
        return Err(step.action.mistake(message, stop));
    }
    let settings = [
        step.env.as_ref().map(|one| &one.span),
        step.cwd.as_ref().map(|one| &one.span),
        step.release.as_ref().map(|one| &one.span),
    ];
    if let Some(span) = settings.into_iter().flatten().next() {
        let message = "this chat goes to a kept gateway or server, which has started already";
        return Err(Mistake::new(
            span.clone(),
            message,
            format!("move this to the chat with `keep`, or {stop}"),
        ));
    }
    passage.part = Part::Later;
    Ok(Some(kept.label))
}
