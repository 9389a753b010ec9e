//! What a reply has to say, in either profile.

use crate::prints::Print;

#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// Best first.
    pub candidates: Vec<Candidate>,
    /// Sentences for the sender, such as on a record that could not be searched.
    pub notes: Vec<String>,
    /// The id of the first lift, if the request's latents were put in the unsolved file.
    pub filed: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Candidate {
    pub subject: String,
    /// The person's name, if the gallery has it. INT-I replies never carry it.
    pub name: String,
    /// From 1 to 10, or 0 when unknown. Of a card's candidate, the finger that matched best.
    pub finger: u8,
    /// In bits.
    pub score: f32,
    /// Of a card's candidate: the score says that this is the same person.
    pub is_hit: bool,
    /// The record that it matched, when the request has several latents.
    pub record: String,
    /// Absent past the number of images that was asked for.
    pub print: Option<Print>,
}

impl Candidate {
    /// Score fields hold whole numbers of up to six digits, so they count hundredths of a bit.
    pub(crate) fn whole_score(&self) -> u32 {
        ((self.score * 100.0).round() as u32).min(999_999)
    }

    /// For a message.
    pub(crate) fn in_words(&self) -> String {
        format!("{} ({:.1} bits)", self.subject, self.score)
    }
}

/// A print that scored strongly against a latent in the unsolved file.
#[derive(Clone, Debug)]
pub struct UnsolvedMatch {
    pub case: String,
    /// The lift's id.
    pub lift: String,
    pub latent: Print,
    pub candidate: Candidate,
}
