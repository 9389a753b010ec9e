//! `ridgeline account`: the people who sign in through the identity provider.

use anyhow::Result;
use ridgeline_proto::Error;
use ridgeline_proto::v1::{Account, BlockAccountRequest, Grant, ListAccountsRequest, Role};
use serde_json::json;

use crate::connection::{Need, Place};
use crate::output::{Outcome, Output};
use crate::table::Column::Left;
use crate::table::Table;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Args)]
struct Named {
    /// As `account list` shows it
    name: String,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show everybody who has signed in, and their rights
    List(Place),
    /// End a person's sessions, and refuse their sign-ins
    Block(Named),
    /// Let a person sign in again
    Unblock(Named),
}

pub async fn run(args: Args, output: Output) -> Result<Outcome> {
    let (Command::List(place)
    | Command::Block(Named { place, .. })
    | Command::Unblock(Named { place, .. })) = &args.command;
    let connection = place.open(Need::Existing).await?;
    let (mut operations, unblock) =
        (connection.operations(), matches!(args.command, Command::Unblock(_)));
    let accounts = match args.command {
        Command::List(_) => {
            let list = operations.list_accounts(ListAccountsRequest {}).await;
            list.map_err(Error::from)?.into_inner().accounts
        }
        Command::Block(Named { name, .. }) | Command::Unblock(Named { name, .. }) => {
            let changed = operations.block_account(BlockAccountRequest { name, unblock }).await;
            vec![changed.map_err(Error::from)?.into_inner()]
        }
    };
    let mut table = Table::new(["Name", "Full name", "Rights", "Signed in", "Blocked"].map(Left));
    for Account { name, full_name, grants, signed_in, blocked } in accounts {
        let rights = Vec::from_iter(grants.iter().map(rights));
        if output.json {
            output.line(&json!({
                "name": name, "full_name": full_name, "rights": rights, "signed_in": signed_in,
                "blocked": Some(&blocked).filter(|time| !time.is_empty()),
            }))?;
        }
        table.row([name, full_name, rights.join(" "), signed_in, blocked]);
    }
    if !output.json {
        output.text(table)?;
    }
    Ok(Outcome::Done)
}

/// As `--oidc-group` takes them.
fn rights(grant: &Grant) -> String {
    let roles = Vec::from_iter(grant.roles().map(Role::name)).join(",");
    match grant.galleries.join(",") {
        all if all.is_empty() => roles,
        galleries => format!("{roles}:{galleries}"),
    }
}
