use super::print;
use crate::error::{Error, Result, suggest};
use crate::generate::PROPERTIES;
use crate::hermes::annotation::Parameter;
use crate::hermes::bridge;
use crate::install::{self, Reference};
use crate::project::Project;
use crate::release::Release;
use crate::report;
use crate::run;
use crate::text::{indent, printable};

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_enum, default_value = "scenarios")]
    what: What,
    /// With `probes`: explain this one, with its arguments and fields
    #[arg(value_name = "PROBE")]
    probe: Option<String>,
    /// The built-in catalogue, even inside a project
    #[arg(long)]
    catalogue: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum What {
    Scenarios,
    Hosts,
    Releases,
    Probes,
    Properties,
    /// Where `known` is not `holds`, as Markdown
    Findings,
    /// Every key, action, field, operator and rule, as Markdown
    Reference,
}

pub fn main(args: &Args) -> Result<u8> {
    match (args.what, &args.probe) {
        (What::Probes, Some(name)) => return print(&explain_probe(name)?).map(|()| 0),
        (_, Some(name)) => {
            return Err(Error::input(format!("only `list probes` takes a name; remove `{name}`")));
        }
        _ => {}
    }
    let project = if args.catalogue { Project::built_in()? } else { Project::here()? };
    let rows: Vec<(String, String)> = match args.what {
        What::Scenarios => project
            .load_all()?
            .iter()
            .map(|entry| (entry.scenario.name.clone(), entry.scenario.title().into()))
            .collect(),
        What::Hosts => {
            let describe =
                |name: String| Ok((name.clone(), project.hosts.load(&name)?.description));
            project.hosts.names()?.into_iter().map(describe).collect::<Result<_>>()?
        }
        What::Releases => [Release::official(), Release::tagged()]
            .concat()
            .iter()
            .map(|release| describe_release(release, &project))
            .collect(),
        What::Probes => bridge::probes().iter().map(describe_probe).collect(),
        What::Properties => {
            PROPERTIES.iter().map(|property| (property.name.into(), property.rule.into())).collect()
        }
        What::Reference => return print(&report::reference::render()).map(|()| 0),
        What::Findings => {
            return print(&report::findings::render(&run::expand(&project.load_all()?, &[], &[])?))
                .map(|()| 0);
        }
    };
    let width = rows
        .iter()
        .map(|(name, _)| name.chars().count())
        .filter(|width| *width <= 44)
        .max()
        .unwrap_or(0);
    print(&printable(
        &rows.iter().map(|(name, about)| format!("{name:width$}  {about}\n")).collect::<String>(),
    ))?;
    Ok(0)
}

fn describe_release(release: &Release, project: &Project) -> (String, String) {
    let state = match release.has_wheel() {
        true if install::is_installed(release) => "installed".into(),
        true => "installed on first use".into(),
        false => format!("from git, at the tag {}", release.tags()[0]),
    };
    let default = if project.hermes.contains(&Reference::Release(release.clone())) {
        " (default)"
    } else {
        ""
    };
    (release.to_string(), format!("{state}{default}"))
}

fn describe_probe(probe: &bridge::Probe) -> (String, String) {
    let parameters = probe
        .parameters
        .iter()
        .map(|one| format!("{}{}", one.name, if one.is_required { "" } else { "?" }));
    (
        format!("{}({})", probe.name, parameters.collect::<Vec<_>>().join(", ")),
        probe.about.lines().next().unwrap_or_default().into(),
    )
}

fn explain_probe(name: &str) -> Result<String> {
    let probe = bridge::find(name).ok_or_else(|| {
        let known = bridge::probes().iter().map(|probe| &probe.name);
        Error::input(format!("unknown probe `{name}`; {}", suggest(name, known)))
    })?;
    let mut text = format!("{}\n\n", probe.about);
    probe.parameters.iter().for_each(|one| text += &explain_parameter("args.", one));
    probe.fields.iter().for_each(|(name, kind)| text += &format!("value.{name}: {kind}\n"));
    Ok(text)
}

/// A line for it, and one for each key of the tables that it holds.
fn explain_parameter(prefix: &str, parameter: &Parameter) -> String {
    let Parameter { name, annotation, is_required } = parameter;
    let line =
        format!("{prefix}{name}{}: {annotation}\n", if *is_required { " (required)" } else { "" });
    let keys = annotation.keys().into_iter().map(|key| indent(&explain_parameter("", key), 2));
    line + &keys.collect::<String>()
}
