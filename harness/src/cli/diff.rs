use super::print;
use super::selection::{Selection, open};
use crate::error::Result;
use crate::install::Reference;
use crate::outcome::Verdict;
use crate::report::diff;
use crate::report::progress::Progress;
use crate::run::{self, Options};

#[derive(clap::Args)]
pub struct Args {
    /// The Hermes that you have: a release, git:REF, git+URL@REF, or the path of a virtualenv or checkout
    from: String,
    /// The Hermes that you would move to
    to: String,
    #[command(flatten)]
    selection: Selection,
    /// Also show each difference in output and files
    #[arg(long)]
    output: bool,
    #[arg(long, value_enum, default_value = "human")]
    format: DiffFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum DiffFormat {
    Human,
    Json,
}

pub fn main(args: &Args) -> Result<u8> {
    let (_, runs) = args.selection.runs()?;
    let versions = open(&[Reference::parse(&args.from)?, Reference::parse(&args.to)?])?;
    let work: Vec<_> =
        runs.iter().flat_map(|run| versions.iter().map(move |hermes| (run, hermes))).collect();
    let options = Options { no_snapshots: true, ..Options::default() };
    let mut progress = Progress::new();
    let results =
        run::execute_all(&work, args.selection.jobs(), options, move |event| progress.note(&event))
            .concat();
    print(&match args.format {
        DiffFormat::Human => diff::human(&results, args.output),
        DiffFormat::Json => diff::json(&results),
    })?;
    super::run::check_machine(&results)?;
    // A difference is what was asked for. Only a run that could not tell is a failure.
    Ok(u8::from(results.iter().any(|result| result.verdict == Verdict::Error)))
}
