//! `jobcast export`.

use jobcast::logs::Anonymizer;
use jobcast::storage::Packer;
use jobcast::study::{Export, ExportFormat};

use super::inputs::{self, Inputs};
use super::units::count;
use super::{App, Failure, Result, account};

/// Holds the key of --anonymize, which a flag would show to everyone who can run `ps`.
const KEY_VARIABLE: &str = "JOBCAST_ANONYMIZE_KEY";

const EXAMPLES: &str = "\
Examples:
  jobcast export store --to-format swf --anonymize -o trace.swf.gz
  jobcast export lsb.acct --to-format hcs-csv -o jobs.csv
  jobcast export store --to-format jsonl --where \"queue = 'gpu'\" | head";

/// Write the jobs as one file, in time order
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(value_name = "INPUT", required = true, help = inputs::HELP)]
    names: Vec<String>,
    /// hcs-csv, swf, sacct, csv, jsonl or parquet
    #[arg(long, value_name = "FORMAT")]
    to_format: ExportFormat,
    /// The file; an ending of .gz, .zst, .xz or .bz2 compresses it [default: standard output]
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    output: String,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// Replace users, groups, accounts and names with pseudonyms, under the key in --key-file or
    /// JOBCAST_ANONYMIZE_KEY, or else under a new key that is kept nowhere
    #[arg(long)]
    anonymize: bool,
    /// A file that holds the secret key: the same key gives the same pseudonyms
    #[arg(long, value_name = "FILE", requires = "anonymize")]
    key_file: Option<String>,
    #[command(flatten)]
    inputs: Inputs,
}

impl Args {
    pub fn run(self, app: &App) -> Result {
        let selection = self.inputs.selection()?;
        let mut export = Export::new(self.to_format);
        export.anonymizer = self.anonymize.then(|| self.anonymizer(app)).transpose()?;
        let mut out = Packer::new(&self.output, app.create(&self.output, self.force)?)?;
        let store = self.inputs.open(app, &self.names)?;
        let report = export.store(&app.context, &store, &selection, &mut out)?;
        out.finish()?.finish()?;

        account::selection(app, &store, &selection)?;
        report.omitted.notes().into_iter().for_each(|note| app.warn(note));
        app.note(format!(
            "wrote {} as {}",
            count(report.rows - report.omitted.rows(), "job"),
            self.to_format
        ));
        Ok(())
    }

    fn anonymizer(&self, app: &App) -> Result<Anonymizer> {
        let key = match (&self.key_file, std::env::var_os(KEY_VARIABLE)) {
            (Some(file), _) => app.context.storage.locate(file)?.read()?.to_vec(),
            (None, Some(key)) => key.into_encoded_bytes(),
            (None, None) => {
                app.note(
                    "no key was given, so these pseudonyms will match those of no other export",
                );
                return Ok(Anonymizer::new(&rand::random::<[u8; 32]>()));
            }
        };
        match key.trim_ascii() {
            [] => Err(Failure::usage("the key of --anonymize is empty")),
            key => Ok(Anonymizer::new(key)),
        }
    }
}
