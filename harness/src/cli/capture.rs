use std::path::PathBuf;

use super::print;
use crate::capture;
use crate::error::{Error, Result};
use crate::folder::write_whole;
use crate::text::shell_word;

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write, which becomes a project that replays this machine
    #[arg(default_value = "hermes-sim-capture")]
    folder: PathBuf,
    /// The name of the fake host and of the scenario
    #[arg(long, default_value = "captured")]
    name: String,
    /// Also record the profiles' names, layout, links, modes, and hook, approval and terminal settings
    #[arg(long)]
    profiles: bool,
}

pub fn main(args: &Args) -> Result<u8> {
    if args.name.is_empty() || !args.name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)) {
        return Err(Error::input("--name takes letters, digits, `-` and `_`"));
    }
    let files = capture::record(&args.name, args.profiles)?;
    if let Some(taken) = files.keys().map(|name| args.folder.join(name)).find(|path| path.exists())
    {
        return Err(Error::input(format!(
            "{} exists; give another folder or --name",
            taken.display()
        )));
    }
    for (name, text) in &files {
        write_whole(&args.folder.join(name), text)?;
        print(&format!("wrote {}\n", args.folder.join(name).display()))?;
    }
    let scenario =
        shell_word(&args.folder.join(format!("scenarios/{}.toml", args.name)).to_string_lossy());
    print(&format!(
        "\nRead these before you share them. Replay anywhere with:\n  hermes-sim run {scenario} --strict\n"
    ))?;
    Ok(0)
}
