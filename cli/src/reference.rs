//! Writes what clap knows of the commands: `docs/reference/commands.md`, and the manual pages and
//! shell completions of the archive.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use clap::{Arg, Command, CommandFactory};
use clap_complete::Shell;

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
        fs::write(PAGE, &page).unwrap();
    }
    assert!(fs::read_to_string(PAGE).unwrap() == page, "run `make reference`");
}

/// `scripts/dist` keeps the files, by naming their folder in `RIDGELINE_WRITE_SHARE`.
#[test]
fn the_manual_pages_and_completions_cover_the_options() {
    let scratch = tempfile::tempdir().unwrap();
    let share =
        std::env::var_os("RIDGELINE_WRITE_SHARE").map_or(scratch.path().into(), PathBuf::from);
    let pages = share.join("man/man1");
    fs::create_dir_all(&pages).unwrap();
    clap_mangen::generate_to(crate::Call::command(), &pages).unwrap();
    let page = |name| fs::read_to_string(pages.join(name)).unwrap();
    assert!(page("ridgeline.1").contains(r"ridgeline\-search(1)"));
    assert!(page("ridgeline-search.1").contains(r"min\-shortlist"));

    for (shell, file) in [
        (Shell::Bash, "bash-completion/completions/ridgeline"),
        (Shell::Zsh, "zsh/site-functions/_ridgeline"),
        (Shell::Fish, "fish/vendor_completions.d/ridgeline.fish"),
    ] {
        let (file, mut script) = (share.join(file), Vec::new());
        clap_complete::generate(shell, &mut crate::Call::command(), "ridgeline", &mut script);
        assert!(String::from_utf8_lossy(&script).contains("min-shortlist"), "{shell}");
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, script).unwrap();
    }
}
