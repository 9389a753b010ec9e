//! The replies of INTERPOL's INT-I 5.03. An SRE carries one candidate, so a list is several of them.

use crate::findings::Candidate;
use crate::record::Record;
use crate::request::{Request, Task};
use crate::transaction::Transaction;

// The Type-2 fields, with their mnemonics.
/// SYS
const VERSION: u32 = 3;
/// CNO, SQN and MID: the case, the piece of evidence and the latent.
const LATENT_NUMBERS: [u32; 3] = [7, 8, 9];
/// CRN
const SUBJECT: u32 = 10;
/// INF
const INFORMATION: u32 = 63;
/// RLS
const RESPONDENTS: u32 = 64;
/// ERM
const ERROR: u32 = 74;

/// An SRE for each candidate, or one that says that there is none.
pub fn results(request: &Request, candidates: &[&Candidate], notes: &[String]) -> Vec<Transaction> {
    // The latent of a USA is searched as that of an MPS is.
    let search = if request.task == Task::FileLatent { "MPS" } else { &request.kind };
    let total = candidates.len();
    let result = |rank: usize, candidate: Option<&Candidate>| {
        let (mut reply, mut description) = (request.reply("SRE"), description(request));
        let mut information = vec!["No candidate.".to_owned()];
        description.list(RESPONDENTS, [search, "N"]);
        if let Some(Candidate { subject, finger, score, record, .. }) = candidate {
            let of = if record.is_empty() { String::new() } else { format!(" for {record}") };
            information[0] = format!(
                "Candidate {rank} of {total}{of}: finger {finger}, {score:.1} bits, not verified by an examiner."
            );
            description
                .set(SUBJECT, subject)
                .list(RESPONDENTS, [search, "I", &format!("{rank:03}/{total:03}")]);
        }
        information.extend_from_slice(notes);
        reply.describe(description.set(INFORMATION, information.join(" ")));
        if let Some(print) = candidate.and_then(|candidate| candidate.print.as_ref()) {
            print.add_binary_image(&mut reply, 1);
        }
        reply
    };
    if candidates.is_empty() {
        return vec![result(0, None)];
    }
    (1..).zip(candidates).map(|(rank, candidate)| result(rank, Some(candidate))).collect()
}

pub fn error(request: &Request, cause: &str) -> Transaction {
    let mut reply = request.reply("ERR");
    reply.describe(description(request).set(ERROR, cause));
    reply
}

fn description(request: &Request) -> Record {
    let mut description = Record::new(2);
    request.echo(description.set(VERSION, "0503"), &LATENT_NUMBERS);
    description
}
