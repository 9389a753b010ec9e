//! The replies of the FBI's EBTS 11.2.

use crate::efs;
use crate::findings::{Candidate, Findings, UnsolvedMatch};
use crate::record::{Record, items, pieces};
use crate::request::{Request, Task};
use crate::transaction::{Profile, Transaction};

// The Type-2 fields, with their mnemonics.
/// ATN
pub const ATTENTION: u32 = 6;
/// SCO
const COPY_TO: u32 = 7;
/// OCA
const AGENCY_CASE: u32 = 9;
/// CIN
pub const CASE: u32 = 10;
/// CIX
pub const CASE_EXTENSION: u32 = 11;
/// FBI, or UCN
pub const SUBJECT: u32 = 14;
/// NAM
pub const NAME: u32 = 18;
/// DOB
const BIRTH: u32 = 22;
/// DPR
pub const DATE_PRINTED: u32 = 38;
/// SRF
const FINDING: u32 = 59;
/// MSG
const MESSAGE: u32 = 60;
/// CAN
const CANDIDATES: u32 = 64;
/// CRI
pub const CONTROLLING_AGENCY: u32 = 73;
/// FGP
const FINGERS: u32 = 74;
/// NCR
const CANDIDATE_COUNT: u32 = 79;
/// ULF
const UNSOLVED_FILE: u32 = 83;
/// SCNA
const UNSOLVED_NUMBER: u32 = 86;
/// NOT
const NOTE: u32 = 88;
/// MSC
const SCORES: u32 = 89;
/// SDOB
const SUBMITTED_BIRTH: u32 = 2007;
/// SNAM
const SUBMITTED_NAME: u32 = 2008;
/// NIR
const IMAGE_COUNT: u32 = 2010;
/// CNL
const INVESTIGATIVE_LIST: u32 = 2033;

/// For a mandatory field that the request left out, or that a gallery does not know.
pub const UNKNOWN: &str = "UNKNOWN";
const MESSAGE_LENGTH: usize = 300;
const MAX_MESSAGES: usize = 11;
const NOTE_LENGTH: usize = 1000;

/// A Type-2 record with the three fields that every latent transaction must have.
pub fn latent_description(case: &str) -> Record {
    let mut description = Record::new(2);
    let case = if case.is_empty() { UNKNOWN } else { case };
    description
        .set(ATTENTION, UNKNOWN)
        .table(CASE, [items!["CASE", case]])
        .set(CASE_EXTENSION, "01");
    description
}

/// An SRL for a latent, or an SRT for a card.
pub fn candidate_list(request: &Request, findings: &Findings) -> Transaction {
    let Findings { candidates, notes, filed } = findings;
    let (is_latent, notes) = (request.task == Task::SearchLatent, notes.join(" "));
    let mut description = if is_latent { latent_description("") } else { Record::new(2) };
    request.echo(&mut description, &[ATTENTION, COPY_TO, CONTROLLING_AGENCY]);
    let finger = |candidate: &Candidate| format!("{:02}", candidate.finger);
    if is_latent {
        request.echo(&mut description, &[CASE, CASE_EXTENSION]);
        // An SRL has one message, so notes that outgrow it are given again in the longer field.
        let is_long = notes.chars().count() > MESSAGE_LENGTH;
        description
            .list(FINGERS, candidates.iter().map(finger))
            .list(SCORES, candidates.iter().map(Candidate::whole_score))
            .list(UNSOLVED_FILE, filed.as_ref().map(|_| "Y"))
            .list(UNSOLVED_NUMBER, filed.as_deref().map(unsolved_number))
            .list(NOTE, pieces(&notes, NOTE_LENGTH).first().filter(|_| is_long));
    } else {
        request.echo(&mut description, &[AGENCY_CASE]);
    }

    // A candidate's records have its rank as their IDC.
    let prints = (1_u8..).zip(candidates).filter_map(|(idc, it)| Some((idc, it.print.as_ref()?)));
    let row = |(idc, candidate): (u8, &Candidate)| {
        let is_sent = candidate.print.as_ref().is_some_and(|it| is_latent || it.image.is_some());
        let idc = if is_sent { format!("{idc:02}") } else { String::new() };
        let (subject, score, note) =
            (&candidate.subject, candidate.whole_score(), &candidate.record);
        // SI, NAM, BSI, IMT (1 is a fingerprint), FGP, PPD, MSC, BIA, NDR, IDC, NOT, POS, SMT
        items![
            subject,
            candidate.name,
            "",
            1,
            finger(candidate),
            "",
            score,
            "",
            "",
            idc,
            note,
            "",
            ""
        ]
    };
    description
        .list(MESSAGE, pieces(&notes, MESSAGE_LENGTH).first())
        .table(CANDIDATES, candidates.iter().map(|it| items![it.subject, or_unknown(&it.name)]))
        .set(CANDIDATE_COUNT, candidates.len())
        .set(IMAGE_COUNT, prints.clone().filter(|(_, print)| print.image.is_some()).count())
        .table(INVESTIGATIVE_LIST, (1..).zip(candidates).map(row));

    let mut reply = request.reply(if is_latent { "SRL" } else { "SRT" });
    reply.describe(&description);
    for (idc, print) in prints.clone().filter(|_| is_latent) {
        efs::add(print, &mut reply, idc, print.exemplar_impression());
    }
    prints.for_each(|(idc, print)| print.add_exemplar_image(&mut reply, idc));
    reply
}

/// An SRE. It has room for one subject, so any other hit is named in a message.
pub fn identification(request: &Request, findings: &Findings) -> Transaction {
    let hits = Vec::from_iter(findings.candidates.iter().filter(|candidate| candidate.is_hit));
    let mut messages = vec![match (&hits[..], findings.candidates.first()) {
        ([best, ..], _) => {
            format!("Automatic match with {}, not verified by an examiner.", best.in_words())
        }
        ([], Some(best)) => format!("No match. The best score was {:.1} bits.", best.score),
        ([], None) => "No match.".into(),
    }];
    if hits.len() > 1 {
        let others = Vec::from_iter(hits[1..].iter().map(|hit| hit.in_words()));
        messages.push(format!("The card also matches {}.", others.join(", ")));
    }
    messages.extend_from_slice(&findings.notes);

    let mut reply = request.reply("SRE");
    let mut description = submitted(request, &messages);
    // Beside a subject, the submitted name would read as the name that the gallery has for it.
    description
        .set(NAME, or_unknown(hits.first().map_or(request.text(NAME), |hit| &hit.name)))
        .set(FINDING, if hits.is_empty() { "N" } else { "I" })
        .list(SUBJECT, hits.first().map(|hit| &hit.subject))
        .set(CONTROLLING_AGENCY, &reply.destination);
    request.echo(&mut description, &[CONTROLLING_AGENCY]);
    reply.describe(&description);
    reply
}

/// An ERRL for a latent, an ERRT for a card, and an ERRA for anything else.
pub fn error(request: &Request, cause: &str) -> Transaction {
    let mut description = with_messages(request, &[cause.into()]);
    let kind = match request.task {
        Task::SearchLatent | Task::FileLatent => {
            request.echo(&mut description, &[CASE, CASE_EXTENSION]);
            "ERRL"
        }
        Task::Identify | Task::SearchCard => {
            description = submitted(request, &[cause.into()]);
            "ERRT"
        }
        Task::Unsupported => "ERRA",
    };
    let mut reply = request.reply(kind);
    reply.describe(&description);
    reply
}

/// A ULM. `request` is the transaction that the latent came in, if it came in one.
pub fn unsolved_match(request: Option<&Request>, found: &UnsolvedMatch) -> Transaction {
    let UnsolvedMatch { case, lift, latent, candidate } = found;
    let mut description = latent_description(case);
    let mut reply = Transaction::new(Profile::Ebts, "ULM");
    if let Some(request) = request {
        request.echo(&mut description, &[ATTENTION, CASE, CASE_EXTENSION, CONTROLLING_AGENCY]);
        reply = request.reply("ULM");
    }
    let message =
        format!("Candidate with {:.1} bits, not verified by an examiner.", candidate.score);
    description
        .set(SUBJECT, &candidate.subject)
        .set(NAME, &candidate.name)
        .set(MESSAGE, message)
        .set(FINGERS, format!("{:02}", candidate.finger))
        .set(UNSOLVED_NUMBER, unsolved_number(lift));
    reply.describe(&description);
    latent.add_latent_image(&mut reply, 1);
    candidate.print.iter().for_each(|print| print.add_exemplar_image(&mut reply, 2));
    reply
}

fn or_unknown(name: &str) -> &str {
    if name.is_empty() { "UNKNOWN,XX" } else { name }
}

/// The field holds ten characters of the lift's id.
fn unsolved_number(lift: &str) -> String {
    lift.chars().take(10).collect::<String>().to_uppercase()
}

fn with_messages(request: &Request, messages: &[String]) -> Record {
    let mut description = Record::new(2);
    request.echo(&mut description, &[ATTENTION, COPY_TO, CONTROLLING_AGENCY]);
    let messages = messages.iter().flat_map(|message| pieces(message, MESSAGE_LENGTH));
    description.list(MESSAGE, messages.take(MAX_MESSAGES));
    description
}

/// What the replies to a card return of it. Eight zeros are the standard's unknown date.
fn submitted(request: &Request, messages: &[String]) -> Record {
    let mut description = with_messages(request, messages);
    request.echo(&mut description, &[AGENCY_CASE]);
    description.set(SUBMITTED_BIRTH, "00000000").set(SUBMITTED_BIRTH, request.text(BIRTH));
    description.set(SUBMITTED_NAME, or_unknown(request.text(NAME)));
    description
}
