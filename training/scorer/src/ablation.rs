//! The minutiae index with one of Su's two ideas taken out, by the plain reference.

use std::sync::LazyLock;

use ridgeline_fingerprint::lsh::{Ballot, Gate, HashFunctions, Keys, keys};
use ridgeline_fingerprint::mcc::Cylinder;
use ridgeline_fingerprint::{IndexEntry, Votes};

static GLOBAL: LazyLock<HashFunctions> = LazyLock::new(|| HashFunctions::drawn(|_, _| true));

#[derive(Clone, Copy, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ablation {
    GlobalFunctions,
    NoGate,
}

impl Ablation {
    pub fn votes(self, ballot: &Ballot, print: &IndexEntry) -> Votes {
        let (mut ballot, mut keys) = (ballot.clone(), keys as fn(&Cylinder) -> Keys);
        match self {
            Self::GlobalFunctions => keys = |cylinder| GLOBAL.keys(cylinder),
            Self::NoGate => ballot.gates.fill(Gate { radius: u8::MAX, tolerance: u8::MAX }),
        }
        Votes {
            mcc: ballot.votes(&print.cylinders, keys),
            descriptor: ballot.descriptor_votes(print),
        }
    }
}
