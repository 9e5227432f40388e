//! `jobcast export`.

use std::io::Write;

use jiff::tz::TimeZone;
use jobcast::logs::{Anonymizer, TextFormat};
use jobcast::report::Describe;
use jobcast::storage::{OutputFile, Packer, Signature, StorageError, Upload};
use jobcast::store::{Export, ExportFormat};
use jobcast::study::read_cluster_files;

use crate::cli::args::inputs::{self, InputArgs};
use crate::cli::args::units::count;
use crate::cli::output::{hints, ingest};
use crate::cli::{App, CliError, Result};

/// Holds the key of --anonymize, which a flag would show to everyone who can run `ps`.
const KEY_VARIABLE: &str = "JOBCAST_ANONYMIZE_KEY";

/// The first line of an anonymised cluster, by which a later export knows that it may replace it.
const CLUSTER_MARK: &str = "# The cluster of a log that jobcast export has anonymised.";

const EXAMPLES: &str = "\
Examples:
  jobcast export store -o jobs.csv
  jobcast export store --anonymize -o trace.swf.gz
  jobcast export store --anonymize --cluster slurm.conf -o trace.parquet
  jobcast export lsb.acct --to-format hcs-csv -o jobs.csv
  jobcast export store --to-format jsonl --where \"queue = 'gpu'\" | head";

/// Write the jobs as one file, in time order
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ExportArgs {
    #[arg(value_name = "INPUT", required = true, help = inputs::HELP)]
    names: Vec<String>,
    /// hcs-csv, swf, sacct, csv, jsonl or parquet [default: as the name of -o ends]
    #[arg(long, value_name = "FORMAT", required_unless_present = "output")]
    to_format: Option<ExportFormat>,
    /// The file; an ending of .gz, .zst, .xz or .bz2 compresses it [default: standard output]
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    output: String,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// Replace the names of users, projects, jobs, hosts and the like with pseudonyms, under the key
    /// in --key-file or JOBCAST_ANONYMIZE_KEY, or else under a new key that is kept nowhere
    #[arg(long)]
    anonymize: bool,
    /// A file that holds the secret key: the same key gives the same pseudonyms
    #[arg(long, value_name = "FILE", requires = "anonymize")]
    key_file: Option<String>,
    /// Also write this cluster as TOML under the same pseudonyms, so that the log replays the same
    #[arg(long, value_name = "PATH", requires = "anonymize")]
    cluster: Vec<String>,
    /// Where to write that cluster [default: beside the output, as NAME.cluster.toml]
    #[arg(long, value_name = "FILE", requires = "cluster")]
    cluster_output: Option<String>,
    #[command(flatten)]
    inputs: InputArgs,
}

impl ExportArgs {
    pub fn run(mut self, app: &App) -> Result {
        self.inputs.recall(app, &self.names)?;
        let selection = self.inputs.selection()?;
        let mut export = Export::new(self.format()?);
        export.anonymizer = self.anonymize.then(|| self.anonymizer(app)).transpose()?;
        let cluster_file = match &export.anonymizer {
            Some(anonymizer) if !self.cluster.is_empty() => {
                Some(self.start_cluster(app, anonymizer)?)
            }
            _ => None,
        };
        let mut out = Packer::new(&self.output, app.create(&self.output, self.force)?)?;
        let store = self.inputs.open(app, &self.names)?;
        let report = export.store(&app.context, &store, &selection, &mut out)?;
        out.finish()?.finish()?;
        if let Some((name, file)) = cluster_file {
            // Through a link, the log itself may now be there.
            refuse_foreign_cluster(app, &name)?;
            file.finish()?;
            app.note(format!("wrote the cluster as {name}"));
        }

        ingest::print_left_out(app, &store, &selection)?;
        report.omitted.notes().into_iter().for_each(|note| app.warn(hints::sentence(&note)));
        app.note(format!(
            "wrote {} as {}",
            count(report.rows - report.omitted.rows(), "job"),
            export.format
        ));
        Ok(())
    }

    /// The format that was asked for, or else the one that the file's name ends in.
    fn format(&self) -> Result<ExportFormat> {
        self.to_format.or(format_of_name(&self.output)).ok_or_else(|| {
            CliError::usage(
                "give --to-format, or -o a name that ends in .csv, .jsonl, .parquet, .swf or .psv",
            )
        })
    }

    /// The name of the anonymised cluster's file, and that file, which appears once it is finished.
    fn start_cluster(&self, app: &App, anonymizer: &Anonymizer) -> Result<(String, Upload)> {
        let format = self.format()?;
        match format {
            ExportFormat::Text(TextFormat::Swf) => {
                return Err(CliError::usage(
                    "--cluster: SWF has numbers for queues, and no nodes; use csv, jsonl or parquet",
                ));
            }
            ExportFormat::Text(TextFormat::Sacct | TextFormat::HcsCsv) => app.warn(format!(
                "{} does not hold all that jobs ask of nodes, so its replay may differ; csv, jsonl \
                 and parquet do",
                format
            )),
            _ => {}
        }
        let name = self.cluster_output_name()?;
        let zone = self.inputs.timezone.clone().unwrap_or(TimeZone::UTC);
        let cluster = read_cluster_files(&app.context, &self.cluster, &zone)?;
        cluster.notes.iter().for_each(|note| app.note(note.describe()));
        refuse_foreign_cluster(app, &name)?;
        let mut file = app.create(&name, self.force)?;
        write!(file, "{CLUSTER_MARK}\n\n{}", anonymizer.apply_to_cluster(&cluster).to_toml())?;
        Ok((name, file))
    }

    fn cluster_output_name(&self) -> Result<String> {
        let name = match (&self.cluster_output, self.output.as_str()) {
            (Some(name), _) => name.clone(),
            (None, "-") => {
                return Err(CliError::usage("--cluster needs -o FILE or --cluster-output FILE"));
            }
            (None, output) => format!("{}.cluster.toml", without_endings(output)),
        };
        let absolute = |name: &str| std::path::absolute(name).unwrap_or_else(|_| name.into());
        if absolute(&name) == absolute(&self.output) {
            return Err(CliError::usage("--cluster-output and -o name the same file"));
        }
        Ok(name)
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
            [] => Err(CliError::usage("the key of --anonymize is empty")),
            key => Ok(Anonymizer::new(key)),
        }
    }
}

/// Fails if the file `name` exists, and is not a cluster that an export wrote.
fn refuse_foreign_cluster(app: &App, name: &str) -> Result {
    if name == "-" {
        return Ok(());
    }
    let location = app.context.storage.locate(name)?;
    match OutputFile::claim(location, Signature::TextMark(CLUSTER_MARK)) {
        Ok(_) => Ok(()),
        Err(StorageError::Foreign { name }) => Err(CliError::Work(
            format!("{name} is not from an earlier export; name another with --cluster-output")
                .into(),
        )),
        Err(error) => Err(error.into()),
    }
}

/// The format that a file's name ends in, before any ending of compression.
pub(super) fn format_of_name(name: &str) -> Option<ExportFormat> {
    let ending = name[without_endings(name).len()..].split('.').nth(1)?;
    Some(match ending.to_ascii_lowercase().as_str() {
        "csv" => ExportFormat::Text(TextFormat::Csv),
        "jsonl" | "ndjson" => ExportFormat::Text(TextFormat::Jsonl),
        "swf" => ExportFormat::Text(TextFormat::Swf),
        "psv" | "sacct" => ExportFormat::Text(TextFormat::Sacct),
        "parquet" => ExportFormat::Parquet,
        _ => return None,
    })
}

/// `out/trace` of `out/trace.csv` and of `out/trace.csv.gz`.
fn without_endings(name: &str) -> &str {
    let is_compression =
        |ending: &str| ["gz", "zst", "xz", "bz2"].iter().any(|it| ending.eq_ignore_ascii_case(it));
    let name = name.rsplit_once('.').filter(|it| is_compression(it.1)).map_or(name, |it| it.0);
    let is_ending =
        |(stem, ending): &(&str, &str)| !ending.contains(['/', '\\']) && !stem.is_empty();
    name.rsplit_once('.').filter(is_ending).map_or(name, |(stem, _)| stem)
}
