//! `jobcast completions`.

use std::io::{self, Write};

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Result};

const EXAMPLES: &str = "\
Examples:
  jobcast completions bash > ~/.local/share/bash-completion/completions/jobcast
  jobcast completions zsh > ~/.zfunc/_jobcast          With ~/.zfunc in your fpath
  jobcast completions fish > ~/.config/fish/completions/jobcast.fish";

/// Print the script with which a shell completes commands and flags
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell
    shell: Shell,
}

impl Args {
    pub fn run(self) -> Result {
        // Into a buffer first, since the generator panics if a write fails.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "jobcast", &mut script);
        Ok(io::stdout().write_all(&script)?)
    }
}
