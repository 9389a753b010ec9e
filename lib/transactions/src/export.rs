//! Transactions that take a latent or a subject to another system. Both follow EBTS.

use crate::ebts::{self, ATTENTION, CASE, CASE_EXTENSION, CONTROLLING_AGENCY, UNKNOWN};
use crate::efs;
use crate::prints::Print;
use crate::record::Record;
use crate::request::{Request, Task};
use crate::transaction::{Profile, Transaction, date};

/// The Type-14 records that an FIS may have.
const MAX_CARD_PRINTS: usize = 46;

/// Whatever is empty gets a placeholder.
#[derive(Clone, Debug, Default)]
pub struct Address {
    /// The agency that sends it.
    pub origin: String,
    pub destination: String,
    /// Whom the reply is for.
    pub attention: String,
}

/// An LFFS. If `file`, which the latent came in, is an EBTS latent search, then its agencies and its
/// case stand wherever `address` and `case` are empty.
pub fn latent(latent: &Print, file: &[u8], case: &str, address: &Address) -> Transaction {
    let (mut search, mut description) =
        (Transaction::new(Profile::Ebts, "LFFS"), ebts::latent_description(case));
    let is_search = |it: &Request| (it.profile, it.task) == (Profile::Ebts, Task::SearchLatent);
    if let Some(request) = Request::read(file).ok().filter(is_search) {
        search.address(&request.origin, &request.destination);
        request.echo(&mut description, &[ATTENTION, CONTROLLING_AGENCY]);
        if case.is_empty() || case == request.case() {
            request.echo(&mut description, &[CASE, CASE_EXTENSION]);
        }
    }
    search.address(&address.origin, &address.destination);
    search.describe(description.set(ATTENTION, &address.attention));
    efs::add(latent, &mut search, 1, latent.latent_impression());
    latent.add_latent_image(&mut search, 1);
    search
}

/// An FIS with the subject in field 2.014, or several if one cannot hold all the prints.
pub fn card(subject: &str, name: &str, prints: &[Print], address: &Address) -> Vec<Transaction> {
    let card = |prints: &[Print]| {
        let (mut card, mut description) = (Transaction::new(Profile::Ebts, "FIS"), Record::new(2));
        card.address(&address.origin, &address.destination);
        description.set(ATTENTION, UNKNOWN).set(ATTENTION, &address.attention);
        description.set(ebts::NAME, name);
        let latest = prints.iter().map(|print| print.received).max();
        card.describe(
            description.set(ebts::SUBJECT, subject).list(ebts::DATE_PRINTED, latest.map(date)),
        );
        for (idc, print) in (1..).zip(prints) {
            efs::add(print, &mut card, idc, print.exemplar_impression());
        }
        (1..).zip(prints).for_each(|(idc, print)| print.add_exemplar_image(&mut card, idc));
        card
    };
    prints.chunks(MAX_CARD_PRINTS).map(card).collect()
}
