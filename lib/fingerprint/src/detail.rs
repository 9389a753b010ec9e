//! What the re-ranker compares.

use serde::{Deserialize, Serialize};

use crate::Minutia;
use crate::descriptor::Descriptor;
use crate::field::Field;
use crate::mcc::Cylinder;

/// A print in the frame of its own image at 500 ppi.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Detail {
    pub minutiae: Vec<Minutia>,
    /// One for each minutia.
    pub cylinders: Vec<Cylinder>,
    pub field: Field,
    /// One for each minutia, or none when the models have no descriptor network.
    #[serde(skip)]
    pub descriptors: Vec<Descriptor>,
}

impl Detail {
    pub fn new(minutiae: Vec<Minutia>, field: Field) -> Self {
        Self { cylinders: Cylinder::of_all(&minutiae), minutiae, field, descriptors: Vec::new() }
    }
}
