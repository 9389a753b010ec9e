//! How the values of casework read in tables, reports and the audit trail.

use crate::v1::case_entry::Kind;
use crate::v1::{CaseEntry, Conclusion, Pattern, Stage, Suitability};

/// `STAGE_AWAITS_VERIFICATION` is "awaits verification", and an unspecified value is "none".
fn in_words(name: &str) -> String {
    let (_, words) = name.split_once('_').unwrap_or_default();
    words.replace("UNSPECIFIED", "NONE").replace('_', " ").to_lowercase()
}

macro_rules! words {
    ($($kind:ty),*) => {$(
        impl $kind {
            pub fn words(self) -> String {
                in_words(self.as_str_name())
            }
        }
    )*};
}

words!(Conclusion, Suitability, Stage, Pattern, Kind, crate::v1::task::Kind);

impl CaseEntry {
    /// What was done, in words that follow the author's name.
    pub fn describe(&self) -> String {
        let (conclusion, suitability) = (self.conclusion().words(), self.suitability().words());
        let exemplar = match &self.print {
            Some(print) if !print.subject.is_empty() => {
                format!("exemplar {} ({})", self.exemplar, print.subject)
            }
            _ => format!("exemplar {}", self.exemplar),
        };
        let blind = if self.blind { " blind" } else { "" };
        let mut text = match self.kind() {
            Kind::Opened => "opened the case".into(),
            Kind::Note if self.exemplar > 0 => format!("made a note on {exemplar}"),
            Kind::Note | Kind::Unspecified => "made a note".into(),
            Kind::LiftAdded => "added the lift".into(),
            Kind::Marked => "marked the lift".into(),
            Kind::Suitability => format!("assessed the lift: {suitability}"),
            Kind::Searched => return format!("searched the gallery, in request {}", self.note),
            Kind::Charted => format!("charted {exemplar}"),
            Kind::Conclusion if self.conclusion() == Conclusion::Unspecified => {
                format!("took back their conclusion on {exemplar}")
            }
            Kind::Conclusion => format!("concluded{blind} on {exemplar}: {conclusion}"),
            Kind::VerificationRequested if self.verifier.is_empty() => {
                format!("cancelled the verification of {exemplar}")
            }
            Kind::VerificationRequested => {
                format!("asked {} to verify {exemplar}{blind}", self.verifier)
            }
            Kind::Review if self.exemplar == 0 => format!("reviewed the lift: {suitability}"),
            Kind::Review => format!("reviewed {exemplar}: {conclusion}"),
            Kind::Filed => "filed the lift as unsolved".into(),
            Kind::Withdrawn => "withdrew the lift from the unsolved file".into(),
            Kind::Erased => format!("erased {exemplar} from the gallery and from this record"),
            Kind::Corrected => format!("corrected the subject or finger of {exemplar}"),
            Kind::LiftDeleted => "deleted a lift".into(),
            Kind::Restricted if self.note.is_empty() => "lifted the case's restriction".into(),
            Kind::Restricted => "restricted the case".into(),
            Kind::Closed => "closed the case".into(),
            Kind::Reopened => "reopened the case".into(),
        };
        if self.corrects > 0 {
            text += &format!(", correcting entry {}", self.corrects);
            if self.reason.is_empty() && !self.erased {
                text += " with no reason given";
            }
        }
        if !self.note.is_empty() && self.note != self.reason {
            let label = match self.kind() {
                Kind::Note => "",
                Kind::LiftDeleted => "; its name",
                Kind::Restricted => "; its members",
                _ => "; note",
            };
            text += &format!("{label}: \u{201c}{}\u{201d}", self.note);
        }
        if !self.reason.is_empty() {
            text += &format!("; reason: \u{201c}{}\u{201d}", self.reason);
        }
        text
    }
}
