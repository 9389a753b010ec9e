//! `ridgeline cluster recover`: the last resort for groups whose majority is gone for good.

use std::path::PathBuf;

use anyhow::Result;
use ridgeline_proto::id_text;
use ridgeline_server::recover::{self, Recovery, RecoveryOutcome};
use serde_json::json;

use crate::output::{Outcome, Output};
use crate::table::Column::Left;
use crate::table::Table;

const WHAT_MAY_BE_LOST: &str = "\
A recovered group lacks every write that had not reached a survivor, even one that was acknowledged. \
That is the last moments before the loss, or more if the survivors were down or behind.
  On a shard node: enrolments may be missing, deleted prints may be back, and unsolved latents may \
skip as many new prints as were lost. Repeat recent imports and deletes, and file those latents again.
  On a coordinator: casework, audit records and new galleries may be missing, and revoked tokens may \
work again. Check `ridgeline token list`.
Never start a lost node again with its old disk.";

#[derive(clap::Args)]
pub struct Args {
    /// The data folder of a surviving coordinator or shard node, which must be stopped
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// The ids of the nodes whose disks are gone; without it, the groups are only listed
    #[arg(long, value_name = "NODE", value_delimiter = ',', value_parser = node_id)]
    lost: Vec<u64>,
}

pub fn run(args: Args, output: Output) -> Result<Outcome> {
    let (node, recoveries) = recover::run(&args.data, &args.lost)?;
    let mut table = Table::new([Left("Group"), Left("Voters before"), Left("Outcome")]);
    for Recovery { group, voters, outcome } in &recoveries {
        let voters = Vec::from_iter(voters.iter().copied().map(id_text));
        let outcome = match outcome {
            RecoveryOutcome::HasMajority => "unchanged",
            RecoveryOutcome::Recovered => "recovered",
            RecoveryOutcome::NoCopy => "no copy here",
        };
        let group = id_text(*group);
        if output.json {
            let node = id_text(node);
            output.line(
                &json!({ "node": node, "group": group, "voters": voters, "outcome": outcome }),
            )?;
        }
        table.row([group, voters.join(" "), outcome.into()]);
    }
    let advice = if recoveries.iter().any(|it| it.outcome == RecoveryOutcome::Recovered) {
        "Do the same on every other surviving node of this role, and then start them."
    } else {
        "Nothing was changed. A group is recovered only if --lost names half of its voters or more."
    };
    if !output.json {
        output.text(format_args!("This is node {}.\n\n{table}\n\n{advice}\n", id_text(node)))?;
    }
    eprintln!("{WHAT_MAY_BE_LOST}");
    Ok(Outcome::Done)
}

fn node_id(text: &str) -> Result<u64, &'static str> {
    let id = u64::from_str_radix(text.trim(), 16).ok().filter(|_| text.trim().len() == 16);
    id.ok_or("not a node's id, which has 16 hexadecimal digits")
}
