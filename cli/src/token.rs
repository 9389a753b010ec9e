//! `ridgeline token`: make, list and revoke the tokens that the API asks for.

use anyhow::Result;
use ridgeline_proto::Error;
use ridgeline_proto::v1::{CreateTokenRequest, ListTokensRequest, RevokeTokenRequest, Role, Token};
use serde_json::{Value, json};

use crate::connection::{Need, Place};
use crate::output::{Outcome, Output};
use crate::table::Column::Left;
use crate::table::Table;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a token and print it; it is never shown again
    Create {
        /// Who the audit trail will say made its calls
        name: String,
        /// search, review, enrol or admin, or several joined by commas
        #[arg(long, required = true, value_delimiter = ',', value_parser = role)]
        role: Vec<Role>,
        #[command(flatten)]
        place: Place,
    },
    /// Show every token's name and roles
    List(Place),
    /// Refuse a token from now on
    Revoke {
        name: String,
        #[command(flatten)]
        place: Place,
    },
}

pub async fn run(args: Args, output: Output) -> Result<Outcome> {
    let (Command::Create { place, .. } | Command::List(place) | Command::Revoke { place, .. }) =
        &args.command;
    let connection = place.open(Need::Existing).await?;
    let mut operations = connection.operations();
    match args.command {
        Command::Create { name, role, .. } => {
            let request =
                CreateTokenRequest { name, roles: role.into_iter().map(i32::from).collect() };
            let created = operations.create_token(request).await.map_err(Error::from)?.into_inner();
            let mut line = line(&created.token.unwrap_or_default());
            line["token"] = json!(created.secret);
            if output.json { output.line(&line)? } else { output.text(created.secret)? }
        }
        Command::List(_) => {
            let list = operations.list_tokens(ListTokensRequest {}).await.map_err(Error::from)?;
            show(&list.into_inner().tokens, output)?;
        }
        Command::Revoke { name, .. } => {
            let revoked =
                operations.revoke_token(RevokeTokenRequest { name }).await.map_err(Error::from)?;
            show(&[revoked.into_inner()], output)?;
        }
    }
    Ok(Outcome::Done)
}

fn role(name: &str) -> Result<Role, &'static str> {
    let name = name.trim().replace("enroll", "enrol");
    Role::ALL
        .into_iter()
        .find(|role| role.name() == name)
        .ok_or("the roles are search, review, enrol and admin")
}

fn role_names(token: &Token) -> Vec<&'static str> {
    token.roles().map(Role::name).collect()
}

fn line(token: &Token) -> Value {
    let revoked = Some(&token.revoked).filter(|time| !time.is_empty());
    json!({ "name": token.name, "roles": role_names(token), "created": token.created, "revoked": revoked })
}

fn show(tokens: &[Token], output: Output) -> std::io::Result<()> {
    if output.json {
        return tokens.iter().try_for_each(|token| output.line(&line(token)));
    }
    let mut table = Table::new([Left("Name"), Left("Roles"), Left("Created"), Left("Revoked")]);
    for token in tokens {
        table.row([
            token.name.clone(),
            role_names(token).join(","),
            token.created.clone(),
            token.revoked.clone(),
        ]);
    }
    output.text(table)
}
