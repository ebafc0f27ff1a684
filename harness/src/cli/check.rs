use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::diff::DiffFormat;
use super::print;
use super::selection::{Versions, open};
use crate::error::{Error, Result, suggest};
use crate::generate::{ListedProperty, PROPERTIES, PropertyOptions};
use crate::project::Project;
use crate::report::progress::Progress;
use crate::report::properties;
use crate::trial::pool::{default_jobs, in_parallel};

#[derive(clap::Args)]
pub struct Args {
    /// See `hermes-sim list properties` [default: all]
    #[arg(value_name = "PROPERTY")]
    properties: Vec<String>,
    #[command(flatten)]
    versions: Versions,
    /// How many cases for each property [default: its full size]
    #[arg(long, value_name = "N")]
    cases: Option<NonZeroUsize>,
    /// One seed always gives the same cases
    #[arg(long, value_name = "S", default_value_t = 1)]
    seed: u64,
    /// Ignore the recorded findings, so that they fail too
    #[arg(long)]
    strict: bool,
    /// Where a failure is written as a scenario
    #[arg(long, value_name = "DIR", default_value = "hermes-sim-failures")]
    out: PathBuf,
    #[arg(long, value_enum, default_value = "human")]
    format: DiffFormat,
    #[command(flatten)]
    coverage: super::coverage::Args,
    #[arg(long, hide = true)]
    log_inputs: Option<PathBuf>,
}

fn find(name: &String) -> Result<&'static ListedProperty> {
    PROPERTIES.iter().find(|property| property.name == name).ok_or_else(|| {
        Error::input(format!(
            "unknown property `{name}`; {}",
            suggest(name, PROPERTIES.iter().map(|property| property.name))
        ))
    })
}

pub fn main(args: &Args) -> Result<u8> {
    let named: Vec<_> = args.properties.iter().map(find).collect::<Result<_>>()?;
    let chosen = if named.is_empty() { PROPERTIES.iter().collect() } else { named };
    let versions = open(&args.versions.choices(&*Project::here()?)?)?;
    let versions = args.coverage.measure(versions, None)?;
    let options = PropertyOptions {
        cases: args.cases.map(usize::from),
        seed: args.seed,
        strict: args.strict,
        folder: args.out.clone(),
        log: args.log_inputs.clone(),
    };
    let work: Vec<_> = versions
        .iter()
        .flat_map(|hermes| chosen.iter().map(move |property| (property, hermes)))
        .collect();
    // The properties with the fewest cases have the slowest.
    let cost = |(property, _): &(&&ListedProperty, _)| 1.0 / property.full_size as f64;
    let mut progress = Progress::new();
    let check = |(property, hermes): &(&&ListedProperty, &crate::install::Hermes)| {
        (property.check)(hermes, &options)
    };
    let summaries =
        in_parallel(&work, default_jobs(), cost, check, move |event| progress.note(&event));
    let summaries: Vec<_> = summaries.into_iter().collect::<Result<_>>()?;
    print(&match args.format {
        DiffFormat::Human => properties::human(&summaries),
        DiffFormat::Json => properties::json(&summaries),
    })?;
    args.coverage.report(&versions)?;
    Ok(u8::from(summaries.iter().any(|summary| !summary.ok)))
}
