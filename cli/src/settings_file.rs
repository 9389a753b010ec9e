//! Reads the settings file. Its keys become flags, so both are checked by the same code.

use std::any::TypeId;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::parser::ValueSource;
use clap::{Arg, Command, Parser};
use toml::{Table, Value};

use crate::output::WrongCall;

/// The commands that read the file. Each may have a section, which wins over the keys at the top.
const ROLES: [&str; 4] = ["coordinator", "shard-node", "gpu-worker", "serve"];

/// The command line again, with the file's wherever no flag or variable gave one.
pub fn apply<C: Parser>(file: &Path) -> Result<C> {
    let wrong = |error: &dyn std::fmt::Display| WrongCall(format!("{}: {error}", file.display()));
    let text = std::fs::read_to_string(file).map_err(|error| wrong(&error))?;
    let folder = file.parent().unwrap_or(Path::new(""));
    Ok(merge(std::env::args_os().collect(), &text, folder).map_err(|error| wrong(&error))?)
}

fn merge<C: Parser>(mut words: Vec<OsString>, text: &str, folder: &Path) -> Result<C> {
    let command = C::command();
    let (role, given) = command
        .clone()
        .try_get_matches_from(&words)?
        .remove_subcommand()
        .expect("a role is running");
    for (key, value) in keys_for(&command, &role, text)? {
        let Some(flag) = flag(&command, &role, &key) else { continue };
        if given
            .value_source(flag.get_id().as_str())
            .is_some_and(|source| source != ValueSource::DefaultValue)
        {
            continue;
        }
        let is_path = flag.get_value_parser().type_id() == TypeId::of::<PathBuf>();
        for value in value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice) {
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            let mut word = OsString::from(format!("--{key}="));
            word.push(if is_path { folder.join(text) } else { text.into() });
            words.push(word);
        }
    }
    match C::try_parse_from(words) {
        Ok(call) => Ok(call),
        Err(error) => bail!(
            "{}",
            error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ")
        ),
    }
}

/// A misspelt key is an error, whichever role it is meant for.
fn keys_for(command: &Command, role: &str, text: &str) -> Result<Table> {
    let mut keys: Table = text.parse().map_err(|error: toml::de::Error| {
        let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
        anyhow::anyhow!("line {line}: {}", error.message())
    })?;
    let sections = ROLES.map(|role| (role, keys.remove(role)));
    if let Some(key) =
        keys.keys().find(|key| ROLES.iter().all(|role| flag(command, role, key).is_none()))
    {
        bail!("there is no setting or section {key:?}");
    }
    for (name, section) in sections {
        let Some(section) = section else { continue };
        let Value::Table(section) = section else { bail!("{name} is a section: write [{name}]") };
        if let Some(key) = section.keys().find(|key| flag(command, name, key).is_none()) {
            bail!("[{name}] has no setting {key:?}");
        }
        if name == role {
            keys.extend(section);
        }
    }
    Ok(keys)
}

fn flag<'a>(command: &'a Command, role: &str, key: &str) -> Option<&'a Arg> {
    let mut flags = command.find_subcommand(role)?.get_arguments();
    flags.find(|flag| flag.get_long() == Some(key) && flag.get_env().is_some() && key != "config")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Call;
    use clap::CommandFactory;
    use ridgeline_server::shard_node;

    const EXAMPLE: &str = include_str!("../../docs/reference/ridgeline.toml");

    fn shard_node(flags: &[&str], text: &str) -> Result<shard_node::Args> {
        let words = ["ridgeline", "shard-node"].iter().chain(flags).map(OsString::from);
        match merge::<Call>(words.collect(), text, Path::new("/etc/ridgeline"))?.command {
            crate::Command::ShardNode(args) => Ok(args),
            _ => unreachable!("the words name a shard node"),
        }
    }

    #[test]
    fn a_flag_beats_a_section_which_beats_the_top() {
        let text = "\u{feff}zone = 'a'\ndata = 'top'\njoin = ['x:1', 'y:2']\ndevice = 'cuda'\r\n\
                    [shard-node]\ndata = 'own'\ndisk-reserve-mib = 5\n[coordinator]\ndata = 'other'";
        let args = shard_node(&["--zone", "b"], text).unwrap();
        assert_eq!((&*args.peer.zone, args.storage.disk_reserve_mib), ("b", 5));
        assert_eq!(args.storage.data.unwrap(), Path::new("/etc/ridgeline/own"));
        assert_eq!(args.peer.join, ["x:1", "y:2"]);
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, cause) in [
            ("dta = 'x'", "no setting or section \"dta\""),
            ("[gpu-worker]\ndata = 'x'", "[gpu-worker] has no setting \"data\""),
            ("join = 'no-port'", "not a host and port"),
            ("\nzone = a", "line 2"),
        ] {
            let error = shard_node(&[], text).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn the_example_is_valid_and_explains_every_setting() {
        let is_setting =
            |line: &&str| line.split_once(" = ").is_some_and(|(key, _)| !key.contains(' '));
        let lines =
            EXAMPLE.lines().map(|line| line.strip_prefix("# ").filter(is_setting).unwrap_or(line));
        let uncommented = Vec::from_iter(lines).join("\n");
        shard_node(&[], &uncommented).unwrap();
        let command = Call::command();
        for role in ROLES {
            let keys = keys_for(&command, role, &uncommented).unwrap();
            for key in
                command.find_subcommand(role).unwrap().get_arguments().filter_map(Arg::get_long)
            {
                assert!(
                    flag(&command, role, key).is_none() || keys.contains_key(key),
                    "{role} {key}"
                );
            }
        }
    }
}
