//! Work on all the fingers of a person at once: reading a card, searching with it, checking it for
//! duplicates, and comparing two files.

pub mod card;
mod compare;
mod duplicates;
pub mod search;

use super::prints::Prints;
use super::search::Searcher;

#[derive(Clone)]
pub struct People {
    pub searcher: Searcher,
    pub prints: Prints,
}
