//! A generation: the model files that a gallery's templates were made with.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use ridgeline_fingerprint::Calibration;
use ridgeline_proto::{Bytes, Code, Result};
use ridgeline_worker::Models;
use serde::{Deserialize, Serialize};

use super::blobs::Blob;
use super::store::{Store, from_json};

const MAX_MODEL_BYTES: usize = 256 << 20;
const CALIBRATION_FILE: &str = "calibration.json";

pub static BUILTIN: LazyLock<Models> = LazyLock::new(Models::builtin);

/// The models that a gallery's templates were made with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Generation {
    pub hash: String,
    /// The gallery's copy. Empty for the built-in models, where there is no gallery.
    pub files: BTreeMap<String, Blob>,
    /// What `calibrate` measured, in place of the models' own calibration.
    pub measured: Option<Blob>,
}

impl Generation {
    pub fn builtin() -> Self {
        static HASH: LazyLock<String> = LazyLock::new(|| BUILTIN.generation());
        Self { hash: HASH.clone(), files: BTreeMap::new(), measured: None }
    }

    pub async fn read_files(&self, store: &Store) -> Result<BTreeMap<String, Bytes>> {
        if self.files.is_empty() {
            let files = BUILTIN.files().iter();
            return Ok(files
                .map(|(name, file)| (name.clone(), Bytes::from_static(file)))
                .collect());
        }
        let mut files = BTreeMap::new();
        for (name, blob) in &self.files {
            files.insert(name.clone(), blob.read(store).await?);
        }
        Ok(files)
    }

    pub async fn read_calibration(&self, store: &Store) -> Result<Calibration> {
        if self.files.is_empty() {
            return Ok(BUILTIN.calibration().clone());
        }
        let in_force = self.measured.as_ref().map_or_else(|| self.default_calibration(), Ok)?;
        from_json(&in_force.read(store).await?)
    }

    /// The calibration that came with the models.
    pub fn default_calibration(&self) -> Result<&Blob> {
        self.files
            .get(CALIBRATION_FILE)
            .ok_or_else(|| Code::Internal.because("the models have no calibration"))
    }
}

pub fn read_models(files: BTreeMap<String, Bytes>) -> Result<Option<Models>> {
    if files.is_empty() {
        return Ok(None);
    }
    if files.values().map(Bytes::len).sum::<usize>() > MAX_MODEL_BYTES {
        return Err(
            Code::Invalid.because(format!("the models exceed {} MiB", MAX_MODEL_BYTES >> 20))
        );
    }
    let files = files.into_iter().map(|(name, file)| (name, file.into())).collect();
    Models::from_files(files).map(Some).map_err(|error| Code::Invalid.because(error))
}
