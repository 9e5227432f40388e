//! A scenario as the words that were given for it, before they are parsed together.
//!
//! A file, the command line and a sweep each give settings. Those that prevail are parsed as one
//! command line, so a value means the same wherever it is written.

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use super::flags::Flags;

/// One flag, or one entry of a flag such as `--licenses`.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    /// Without its dashes.
    pub flag: String,
    pub entry: Option<String>,
    pub values: Vec<String>,
}

/// The flags, as a command of their own.
pub fn definitions() -> Command {
    Flags::augment_args(Command::new("scenario").no_binary_name(true).disable_help_flag(true))
}

pub fn definition(flag: &str) -> Option<Arg> {
    definitions().get_arguments().find(|arg| arg.get_long() == Some(flag)).cloned()
}

pub fn value_name(arg: &Arg) -> &str {
    arg.get_value_names().and_then(<[_]>::first).map_or("", |name| name.as_str())
}

/// Whether its values are `NAME=VALUE`.
pub fn has_entries(arg: &Arg) -> bool {
    value_name(arg).contains('=')
}

/// Whether one scenario has at most one value of it, or of each of its entries.
pub fn is_single(arg: &Arg) -> bool {
    has_entries(arg) || matches!(arg.get_action(), ArgAction::Set)
}

/// The settings on the command line, in its order.
pub fn given(matches: &ArgMatches) -> Vec<Setting> {
    let (definitions, mut settings) = (definitions(), Vec::<Setting>::new());
    let source = |arg: &Arg| matches.value_source(arg.get_id().as_str());
    let args =
        definitions.get_arguments().filter(|arg| source(arg) == Some(ValueSource::CommandLine));
    let mut args: Vec<_> = args.collect();
    args.sort_by_key(|arg| matches.index_of(arg.get_id().as_str()));
    for arg in args {
        let (flag, mut entry) = (arg.get_long().unwrap_or_default(), None);
        for value in matches.get_raw(arg.get_id().as_str()).into_iter().flatten() {
            // In `gpu=8,16` the second value is of the same entry.
            let mut value = value.to_string_lossy().into_owned();
            if let Some((name, rest)) = value.rsplit_once('=').filter(|_| has_entries(arg)) {
                (entry, value) = (Some(name.to_owned()), rest.to_owned());
            }
            match settings.iter_mut().find(|it| it.flag == flag && it.entry == entry) {
                Some(setting) => setting.values.push(value),
                None => settings.push(Setting {
                    flag: flag.to_owned(),
                    entry: entry.clone(),
                    values: vec![value],
                }),
            }
        }
    }
    settings
}

/// Parses `settings` with `command`, which is [`definitions`] or a more lenient form of them.
pub fn parse(command: Command, settings: &[Setting]) -> Result<Flags, String> {
    let mut words = Vec::new();
    for Setting { flag, entry, values } in settings {
        let arg = command.get_arguments().find(|arg| arg.get_long() == Some(flag));
        let is_switch = arg.is_some_and(|arg| !arg.get_action().takes_values());
        words.extend(values.iter().filter_map(|value| match (entry, value.as_str()) {
            (None, "true") if is_switch => Some(format!("--{flag}")),
            (None, "false") if is_switch => None,
            (None, _) => Some(format!("--{flag}={value}")),
            (Some(entry), _) => Some(format!("--{flag}={entry}={value}")),
        }));
    }
    let flags = command.try_get_matches_from(words).and_then(|it| Flags::from_arg_matches(&it));
    flags.map_err(|error| {
        let message = error.to_string();
        let first = message.trim_start_matches("error: ").lines().take_while(|it| !it.is_empty());
        first.map(str::trim).collect::<Vec<_>>().join(" ")
    })
}

impl Setting {
    /// Whether its values are alternatives, to be tried in turn.
    pub fn is_swept(&self) -> bool {
        self.values.len() > 1 && definition(&self.flag).is_some_and(|arg| is_single(&arg))
    }

    /// Whether the two are about the same thing.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.flag, &self.entry) == (&other.flag, &other.entry)
    }
}
