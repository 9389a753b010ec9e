//! A probe, prepared once for any number of scans.

use ridgeline_fingerprint::{IndexSettings, Probe};

use crate::Kernel;
use crate::patches::SignQuery;
use crate::scans::{MinutiaScan, PatchQuery};

pub struct Query {
    pub(crate) patches: Option<(SignQuery, PatchQuery)>,
    pub(crate) minutiae: MinutiaScan,
    pub(crate) kernel: Kernel,
}

impl Query {
    /// An index that the settings leave out is not read, and its score stays at the default.
    pub fn new(probe: &Probe, settings: IndexSettings) -> Self {
        let Probe { hypotheses, minutia_query, .. } = probe;
        let patches =
            |weights| (SignQuery::new(hypotheses, weights), PatchQuery::new(hypotheses, weights));
        Self {
            patches: settings.patch_weights.map(patches),
            minutiae: MinutiaScan::new(minutia_query, &settings),
            kernel: Kernel::fastest(),
        }
    }

    pub fn reads_patches(&self) -> bool {
        self.patches.is_some()
    }

    pub fn reads_postings(&self) -> bool {
        self.minutiae.reads_postings
    }

    /// Scans with this kernel in place of the fastest. The scores are the same.
    pub fn with_kernel(self, kernel: Kernel) -> Self {
        Self { kernel, ..self }
    }
}
