//! What a transaction asks. It may lack any field that its search does not need.

use std::collections::BTreeMap;

use ridgeline_formats::{Envelope, FormatError};

use crate::record::{Record, Value};
use crate::transaction::{Profile, Transaction};

/// The EBTS submissions of a card that are answered with an SRE.
const TENPRINT_SUBMISSIONS: [&str; 19] = [
    "AMN", "CAR", "CNA", "CPDR", "CPNU", "DEK", "DEU", "DOCE", "EMUF", "FANC", "FAUF", "FIDR",
    "FNDR", "MAP", "MPR", "NFAP", "NFUE", "NFUF", "NNDR",
];
/// The types that tell INT-I from EBTS when field 1.013 does not.
const INTERPOL_TYPES: [&str; 9] = ["ATP", "CPS", "DBS", "DFP", "MMS", "MPS", "NPS", "PMS", "USA"];
/// An error in answer to one of these could make two systems answer each other for ever.
const REPLIES: [&str; 4] = ["SRE", "SRL", "SRT", "ULM"];
/// The EBTS fields that narrow a search by description, pattern class, area or repository.
const LATENT_FILTERS: [u32; 14] = [20, 23, 24, 25, 26, 28, 30, 31, 32, 34, 44, 91, 92, 98];
/// With the number of images, every Type-2 field that is read or returned is among the first hundred.
const NUMBER_OF_IMAGES: u32 = 2010;
/// What the lists of an SRL hold.
const MAX_CANDIDATES: usize = 99;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// List the candidates for each latent.
    SearchLatent,
    /// Put the latent in the unsolved file. No reply is due until a print matches it.
    FileLatent,
    /// Say whose card this is.
    Identify,
    /// List the candidates for a card.
    SearchCard,
    /// Anything else, which gets an error.
    Unsupported,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub profile: Profile,
    /// Field 1.004, such as `LFFS`.
    pub kind: String,
    pub task: Task,
    pub control_number: String,
    pub(crate) origin: String,
    pub(crate) destination: String,
    description: BTreeMap<u32, Value>,
}

impl Request {
    /// It fails only when there is nobody to answer: the file is no transaction, or is itself a reply.
    pub fn read(bytes: &[u8]) -> Result<Self, FormatError> {
        let envelope = Envelope::read(bytes)?;
        let header = |field| first(&envelope.header(field)).to_owned();
        let kind = header(4).to_ascii_uppercase();
        if REPLIES.contains(&&*kind) || kind.starts_with("ERR") {
            return Err(FormatError::Unsupported(format!("{kind} is a reply, and gets none")));
        }
        let is_interpol = INTERPOL_TYPES.contains(&&*kind);
        let task = match &*kind {
            "LFFS" | "LFIS" | "MPS" => Task::SearchLatent,
            "USA" => Task::FileLatent,
            "CPS" | "NPS" => Task::Identify,
            "TPIS" => Task::SearchCard,
            kind if TENPRINT_SUBMISSIONS.contains(&kind) => Task::Identify,
            _ => Task::Unsupported,
        };
        let names_interpol = task == Task::Unsupported && header(13).starts_with("INT");
        let fields = (3..100).chain([NUMBER_OF_IMAGES]);
        let description = fields.map(|field| (field, envelope.description(field)));
        Ok(Self {
            profile: if is_interpol || names_interpol { Profile::Interpol } else { Profile::Ebts },
            task,
            control_number: header(9),
            origin: header(8),
            destination: header(7),
            description: description.filter(|(_, value)| !value.is_empty()).collect(),
            kind,
        })
    }

    /// The first item of a Type-2 field, or nothing.
    pub(crate) fn text(&self, field: u32) -> &str {
        self.description.get(&field).map_or("", first)
    }

    /// The same of a field that only EBTS defines so.
    fn ebts(&self, field: u32) -> &str {
        if self.profile == Profile::Ebts { self.text(field) } else { "" }
    }

    /// How many candidates it asks for, in field 2.079. INT-I sends each in a transaction of its own.
    pub fn candidates(&self) -> usize {
        let usual = if self.profile == Profile::Ebts { 20 } else { 10 };
        let asked = self.ebts(79).parse().ok().filter(|&count| count > 0);
        asked.unwrap_or(usual).min(self.max_candidates())
    }

    /// How many candidates its reply has room for.
    pub fn max_candidates(&self) -> usize {
        if self.task == Task::SearchCard { 25 } else { MAX_CANDIDATES }
    }

    /// How many of the first candidates come with their images: what field 2.2010 asks for, or all
    /// that the reply has room for.
    pub fn images(&self) -> usize {
        const MAX_IN_AN_SRL: usize = 40;
        match (self.profile, self.task) {
            (Profile::Interpol, _) => MAX_CANDIDATES,
            (Profile::Ebts, Task::Identify) => 0,
            _ => self.ebts(NUMBER_OF_IMAGES).parse().unwrap_or(usize::MAX).min(MAX_IN_AN_SRL),
        }
    }

    /// The fingers that a latent may be, by field 2.074. Empty means any.
    pub fn fingers(&self) -> Vec<u8> {
        let listed = self.description.get(&74).filter(|_| !self.ebts(74).is_empty());
        let finger = |code: &String| code.parse().ok().filter(|code| (1..=10).contains(code));
        let fingers: Option<_> = listed.into_iter().flatten().flatten().map(finger).collect();
        fingers.unwrap_or_default()
    }

    /// Whether its latents are to be put in the unsolved file.
    pub fn files_latent(&self) -> bool {
        self.task == Task::FileLatent
            || self.task == Task::SearchLatent && self.ebts(83).eq_ignore_ascii_case("Y")
    }

    /// The sender's name for the case, or else the control number. It may be empty.
    pub fn case(&self) -> String {
        let field = if self.profile == Profile::Ebts { 10 } else { 7 };
        let items = self.description.get(&field).into_iter().flat_map(|value| &value[0]);
        let name = Vec::from_iter(items.filter(|item| !item.is_empty()).cloned()).join("-");
        if name.is_empty() { self.control_number.clone() } else { name }
    }

    /// What it asks for that is not done, in sentences for the sender.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.task == Task::SearchLatent {
            let given = LATENT_FILTERS.iter().filter(|&&field| !self.ebts(field).is_empty());
            let tags = Vec::from_iter(given.map(|field| format!("2.{field:03}"))).join(", ");
            notes.extend((!tags.is_empty()).then(|| format!("Not used as filters: {tags}.")));
        }
        if self.task == Task::Identify && self.ebts(5).eq_ignore_ascii_case("Y") {
            notes.push("The card was searched and not retained.".into());
        }
        notes
    }

    /// An empty reply, addressed to the sender.
    pub(crate) fn reply(&self, kind: &'static str) -> Transaction {
        let mut reply = Transaction::new(self.profile, kind);
        reply.address(&self.destination, &self.origin);
        reply.reference.clone_from(&self.control_number);
        reply
    }

    /// Copies those of the Type-2 `fields` that it has.
    pub(crate) fn echo(&self, description: &mut Record, fields: &[u32]) {
        for field in fields {
            description.table(*field, self.description.get(field).cloned().unwrap_or_default());
        }
    }
}

fn first(value: &Value) -> &str {
    value.first().and_then(|items| items.first()).map_or("", String::as_str)
}
