//! The flags that describe a scenario, for `run`, `simulate`, `sweep` and `plan`.

mod flags;
mod setting;
mod unused;

use clap::builder::Resettable;
use clap::{ArgAction, ArgMatches, Command, Id, value_parser};
use jiff::tz::TimeZone;
use jobcast::study::{Replay, ScenarioError, ScenarioReader, StudyError};

pub use self::setting::Setting;
pub use self::unused::unused_settings;
use super::inputs::InputArgs;
use crate::cli::output::hints;
use crate::cli::{App, CliError, Result};

/// A scenario as the command line gives it. With `LISTS`, a flag may have several values to try.
pub struct ScenarioArgs<const LISTS: bool = false> {
    pub settings: Vec<Setting>,
}

/// Makes replays of settings. It reads each file once.
pub struct ReplayBuilder<'a> {
    reader: ScenarioReader<'a>,
    inputs: &'a InputArgs,
}

impl ScenarioArgs {
    pub fn replay(&self, app: &App, inputs: &InputArgs) -> Result<Replay> {
        let replay = ReplayBuilder::new(app, inputs).replay(&self.settings)?;
        unused_settings(&replay).iter().for_each(|warning| app.warn(warning));
        Ok(replay)
    }
}

impl<'a> ReplayBuilder<'a> {
    pub fn new(app: &'a App, inputs: &'a InputArgs) -> Self {
        let zone = inputs.timezone.clone().unwrap_or(TimeZone::UTC);
        let reader = ScenarioReader::new(&app.context, &zone).with_machine(inputs.machine.clone());
        Self { reader, inputs }
    }

    pub fn replay(&mut self, settings: &[Setting]) -> Result<Replay> {
        let is_file = |setting: &&Setting| setting.flag == "scenario";
        let file = settings.iter().find(is_file).and_then(|file| file.values.first());
        let overrides = setting::overrides(settings.iter().filter(|setting| !is_file(setting)));
        let scenario =
            self.reader.read(file.map(String::as_str), &overrides).map_err(
                |error| match error {
                    StudyError::Scenario(ScenarioError::Override { .. }) => {
                        CliError::usage(hints::message(&error))
                    }
                    error => error.into(),
                },
            )?;
        let organization = self.inputs.organization_on(scenario.cluster.as_deref())?;
        let mut replay = Replay::new(scenario);
        replay.selection = self.inputs.selection_with(&organization)?;
        Ok(replay)
    }
}

impl<const LISTS: bool> clap::Args for ScenarioArgs<LISTS> {
    fn augment_args(command: Command) -> Command {
        let definitions = flags::definitions();
        command.args(definitions.get_arguments().map(|arg| {
            // What a flag requires may come from a scenario file.
            let arg = arg.clone().requires(Resettable::<Id>::Reset);
            match (LISTS, setting::has_entries(&arg), setting::is_single(&arg)) {
                (true, true, _) => arg.value_parser(value_parser!(String)),
                (true, ..) if arg.get_id() == setting::CLUSTER => arg.value_delimiter(','),
                (true, _, true) => arg.action(ArgAction::Append).value_delimiter(','),
                _ => arg,
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const LISTS: bool> clap::FromArgMatches for ScenarioArgs<LISTS> {
    fn from_arg_matches(matches: &ArgMatches) -> std::result::Result<Self, clap::Error> {
        Ok(Self { settings: setting::given(matches, LISTS) })
    }

    fn update_from_arg_matches(
        &mut self,
        matches: &ArgMatches,
    ) -> std::result::Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|args| *self = args)
    }
}
