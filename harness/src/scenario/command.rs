//! Reads the actions that start a process.

use super::context::{Context, file_name, read_env};
use super::probe_args::probe_args;
use super::shapes::At;
use super::step_table::StepTable;
use crate::error::Mistake;
use crate::hermes::bridge;
use crate::machine::{Command, Env, Passage, Program, Via};
use crate::mock::script::{Reply, Script};
use crate::oracle::fields::{Field, StepShape, Type};

/// `None` if the step's action starts no process of its own.
pub(super) fn read(step: &StepTable, context: &Context) -> Result<Option<Command>, Mistake> {
    let Some(program) = read_program(step)? else { return Ok(None) };
    Ok(Some(Command {
        program,
        env: step.env.as_ref().map_or(Ok(Env::new()), |env| read_env(env))?,
        cwd: step.cwd.as_ref().map_or(Ok("~".into()), |cwd| context.home_path(cwd))?,
        stdin: step.stdin.as_ref().map(|text| text.value.clone()).unwrap_or_default(),
        profile: step.profile.as_ref().map(|name| file_name(name, "profile")).transpose()?,
        release: step.release.as_ref().map(|name| context.release(name)).transpose()?,
        script: read_script(step)?,
    }))
}

fn read_program(step: &StepTable) -> Result<Option<Program>, Mistake> {
    Ok(Some(if let Some(arguments) = &step.hermes {
        Program::Hermes(arguments.value.clone())
    } else if let Some(script) = &step.sh {
        Program::Sh(script.value.clone())
    } else if let Some(code) = &step.python {
        Program::Python(code.value.clone())
    } else if let Some(name) = &step.probe {
        let args = probe_args(name, &[step.args.as_ref()], step.row.is_none().then_some(name))?;
        Program::Probe(name.value.clone(), args)
    } else if let Some(prompt) = &step.chat {
        read_chat(step, prompt)?
    } else {
        return Ok(None);
    }))
}

fn read_chat(step: &StepTable, prompt: &str) -> Result<Program, Mistake> {
    let args = step.args.as_ref().map(|args| {
        serde_json::from_value(args.to_json()).map_err(|_| {
            args.mistake("a chat's `args` are a list of strings", "write args = [\"--yolo\"]")
        })
    });
    let args: Vec<String> = args.transpose()?.unwrap_or_default();
    let resume = step.resume.as_ref().is_some_and(|resume| resume.value);
    match &step.via {
        Some(via) if via.value != Via::Cli && !args.is_empty() => Err(via.mistake(
            format!("`args` go to `hermes chat`, which a chat via {} does not run", via.name()),
            "set the same in the profile's config, or in `env`",
        )),
        Some(via) if via.value == Via::Cron && resume => {
            Err(via.mistake("a cron job always starts a new session", "remove `resume`"))
        }
        via => {
            let passage = Passage {
                sender: step.sender.as_ref().map(|sender| sender.get()),
                ..Passage::default()
            };
            let via = via.as_ref().map(|via| via.value).unwrap_or_default();
            Ok(Program::Chat { prompt: prompt.into(), args, resume, via, passage })
        }
    }
}

fn read_script(step: &StepTable) -> Result<Option<Script>, Mistake> {
    let lists = [&step.model, &step.subagent, &step.review];
    if step.chat.is_none() && step.side.is_none() && lists.iter().all(|list| list.is_none()) {
        return Ok(None);
    }
    let [main, subagent, review] = lists.map(|list| {
        list.iter().flat_map(|list| list.iter()).map(read_reply).collect::<Result<Vec<_>, _>>()
    });
    let side = step.side.as_ref().map(|side| side.value.clone()).unwrap_or_default();
    let must_not_be_asked = step.model.as_ref().is_some_and(|replies| replies.is_empty());
    let mut script = Script {
        main: main?,
        subagent: subagent?,
        review: review?,
        side,
        must_not_be_asked,
        mishap: None,
    };
    if step.model.is_none() {
        script.main.push(Reply::saying("done"));
    }
    Ok(Some(script))
}

fn read_reply(reply: &At<Reply>) -> Result<Reply, Mistake> {
    let has_answer = reply.say.is_some() || !reply.all_calls().is_empty();
    let (message, help) = if reply.tool.is_none() && reply.args.is_some() {
        ("this reply has `args`, and calls no tool", "add `tool`")
    } else if reply.tool.is_some() && !reply.calls.is_empty() {
        ("this reply has both `tool` and `calls`", "move that call into `calls`")
    } else if reply.is_error() && (has_answer || reply.finish.is_some()) {
        (
            "this reply is an error, so its answer would never be sent",
            "put the message in `error`, or the answer in the next reply",
        )
    } else if !has_answer && !reply.fails() && reply.finish.is_none() {
        ("this reply does nothing", "give it `say` or `tool`")
    } else {
        return Ok(reply.value.clone());
    };
    Err(reply.mistake(message, help))
}

/// The fields of a command that runs to its end.
pub(super) fn observer(command: &Command) -> StepShape {
    let value = match &command.program {
        Program::Python(_) => Some(Type::Any),
        Program::Probe(name, _) => bridge::find(name).map(|probe| {
            Type::Record(
                probe.fields.iter().map(|(name, kind)| Field::annotated(name, kind)).collect(),
            )
        }),
        _ => None,
    };
    StepShape {
        has_ended: true,
        uses_model: command.script.is_some(),
        value,
        ..StepShape::default()
    }
}
