//! Random casework by several people among deletes, purges, re-enrolments, restarts and restores. No
//! acknowledged entry is lost or changes its author, and no erased print returns.

use std::collections::{BTreeMap, BTreeSet};

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use super::unit::{EXCLUSION, IDENTIFICATION, INCONCLUSIVE, Unit};
use crate::operations::gallery::{Place, subjects};

const SUBJECTS: usize = 6;
const CASES: [&str; 2] = ["A", "A/1"];
const PEOPLE: [&str; 4] = ["ana", "ben", "cy", "rae"];
const STEPS_AT_ONCE: usize = 3;
const STEPS_A_ROUND: usize = 8;

#[derive(Clone, Copy, Debug)]
enum Upheaval {
    Delete,
    Purge,
    Reenrol,
    Restart,
    Restore,
}

/// An entry that a call was told it had made.
#[derive(Debug)]
struct Acknowledged {
    author: &'static str,
    kind: &'static str,
    lift: Value,
    subject: Option<usize>,
    /// Its note or its reason, which no other entry has.
    text: String,
}

/// Makes one random call, which the rules may refuse.
fn step(unit: &Unit, lifts: &[Value], random: &mut ChaCha8Rng) -> Option<Acknowledged> {
    let (author, case) = (*PEOPLE.choose(random).unwrap(), *CASES.choose(random).unwrap());
    let (lift, subject) = (lifts.choose(random).unwrap(), random.random_range(0..SUBJECTS));
    let conclusion = *[IDENTIFICATION, EXCLUSION, EXCLUSION, INCONCLUSIVE].choose(random).unwrap();
    let text = format!("{:016x}", random.random::<u64>());
    let on_pair = |method, request| {
        (unit.on_pair(author, method, (lift, subject), request), Some(subject), lift.clone())
    };
    let on_case = |method, request| (unit.call(author, method, request), None, json!(""));
    let ((answer, subject, lift), kind) = match random.random_range(0..16) {
        0..6 => (
            on_pair("record-verdict", json!({ "conclusion": conclusion, "note": text })),
            "KIND_CONCLUSION",
        ),
        6..8 => (on_pair("record-verdict", json!({ "note": text })), "KIND_NOTE"),
        8 => (
            on_pair("review-conflict", json!({ "conclusion": conclusion, "reason": text })),
            "KIND_REVIEW",
        ),
        9 => (on_case("save-case", json!({ "case": case, "note": text })), "KIND_NOTE"),
        10 => {
            let suitability = ["SUITABILITY_OF_VALUE", "SUITABILITY_NO_VALUE"].choose(random);
            let request = json!({ "lift": lift, "suitability": suitability, "note": text, "reason": "again" });
            ((unit.call(author, "assess-lift", request), None, lift.clone()), "KIND_SUITABILITY")
        }
        // These add nothing with a text to look for, but must destroy nothing either.
        11 => (on_pair("record-verdict", json!({})), ""),
        12 => (
            on_pair(
                "request-verification",
                json!({ "verifier": PEOPLE.choose(random), "blind": random.random_bool(0.3) }),
            ),
            "",
        ),
        13 => {
            (on_case("mark-lift", json!({ "lift": lift, "marking": { "fingers": [subject] } })), "")
        }
        14 => (on_case("delete-lift", json!({ "lift": lift })), ""),
        _ => (on_case("delete-case", json!({ "case": case })), ""),
    };
    assert!([200, 400, 403, 404, 409].contains(&answer.status), "{}", answer.body);
    (answer.status == 200 && !kind.is_empty()).then_some(Acknowledged {
        author,
        kind,
        lift,
        subject,
        text,
    })
}

/// By case and number.
fn entries(unit: &Unit) -> BTreeMap<(&'static str, u64), Value> {
    let mut all = BTreeMap::new();
    for name in CASES {
        let case = unit.call("admin", "read-case", json!({ "case": name })).ok();
        let holders = case["lifts"].as_array().unwrap().iter().chain([&case]);
        for entry in holders.flat_map(|holder| holder["entries"].as_array().unwrap()) {
            assert!(all.insert((name, entry["number"].as_u64().unwrap()), entry.clone()).is_none());
        }
    }
    all
}

fn run(seed: u64) {
    use Upheaval::*;
    let (mut random, mut unit) =
        (ChaCha8Rng::seed_from_u64(seed), Unit::with_subjects(SUBJECTS as u64));
    let lifts =
        [0, 1, 2].map(|subject| unit.add_lift("admin", CASES[subject as usize % 2], subject));
    let mut upheavals = [
        Delete, Delete, Delete, Purge, Purge, Reenrol, Reenrol, Restart, Restart, Restore, Restore,
    ];
    upheavals.shuffle(&mut random);
    let (mut acknowledged, mut erased, mut before) = (Vec::new(), BTreeSet::new(), entries(&unit));

    for (round, upheaval) in upheavals.into_iter().enumerate() {
        // Several people work at once, and a delete races them.
        let (seeds, doomed): ([u64; STEPS_AT_ONCE], _) =
            (random.random(), random.random_range(0..SUBJECTS));
        std::thread::scope(|threads| {
            let work = |seed| {
                let mut random = ChaCha8Rng::seed_from_u64(seed);
                Vec::from_iter((0..STEPS_A_ROUND).filter_map(|_| step(&unit, &lifts, &mut random)))
            };
            let workers = seeds.map(|seed| threads.spawn(move || work(seed)));
            if matches!(upheaval, Delete) && erased.insert(doomed) {
                unit.server.ask(&["delete", "--force", &doomed.to_string()]);
            }
            acknowledged.extend(workers.into_iter().flat_map(|worker| worker.join().unwrap()));
        });
        match upheaval {
            Delete => {}
            Purge => _ = unit.server.ask(&["purge"]),
            Reenrol => {
                let shards = unit.server.ask(&["status"])["shards"].as_u64().unwrap() % 3 + 1;
                unit.server.ask(&["reenroll", "start", "--shards", &shards.to_string()]);
                _ = ["switch", "finish"].map(|step| unit.server.ask(&["reenroll", step]));
            }
            Restart => unit = unit.restart(),
            Restore => {
                unit.back_up();
                unit = unit.restore(&[]);
            }
        }

        let place = format!("seed {seed}, round {round}, after {upheaval:?}");
        let statuses = (0..SUBJECTS)
            .map(|subject| if erased.contains(&subject) { "skipped" } else { "unchanged" });
        assert_eq!(unit.import(&[]), Vec::from_iter(statuses), "{place}");
        let kept = (0..SUBJECTS).filter(|subject| !erased.contains(subject));
        assert_eq!(unit.server.subjects(), subjects(kept.map(|subject| subject as u64)), "{place}");

        // An entry changes only by losing an erased person.
        let now = entries(&unit);
        for (key, old) in &before {
            let new = &now[key];
            let fact = |it: &Value| {
                ["author", "time", "kind", "lift", "conclusion"].map(|field| it[field].clone())
            };
            assert!(
                new == old || new["erased"] == true && fact(new) == fact(old),
                "{place}: {old} became {new}"
            );
        }
        let mut unclaimed = Vec::from_iter(now.values());
        for made in &acknowledged {
            let is_erased = made.subject.is_some_and(|subject| erased.contains(&subject));
            let is_it = |it: &&Value| {
                let has_text = it["note"] == made.text || it["reason"] == made.text;
                (it["author"] == made.author && it["kind"] == made.kind && it["lift"] == made.lift)
                    && if is_erased { it["erased"] == true } else { has_text }
            };
            let found = unclaimed.iter().position(is_it);
            unclaimed.swap_remove(found.unwrap_or_else(|| panic!("{place}: {made:?} is lost")));
        }
        for entry in now.values().filter(|entry| entry["print"].is_object()) {
            assert!(
                !erased.iter().any(|&subject| entry["print"]["id"] == unit.prints[subject]),
                "{place}: {entry}"
            );
        }
        before = now;
    }
    assert!(acknowledged.len() > 80, "only {} calls got past the rules", acknowledged.len());
}

/// `RIDGELINE_CASEWORK_SEEDS` says how many seeds to run.
#[test]
fn no_acknowledged_entry_is_lost_and_no_erased_print_returns() {
    (0..std::env::var("RIDGELINE_CASEWORK_SEEDS").map_or(1, |count| count.parse().unwrap()))
        .for_each(run);
}
