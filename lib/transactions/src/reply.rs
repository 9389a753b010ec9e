//! The reply that each kind of request is due, in the request's own profile.

use crate::findings::{Findings, UnsolvedMatch};
use crate::request::{Request, Task};
use crate::transaction::{Profile, Transaction};
use crate::{ebts, interpol};

pub fn results(request: &Request, findings: &Findings) -> Vec<Transaction> {
    match (request.task, request.profile) {
        (Task::Unsupported, _) => vec![error(request, &unsupported(request))],
        (Task::FileLatent, _) => Vec::new(),
        (Task::Identify, Profile::Ebts) => vec![ebts::identification(request, findings)],
        (_, Profile::Ebts) => vec![ebts::candidate_list(request, findings)],
        (task, Profile::Interpol) => {
            let sent = findings.candidates.iter().filter(|it| it.is_hit || task != Task::Identify);
            interpol::results(request, &Vec::from_iter(sent), &findings.notes)
        }
    }
}

pub fn error(request: &Request, cause: &str) -> Transaction {
    match request.profile {
        Profile::Ebts => ebts::error(request, cause),
        Profile::Interpol => interpol::error(request, cause),
    }
}

/// The cause for a request whose task is [`Task::Unsupported`].
pub fn unsupported(request: &Request) -> String {
    let answered = match request.profile {
        Profile::Ebts => "LFFS, LFIS, TPIS or a ten-print submission such as CAR",
        Profile::Interpol => "MPS, CPS, NPS or USA",
    };
    format!("the type of transaction {:?} is not answered; send {answered}", request.kind)
}

/// A ULM. INT-I has none, so a latent that came in that profile gets a further SRE to its request.
/// `file` is the file that the latent came in, which need not be a transaction.
pub fn unsolved_match(file: &[u8], found: &UnsolvedMatch) -> Transaction {
    let is_latent =
        |request: &Request| matches!(request.task, Task::SearchLatent | Task::FileLatent);
    match Request::read(file).ok().filter(is_latent) {
        Some(request) if request.profile == Profile::Interpol => {
            let note = "The latent is in the unsolved file.".into();
            interpol::results(&request, &[&found.candidate], &[note]).remove(0)
        }
        request => ebts::unsolved_match(request.as_ref(), found),
    }
}
