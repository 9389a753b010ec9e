//! `ridgeline token`: make, list, rotate and revoke the tokens that the API asks for.

use anyhow::Result;
use ridgeline_proto::Error;
use ridgeline_proto::v1::{
    CreateTokenRequest, CreateTokenResponse, ListTokensRequest, RevokeTokenRequest, Role,
    RotateTokenRequest, Token,
};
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
        /// search, review, add, delete, enrol (add and delete) or admin, or several joined by commas
        #[arg(long, required = true, value_delimiter = ',')]
        role: Vec<Role>,
        /// Limit it to these galleries, joined by commas [default: all]
        #[arg(
            long = "gallery",
            visible_alias = "galleries",
            value_name = "NAME",
            value_delimiter = ','
        )]
        galleries: Vec<String>,
        /// When it ends: a date, a time in UTC, or a length of time such as 90days [default: never]
        #[arg(long, value_name = "TIME")]
        expires: Option<String>,
        #[command(flatten)]
        place: Place,
    },
    /// Give a token a new secret and print it; the name and the rights stay
    Rotate {
        name: String,
        /// How long the old secret goes on working, such as 1h [default: not at all]
        #[arg(long, value_name = "TIME")]
        grace: Option<String>,
        /// When the new secret ends [default: it lasts as long as the old one was to]
        #[arg(long, value_name = "TIME")]
        expires: Option<String>,
        #[command(flatten)]
        place: Place,
    },
    /// Show every token's name, rights and expiry
    List(Place),
    /// Refuse a token from now on
    Revoke {
        name: String,
        #[command(flatten)]
        place: Place,
    },
}

pub async fn run(args: Args, output: Output) -> Result<Outcome> {
    let (Command::Create { place, .. }
    | Command::Rotate { place, .. }
    | Command::List(place)
    | Command::Revoke { place, .. }) = &args.command;
    let connection = place.open(Need::Existing).await?;
    let mut operations = connection.operations();
    match args.command {
        Command::Create { name, role, galleries, expires, .. } => {
            let roles = role.into_iter().map(i32::from).collect();
            let request =
                CreateTokenRequest { name, roles, galleries, expires: expires.unwrap_or_default() };
            let created = operations.create_token(request).await.map_err(Error::from)?;
            show_secret(created.into_inner(), output)?;
        }
        Command::Rotate { name, grace, expires, .. } => {
            let (grace, expires) = (grace.unwrap_or_default(), expires.unwrap_or_default());
            let rotated =
                operations.rotate_token(RotateTokenRequest { name, grace, expires }).await;
            show_secret(rotated.map_err(Error::from)?.into_inner(), output)?;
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

fn show_secret(made: CreateTokenResponse, output: Output) -> std::io::Result<()> {
    let token = made.token.unwrap_or_default();
    if output.json {
        let mut line = line(&token);
        line["token"] = json!(made.secret);
        return output.line(&line);
    }
    if !token.expires.is_empty() {
        eprintln!("It expires at {}.", token.expires);
    }
    output.text(made.secret)
}

fn role_names(token: &Token) -> Vec<&'static str> {
    token.roles().map(Role::name).collect()
}

fn line(token: &Token) -> Value {
    let [revoked, expires, rotated] = [&token.revoked, &token.expires, &token.rotated]
        .map(|time| Some(time).filter(|time| !time.is_empty()));
    json!({
        "name": token.name, "roles": role_names(token), "galleries": token.galleries,
        "created": token.created, "revoked": revoked, "expires": expires, "rotated": rotated,
    })
}

fn show(tokens: &[Token], output: Output) -> std::io::Result<()> {
    if output.json {
        return tokens.iter().try_for_each(|token| output.line(&line(token)));
    }
    let mut table =
        Table::new(["Name", "Roles", "Galleries", "Created", "Expires", "Revoked"].map(Left));
    for token in tokens {
        table.row([
            token.name.clone(),
            role_names(token).join(","),
            if token.galleries.is_empty() { "all".into() } else { token.galleries.join(",") },
            token.created.clone(),
            token.expires.clone(),
            token.revoked.clone(),
        ]);
    }
    output.text(table)
}
