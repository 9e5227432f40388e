//! The flags that every command takes, resolved once, and the program's voice on standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use jobcast::analysis::{Scope, Session};
use jobcast::storage::{Existing, Location, StorageError, Upload};
use jobcast::store::{Context, Store};

use super::output::{Format, Printer};
use super::progress::Bars;
use super::remote::Link;
use super::{Failure, Result, signals, units};

#[derive(clap::Args)]
#[command(next_help_heading = "General", next_display_order = 900)]
pub struct Settings {
    /// How to print results
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
    /// Print no progress and no notes; warnings and errors remain
    #[arg(long, global = true)]
    quiet: bool,
    /// Worker threads [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Memory to stay under; work past it spills to --temp-dir
    #[arg(long, global = true, value_name = "SIZE", default_value = "1GiB", value_parser = units::parse_mib)]
    memory_limit: f64,
    /// Where sorts spill and temporary stores live [default: the system's temporary folder]
    #[arg(long, global = true, value_name = "DIR")]
    temp_dir: Option<PathBuf>,
    /// Send requests to S3 without credentials, as public buckets allow
    #[arg(long, global = true)]
    no_sign_request: bool,
}

pub struct App {
    pub context: Context,
    pub format: Format,
    quiet: bool,
    bars: Arc<Bars>,
    cluster: Option<Link>,
}

impl App {
    pub fn new(settings: Settings) -> Self {
        let bars = Arc::new(Bars::new(!settings.quiet && io::stderr().is_terminal()));
        let mut context = Context::default();
        context.storage = context.storage.with_unsigned_requests(settings.no_sign_request);
        context.threads = settings.threads.map_or(context.threads, |n| n.get().min(1024));
        context.memory_limit = (settings.memory_limit * f64::from(1 << 20)) as usize;
        context.temp_dir = settings.temp_dir.unwrap_or(context.temp_dir);
        context.progress = bars.clone();
        Self { context, format: settings.format, quiet: settings.quiet, bars, cluster: None }
    }

    /// Hands the command's work to the cluster at `url`.
    pub fn connect(&mut self, url: &str) -> Result {
        self.cluster = Some(Link::open(&mut self.context, url)?);
        Ok(())
    }

    /// A session whose queries go to the cluster, if there is one.
    pub fn session(&self, store: &Store, scope: &Scope) -> Result<Session> {
        let session = Session::new(&self.context, store, scope)?;
        self.cluster.iter().for_each(|cluster| cluster.serve(&session));
        Ok(session)
    }

    /// Prints results in the chosen format. Tables show times in `zone`, or in UTC.
    pub fn printer(&self, zone: Option<&jiff::tz::TimeZone>) -> Printer {
        self.bars.clear();
        Printer::new(self.format, zone.cloned())
    }

    /// The place of an `-o` flag that names a store or a folder of them.
    pub fn folder(&self, name: &str) -> Result<Location> {
        if name == "-" {
            return Err(Failure::usage(
                "a store is a folder, and cannot go to standard output; name one with -o",
            ));
        }
        Ok(self.context.storage.locate(name)?)
    }

    /// Starts writing the file of an `-o` flag, which replaces one that is there only with `force`.
    pub fn create(&self, name: &str, force: bool) -> Result<Upload> {
        let existing = if force { Existing::Replace } else { Existing::Refuse };
        self.context.storage.upload(name, existing).map_err(|error| match error {
            StorageError::AlreadyExists { .. } => {
                Failure::Work(format!("{error}; add --force to replace it").into())
            }
            error => error.into(),
        })
    }

    /// Says what was understood or assumed.
    pub fn note(&self, message: impl Display) {
        if !self.quiet {
            self.say("note", message);
        }
    }

    /// Says what may make a result wrong.
    pub fn warn(&self, message: impl Display) {
        self.say("warning", message);
    }

    /// Says what failed.
    pub fn error(&self, message: impl Display) {
        self.say("error", message);
    }

    fn say(&self, kind: &str, message: impl Display) {
        self.bars.clear();
        let lines: Vec<_> = message.to_string().lines().map(units::printable).collect();
        // There is nobody to tell if standard error is closed.
        let _ = writeln!(io::stderr(), "{kind}: {}", lines.join("\n"));
    }

    pub fn finish(self, outcome: Result) -> ExitCode {
        self.bars.clear();
        if let (Ok(()), spilled @ 1..) = (&outcome, self.context.spilled_bytes()) {
            let (mib, folder) =
                (spilled as f64 / f64::from(1 << 20), self.context.temp_dir.display());
            self.note(format!("{} MiB was spilled to {folder}", units::number(mib)));
        }
        let (message, status) = match outcome {
            Ok(()) | Err(Failure::ClosedPipe) => return ExitCode::SUCCESS,
            Err(_) if self.context.interrupt.load(Ordering::Relaxed) => {
                ("interrupted".to_owned(), signals::INTERRUPTED)
            }
            Err(Failure::Usage(message)) => (message, 2),
            Err(Failure::Work(error)) => (error.to_string(), 1),
        };
        self.error(message);
        ExitCode::from(status)
    }
}
