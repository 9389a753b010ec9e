//! Keeps `docs/reference/commands.md` the same as what clap knows of the commands.

use std::fmt::Write;

use clap::{Arg, Command, CommandFactory};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/reference/commands.md");
const HEAD: &str = "# Commands and options

This page is generated from the program, and `ridgeline COMMAND --help` says the same. Every command takes `--json`, which
prints one JSON object a line on standard output. [Gallery commands](cli.md) describes their inputs and output.
";

/// A bar would end a table's cell, and an angle bracket would begin HTML.
fn cell(text: impl ToString) -> String {
    text.to_string().replace('|', "\\|").replace('<', "&lt;").replace('\n', " ")
}

fn row(argument: &Arg) -> String {
    let mut meaning = argument.get_help().map(cell).unwrap_or_default();
    if argument.get_action().takes_values() {
        let choices = argument.get_possible_values();
        let choices = Vec::from_iter(choices.iter().map(|choice| choice.get_name().to_owned()));
        let defaults = argument.get_default_values().iter();
        let defaults = Vec::from_iter(defaults.map(|value| value.to_string_lossy().into_owned()));
        let variable = Vec::from_iter(argument.get_env().map(|name| name.display().to_string()));
        for (kind, values) in [("one of", choices), ("default", defaults), ("env", variable)] {
            if !values.is_empty() {
                write!(meaning, " [{kind}: {}]", cell(values.join(", "))).unwrap();
            }
        }
    }
    format!("| `{}` | {} |\n", argument.to_string().replace('|', "\\|"), meaning.trim())
}

fn describe(parent: &Command, path: &str, page: &mut String) {
    for command in parent.get_subcommands().filter(|it| it.get_name() != "help") {
        let path = format!("{path} {}", command.get_name());
        let about = command.get_about().map(cell).unwrap_or_default();
        write!(page, "\n## `{path}`\n\n{about}.\n").unwrap();
        let is_own =
            |it: &&Arg| !it.is_hide_set() && !["help", "json"].contains(&it.get_id().as_str());
        let rows = String::from_iter(command.get_arguments().filter(is_own).map(row));
        if !rows.is_empty() {
            write!(page, "\n| Argument | Means |\n|---|---|\n{rows}").unwrap();
        }
        describe(command, &path, page);
    }
}

#[test]
fn the_command_reference_is_current() {
    let (mut program, mut page) = (crate::Call::command(), HEAD.to_owned());
    program.build();
    describe(&program, "ridgeline", &mut page);
    if std::env::var_os("RIDGELINE_WRITE_REFERENCE").is_some() {
        std::fs::write(PAGE, &page).unwrap();
    }
    assert!(std::fs::read_to_string(PAGE).unwrap() == page, "run `make reference`");
}
