//! Reads the values that checks compare with. One that its field could never hold is refused.

use nix::sys::signal::Signal;
use regex::Regex;
use serde_json::Value;

use super::checks::empty;
use super::context::Context;
use super::setup::parse_mode;
use super::shapes::{At, Node};
use crate::error::Mistake;
use crate::oracle::fields::{NAME, Text, Type};
use crate::oracle::vacuity;
use crate::world::LOOPBACK_NAMES;

/// `subject` names the field for a message.
pub fn read(
    node: &At<Node>,
    kind: &Type,
    subject: &str,
    context: &Context,
) -> Result<Value, Mistake> {
    let item = |node, kind| read(node, kind, &format!("an item of {subject}"), context);
    let misfit = |help: &str| {
        node.mistake(format!("{subject} is {}, so it can never equal this", kind.describe()), help)
    };
    match (kind, &node.value) {
        (Type::Any, _)
        | (Type::Flag, Node::Plain(Value::Bool(_)))
        | (Type::File, Node::Plain(Value::String(_))) => Ok(node.to_json()),
        (Type::Integer(least, most), Node::Plain(Value::Number(number))) => match number.as_i64() {
            Some(number) if (least..=most).contains(&&number) => Ok(number.into()),
            _ if *most < i64::MAX => Err(misfit(&format!("give one from {least} to {most}"))),
            _ => Err(misfit("give a whole number that is not negative")),
        },
        (Type::Text(Text::Mode), _) => {
            let mode = At {
                value: node.to_json().as_str().unwrap_or_default().to_owned(),
                span: node.span.clone(),
            };
            Ok(format!("{:03o}", parse_mode(&mode)?).into())
        }
        (Type::Text(kind), Node::Plain(Value::String(_))) => {
            whole_text(&text(node)?, *kind, context).map(Value::from)
        }
        (Type::List(kind), Node::List(items)) => {
            items.iter().map(|node| item(node, kind)).collect()
        }
        (Type::File, Node::List(names)) => names.iter().map(|node| item(node, &NAME)).collect(),
        (Type::Table(kind), Node::Table(table)) => {
            table.0.iter().map(|(key, node)| Ok((key.value.clone(), item(node, kind)?))).collect()
        }
        (Type::Record(fields), Node::Table(table)) => {
            let names = || fields.iter().map(|field| &field.name);
            if let Some(name) =
                names().find(|name| table.0.iter().all(|(key, _)| key.value != **name))
            {
                let message = format!("{subject} also has `{name}`, so it can never equal this");
                return Err(node.mistake(
                    message,
                    "check its fields one by one, under an index, `some` or `none`",
                ));
            }
            let member = |(key, node): &(At<String>, _)| {
                let field = fields.iter().find(|field| field.name == key.value);
                Ok((
                    key.value.clone(),
                    read(
                        node,
                        &field.ok_or_else(|| key.unknown("field", names()))?.kind,
                        subject,
                        context,
                    )?,
                ))
            };
            table.0.iter().map(member).collect()
        }
        (Type::Text(_) | Type::File, Node::Plain(_)) => Err(misfit("put it in quotes")),
        (Type::Integer(..) | Type::Flag, Node::Plain(Value::String(_))) => {
            Err(misfit("write it without quotes"))
        }
        (Type::List(_), _) => {
            Err(misfit("give a list, or use `contains`, `length`, `some` or an index"))
        }
        (Type::Record(_) | Type::Table(_) | Type::Files, _) => {
            Err(misfit("check its fields, such as with `some.NAME` in a list"))
        }
        _ => Err(misfit("give one value, or put several in `any`")),
    }
}

/// As an observation spells it.
fn whole_text(text: &At<String>, kind: Text, context: &Context) -> Result<String, Mistake> {
    match kind {
        Text::Signal
            if format!("SIG{}", text.value).parse::<Signal>().is_err()
                && text.parse::<u8>().is_err() =>
        {
            Err(text.unknown("signal", Signal::iterator().map(|signal| &signal.as_str()[3..])))
        }
        Text::Path => {
            let path = text.replace(context.home, "~").trim_end_matches('/').to_owned();
            let is_recorded =
                path == "~" || ["~/", "/tmp", "/dev/shm"].iter().any(|top| path.starts_with(top));
            match vacuity::unexpanded(&path) {
                Some(part) => Err(text.mistake(
                    format!("`{part}` is not expanded in a path"),
                    "use `some.matches` or `none.matches`",
                )),
                None if !is_recorded => Err(text.mistake(
                    "only whole paths under ~ and /tmp are recorded, so this is never among them",
                    "begin it with ~/, or use `some.matches` or `none.matches`",
                )),
                None => Ok(path),
            }
        }
        Text::Address => {
            let address = text
                .split_once("://")
                .map_or(text.as_str(), |(_, rest)| rest.split('/').next().unwrap_or(rest));
            let (host, port) = address.split_at(address.find(':').unwrap_or(address.len()));
            let is_loopback = LOOPBACK_NAMES.split(' ').any(|name| name == host);
            Ok(if is_loopback {
                format!("127.0.0.1{port}")
            } else {
                address.replace(context.home, "~")
            })
        }
        _ => Ok(text.value.clone()),
    }
}

/// What `contains` and `lacks` look for in a value of this type.
pub fn needles(
    node: &At<Node>,
    kind: &Type,
    subject: &str,
    context: &Context,
) -> Result<Vec<Value>, Mistake> {
    let needle = |node: &At<Node>| match kind {
        Type::Any => Ok(node.to_json()),
        Type::List(item) => read(node, item, &format!("an item of {subject}"), context),
        Type::Text(Text::Path) => Ok(text(node)?.replace(context.home, "~").into()),
        _ => Ok(text(node)?.value.into()),
    };
    let written =
        if let Node::List(many) = &node.value { &many[..] } else { std::slice::from_ref(node) };
    let needles: Vec<_> = written.iter().map(needle).collect::<Result<_, _>>()?;
    if needles.is_empty() || needles.contains(&"".into()) { Err(empty(node)) } else { Ok(needles) }
}

pub fn pattern(written: &At<String>) -> Result<Regex, Mistake> {
    let pattern = Regex::new(written).map_err(|error| {
        let cause = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
        written.mistake(
            format!("this is not a regular expression: {cause}"),
            "escape it with \\ in a '...' string",
        )
    })?;
    if vacuity::matches_everything(written) {
        let help =
            "a pattern may match anywhere: make it need a character, or put ^ and $ around it";
        return Err(written.mistake("this matches every text", help));
    } else if vacuity::matches_nothing(written) {
        return Err(written.mistake("this matches no text", "correct the pattern"));
    }
    Ok(pattern)
}

/// All that a folder holds.
pub fn file_names(node: &At<Node>) -> Result<Vec<String>, Mistake> {
    let written =
        if let Node::List(many) = &node.value { &many[..] } else { std::slice::from_ref(node) };
    let mut names = Vec::new();
    for name in written.iter().map(text) {
        let name = name?;
        if name.is_empty() || name.contains('/') || names.contains(&name.value) {
            return Err(name.mistake(
                "a folder can never hold exactly these",
                "give each name once, with no `/`",
            ));
        }
        names.push(name.value);
    }
    Ok(names)
}

pub fn text(node: &At<Node>) -> Result<At<String>, Mistake> {
    match &node.value {
        Node::Plain(Value::String(text)) => Ok(At { value: text.clone(), span: node.span.clone() }),
        _ => Err(node.mistake("this must be a string", "put it in quotes")),
    }
}

pub fn flag(node: &At<Node>) -> Result<bool, Mistake> {
    let flag = node.to_json().as_bool();
    flag.ok_or_else(|| node.mistake("this must be true or false", "write it without quotes"))
}
