//! `firstbad completions`

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Printout};

/// Print a script that completes firstbad's commands and flags in your shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  firstbad completions bash > ~/.local/share/bash-completion/completions/firstbad
  firstbad completions fish > ~/.config/fish/completions/firstbad.fish")]
pub struct Args {
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: &Args) -> Result<Printout> {
    // The generator would offer the hidden subcommands too.
    let whole = Cli::command();
    let shown = whole.get_subcommands().filter(|part| !part.is_hide_set());
    let mut command = clap::Command::new("firstbad")
        .version(env!("CARGO_PKG_VERSION"))
        .args(whole.get_arguments())
        .subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "firstbad", &mut script);
    let text = String::from_utf8(script)?;
    Ok(Printout {
        json: serde_json::json!({ "script": text }),
        text,
        status: 0,
    })
}
