//! Decides which prints a search covers.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use ridgeline_proto::peer::{Condition, ScoreRequest};

use crate::attributes::{TagTable, Tags, tags_of};
use crate::stored::{Row, subject_hash};

pub struct Filter {
    fingers: Vec<u32>,
    subjects: HashSet<u64>,
    /// The tag of each attribute's name, and those of the values that it may have.
    conditions: BTreeMap<u64, Vec<u64>>,
    /// The prints that only the conditions keep out are scored too.
    pub scores_excluded: bool,
}

impl Filter {
    pub fn of(request: &ScoreRequest) -> Self {
        let mut conditions = BTreeMap::<_, Vec<_>>::new();
        let known = request.conditions.iter().filter_map(|it| tags_of(&it.name, &it.value));
        for [name, value] in known {
            conditions.entry(name).or_default().push(value);
        }
        let subjects = request.subjects.iter().map(|subject| subject_hash(subject)).collect();
        let (fingers, scores_excluded) = (request.fingers.clone(), request.scores_excluded);
        Self { fingers, subjects, conditions, scores_excluded }
    }

    /// By its finger and its subject. A print of unknown finger may be any.
    pub fn passes(&self, row: &Row) -> bool {
        (self.fingers.is_empty() || row.finger == 0 || self.fingers.contains(&row.finger))
            && (self.subjects.is_empty() || self.subjects.contains(&row.subject))
    }

    /// The positions of the rows whose subjects fail a condition. One that lacks the attribute passes.
    pub fn excluded(&self, rows: &[Row], tags: &TagTable) -> Vec<usize> {
        if self.conditions.is_empty() {
            return Vec::new();
        }
        let fails = |tags: &Tags| {
            self.conditions.iter().any(|(&name, values)| {
                tags.value_of(name).is_some_and(|value| !values.contains(&value))
            })
        };
        let tags = tags.0.read().unwrap();
        // A card's prints lie together, so most subjects are looked up once.
        let (mut excluded, mut first) = (Vec::new(), 0);
        for card in rows.chunk_by(|a, b| a.subject == b.subject) {
            if tags.get(&card[0].subject).is_some_and(fails) {
                excluded.extend(first..first + card.len());
            }
            first += card.len();
        }
        excluded
    }
}

/// The numbers of the conditions whose value some subject has. One that asks for an unknown value
/// keeps nobody out, and counts as met.
pub fn met_conditions(conditions: &[Condition], tables: &[&TagTable]) -> Vec<u32> {
    let asked = Vec::from_iter(conditions.iter().map(|it| tags_of(&it.name, &it.value)));
    let mut unmet = BTreeSet::from_iter(asked.iter().flatten());
    for table in tables {
        for tags in table.0.read().unwrap().values() {
            if unmet.is_empty() {
                break;
            }
            tags.pairs().iter().for_each(|pair| _ = unmet.remove(pair));
        }
    }
    let met = (0..).zip(&asked).filter(|(_, asked)| asked.is_none_or(|it| !unmet.contains(&it)));
    met.map(|(number, _)| number).collect()
}
