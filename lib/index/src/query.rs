//! A probe, prepared once for any number of scans.

use ridgeline_fingerprint::patches::PatchWeights;
use ridgeline_fingerprint::{IndexChoice, Probe};

use crate::Kernel;
use crate::patches::SignQuery;
use crate::scans::{MinutiaScan, PatchQuery};

pub struct Query {
    pub(crate) patches: Option<(SignQuery, PatchQuery)>,
    pub(crate) minutiae: Option<MinutiaScan>,
    pub(crate) kernel: Kernel,
}

impl Query {
    /// An index that `choice` leaves out is not read, and its score stays at the default.
    pub fn new(probe: &Probe, weights: &PatchWeights, choice: IndexChoice) -> Self {
        let Probe { hypotheses, minutia_query, .. } = probe;
        let patches =
            || (SignQuery::new(hypotheses, weights), PatchQuery::new(hypotheses, weights));
        Self {
            patches: choice.reads(IndexChoice::Patch).then(patches),
            minutiae: (choice != IndexChoice::Patch)
                .then(|| MinutiaScan::new(minutia_query, choice)),
            kernel: Kernel::fastest(),
        }
    }

    /// Scans with this kernel in place of the fastest. The scores are the same.
    pub fn with_kernel(self, kernel: Kernel) -> Self {
        Self { kernel, ..self }
    }
}
