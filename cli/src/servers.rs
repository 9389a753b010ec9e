//! What the commands that run a server print.

use std::io;

use anyhow::Result;
use ridgeline_server::{Ready, local_cluster};
use ridgeline_worker::{DeviceCheck, Speed};
use serde::Deserialize;
use serde_json::Value;

use crate::output::{Output, printable, remark};

pub async fn local_cluster(args: local_cluster::Args, output: Output) -> Result<()> {
    let on_start = |nodes, data: &std::path::Path| {
        if !output.json {
            remark(&format!("Starting {nodes} nodes. Their logs are in {}.", data.display()));
        }
    };
    local_cluster::run(args, on_start, &|ready| print_ready(ready, output), remark).await
}

/// A single role's log tells a person that it is ready.
pub fn print_role(line: &Value, output: Output) -> io::Result<()> {
    match line.get("check") {
        _ if output.json => output.line(line),
        Some(check) => print_check(&DeviceCheck::deserialize(check)?, output),
        None => Ok(()),
    }
}

fn print_check(check: &DeviceCheck, output: Output) -> io::Result<()> {
    let DeviceCheck { fingers, threads, max_difference, tolerance, .. } = check;
    output.text(format_args!("Synthetic fingers: {fingers}. Threads: {threads}.\n"))?;
    for Speed { runtime, rolled_per_second, latents_per_second } in [&check.device, &check.cpu] {
        output.text(format_args!(
            "{runtime:<30} {rolled_per_second:>7.1} rolled prints a second {latents_per_second:>7.1} latents a second"
        ))?;
    }
    output.text(format_args!(
        "\nScores differ by at most {max_difference:.3} bits, and {tolerance} is allowed."
    ))
}

pub fn print_ready(ready: &Ready, output: Output) -> io::Result<()> {
    if output.json {
        return output.line(ready);
    }
    let token_file = printable(&ready.token_file.to_string_lossy()).replace('\'', r"'\''");
    let console = match &ready.sign_in {
        Some(link) => format!("This link signs in to the console, once:\n\n  {link}"),
        None => format!("The console asks for a token:\n\n  {}", ready.console),
    };
    output.text(format_args!(
        "Ready; Ctrl-C stops it. {console}\n\nTo call it from another shell:\n\n  \
         export RIDGELINE_SERVER={}\n  export RIDGELINE_TOKEN=$(cat '{token_file}')\n  \
         ridgeline cluster status\n",
        ready.server
    ))
}
