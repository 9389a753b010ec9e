//! `ridgeline audit`: who did what, oldest first.

use anyhow::Result;
use ridgeline_proto::Error;
use ridgeline_proto::v1::{AuditRecord, ReadAuditRequest, VerifyAuditRequest};
use serde_json::{Value, json};

use crate::connection::{Need, Place};
use crate::output::{Outcome, Output, printable};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// From this date (2026-03-01), time in UTC (2026-03-01T14:00:00Z) or age (12h)
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Up to, but without, this time
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Only the calls of this token or person
    #[arg(long, value_name = "NAME")]
    who: Option<String>,
    /// Only one kind of call, such as search, enroll, delete or record-verdict
    #[arg(long)]
    action: Option<String>,
    /// Only this gallery
    #[arg(long, value_name = "NAME")]
    gallery: Option<String>,
    /// Only this request
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,
    /// Only the records that name this subject, a search's candidates included
    #[arg(long)]
    subject: Option<String>,
    /// Only the records of this case
    #[arg(long, value_name = "NAME")]
    case: Option<String>,
    /// The most records shown [default: all]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// Go on after the record with this id, which --json shows
    #[arg(long, value_name = "ID")]
    after: Option<String>,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Check that the trail has not been altered; the exit status is 1 if it has
    Verify {
        /// What an earlier check printed; the trail must still hold all that it held then
        #[arg(long, value_name = "TEXT")]
        checkpoint: Option<String>,
        /// First chain the records that a coordinator of an older release has written
        #[arg(long)]
        seal: bool,
        #[command(flatten)]
        place: Place,
    },
}

async fn verify(place: Place, request: VerifyAuditRequest, output: Output) -> Result<Outcome> {
    let connection = place.open(Need::Existing).await?;
    let report = connection.operations().verify_audit(request).await;
    let report = report.map_err(Error::from)?.into_inner();
    let [checkpoint, expired_before] = [&report.checkpoint, &report.expired_before]
        .map(|text| Some(text).filter(|text| !text.is_empty()));
    if output.json {
        output.line(&json!({
            "intact": report.fault_count == 0, "records": report.records, "links": report.links,
            "fault_count": report.fault_count, "faults": report.faults,
            "checkpoint": checkpoint, "expired_before": expired_before,
        }))?;
    } else {
        report.faults.iter().try_for_each(|fault| output.text(printable(fault)))?;
        let state = if report.fault_count == 0 { "is intact" } else { "HAS BEEN ALTERED" };
        let (records, faults) = (report.records, report.fault_count);
        output.text(format!("The trail {state}. Records: {records}. Faults: {faults}."))?;
        if let Some(time) = expired_before {
            output.text(format!("The records before {time:.19}Z have expired."))?;
        }
        if let Some(checkpoint) = checkpoint {
            output
                .text(format!("Keep this elsewhere, for the next --checkpoint:\n{checkpoint}"))?;
        }
    }
    Ok(Outcome::of_failures(report.faults.len()))
}

pub async fn run(args: Args, output: Output) -> Result<Outcome> {
    if let Some(Command::Verify { checkpoint, seal, place }) = args.command {
        let request = VerifyAuditRequest { checkpoint: checkpoint.unwrap_or_default(), seal };
        return verify(place, request, output).await;
    }
    let connection = args.place.open(Need::Existing).await?;
    let request = ReadAuditRequest {
        since: args.since.unwrap_or_default(),
        until: args.until.unwrap_or_default(),
        who: args.who.unwrap_or_default(),
        action: args.action.unwrap_or_default(),
        gallery: args.gallery.unwrap_or_default(),
        request_id: args.request_id.unwrap_or_default(),
        subject: args.subject.unwrap_or_default(),
        case: args.case.unwrap_or_default(),
        limit: args.limit.unwrap_or(0),
        after: args.after.unwrap_or_default(),
    };
    let mut records =
        connection.operations().read_audit(request).await.map_err(Error::from)?.into_inner();
    while let Some(record) = records.message().await.map_err(Error::from)? {
        let AuditRecord { time, who, action, request_id, gallery, generation, file_hash, .. } =
            &record;
        let [settings, result] =
            [&record.settings, &record.result].map(|text| serde_json::from_str::<Value>(text));
        let (settings, result) = (settings?, result?);
        if output.json {
            output.line(&json!({
                "time": time, "who": who, "action": action, "request_id": request_id, "gallery": gallery,
                "generation": generation, "file_hash": file_hash, "settings": settings, "result": result,
                "id": record.id,
            }))?;
        } else {
            let summary = summary(&record, &settings, &result);
            output.text(printable(&format!(
                "{time:.19}Z  {who:<12}  {action:<14}  {gallery:<8}  {summary}"
            )))?;
        }
    }
    Ok(Outcome::Done)
}

/// What was asked and what came of it, in a few words. `--json` has all of it.
fn summary(record: &AuditRecord, settings: &Value, result: &Value) -> String {
    let asked = match &*record.action {
        "search" => format!("probe {:.12}", record.file_hash),
        _ => plain(settings),
    };
    let found = |probe: &Value| match (&probe["candidates"][0], probe.get("error")) {
        (_, Some(error)) => format!("error {}", plain(error)),
        (Value::Null, None) => format!("no candidate among {}", probe["searched"]),
        (first, None) => format!(
            "first of {} is {} at {} bits",
            probe["searched"],
            plain(&first["subject"]),
            first["score"]
        ),
    };
    let outcome = match result["probes"].as_array() {
        Some(probes) => Vec::from_iter(probes.iter().map(found)).join("; "),
        None if result.is_null() => "begun, outcome not recorded".into(),
        None => plain(result),
    };
    format!("{asked}: {outcome}")
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(plain)).join(" "),
        Value::Object(fields) => {
            // An empty list would leave its bare name, and "failed" would read as a failure.
            let said =
                fields.iter().filter(|(_, value)| !value.as_array().is_some_and(Vec::is_empty));
            Vec::from_iter(said.map(|(key, value)| format!("{key} {}", plain(value)))).join(", ")
        }
        other => other.to_string(),
    }
}
