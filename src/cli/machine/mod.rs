//! The flags that describe a replay, and what is said of one.

mod file;
mod flags;
mod rules;
mod setting;

use std::collections::BTreeMap;
use std::sync::Arc;

use clap::builder::Resettable;
use clap::{ArgAction, ArgMatches, Command, Id, value_parser};
use jobcast::cluster::Cluster;
use jobcast::sim::Profiles;
use jobcast::study::{Replay, ReplayReport, read_small};

pub use self::rules::unheeded;
pub use self::setting::Setting;
use super::inputs::Inputs;
use super::{App, Failure, Result};

/// A scenario as the command line gives it. With `LISTS`, a flag may have several values to try.
pub struct Machine<const LISTS: bool = false> {
    pub settings: Vec<Setting>,
}

/// Makes replays of settings. It reads each file once.
pub struct Resolver<'a> {
    app: &'a App,
    inputs: &'a Inputs,
    scenarios: BTreeMap<String, Vec<Setting>>,
    clusters: BTreeMap<Option<String>, Option<Cluster>>,
    profiles: BTreeMap<String, Arc<Profiles>>,
}

impl Machine {
    pub fn replay(&self, app: &App, inputs: &Inputs) -> Result<Replay> {
        let replay = Resolver::new(app, inputs).replay(&self.settings)?;
        unheeded(&replay).iter().for_each(|warning| app.warn(warning));
        Ok(replay)
    }
}

impl<'a> Resolver<'a> {
    pub fn new(app: &'a App, inputs: &'a Inputs) -> Self {
        let (scenarios, clusters, profiles) = Default::default();
        Self { app, inputs, scenarios, clusters, profiles }
    }

    pub fn replay(&mut self, given: &[Setting]) -> Result<Replay> {
        let mut settings = Vec::new();
        let file = given.iter().find(|it| it.flag == "scenario").and_then(|it| it.values.first());
        if let Some(name) = file {
            if !self.scenarios.contains_key(name) {
                self.scenarios.insert(name.clone(), file::read(self.app, name)?);
            }
            let prevails = |setting: &&Setting| !given.iter().any(|it| it.is_like(setting));
            settings.extend(self.scenarios[name].iter().filter(prevails).cloned());
        }
        settings.extend_from_slice(given);
        let flags = setting::parse(setting::definitions(), &settings).map_err(|problem| {
            Failure::usage(file.map_or(problem.clone(), |name| format!("with {name}: {problem}")))
        })?;

        let name = flags.inventory.cluster.clone();
        if !self.clusters.contains_key(&name) {
            let cluster = flags.inventory.read(self.app, self.inputs.timezone.as_ref())?;
            self.clusters.insert(name.clone(), cluster);
        }
        let profiles = flags.profile.as_deref().map(|file| self.profiles(file)).transpose()?;
        let mut replay = flags.replay(self.clusters[&name].as_ref())?;
        replay.scheduling.uberun.profiles = profiles.unwrap_or_default();
        replay.selection = self.inputs.selection()?;
        Ok(replay)
    }

    fn profiles(&mut self, name: &str) -> Result<Arc<Profiles>> {
        if !self.profiles.contains_key(name) {
            let (shown, text) = read_small(&self.app.context, name)?;
            let fault = |error| Failure::Work(format!("{shown}, {error}").into());
            self.profiles.insert(name.to_owned(), Arc::new(Profiles::parse(&text).map_err(fault)?));
        }
        Ok(Arc::clone(&self.profiles[name]))
    }
}

impl<const LISTS: bool> clap::Args for Machine<LISTS> {
    fn augment_args(command: Command) -> Command {
        let definitions = setting::definitions();
        command.args(definitions.get_arguments().map(|arg| {
            // What a flag requires may come from a scenario file.
            let arg = arg.clone().requires(Resettable::<Id>::Reset);
            match (LISTS, setting::has_entries(&arg), setting::is_single(&arg)) {
                (true, true, _) => arg.value_parser(value_parser!(String)),
                (true, _, true) => arg.action(ArgAction::Append).value_delimiter(','),
                _ => arg,
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const LISTS: bool> clap::FromArgMatches for Machine<LISTS> {
    fn from_arg_matches(matches: &ArgMatches) -> std::result::Result<Self, clap::Error> {
        Ok(Self { settings: setting::given(matches) })
    }

    fn update_from_arg_matches(
        &mut self,
        matches: &ArgMatches,
    ) -> std::result::Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|machine| *self = machine)
    }
}

/// How far to trust the replay. This comes before anything else that is said.
pub fn tell_trust(app: &App, report: &ReplayReport) {
    let fidelity = &report.fidelity;
    if fidelity.is_warning() { app.warn(fidelity) } else { app.note(fidelity) }
}

/// What the replay assumed, and the jobs that it could not run.
pub fn tell_assumptions(app: &App, report: &ReplayReport) {
    report.assumptions().iter().for_each(|assumption| app.note(assumption));
    report.rejections().iter().for_each(|rejection| app.warn(rejection));
    if report.reused {
        app.note("nothing has changed since the last replay, whose result was kept");
    }
}
