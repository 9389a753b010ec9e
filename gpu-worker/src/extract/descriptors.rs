//! Has the descriptor network describe the ridges around each minutia.

use ridgeline_fingerprint::descriptor::{DIMENSIONS, Descriptor};
use ridgeline_fingerprint::{Minutia, Pose};

use super::ExtractError;
use super::ridge_map::RidgeMap;
use super::view::{MAP_PLANES, MASK_PLANE, RIDGE_PLANES, View};
use crate::inference::Network;

const SIDE: usize = 32;
const STEP: f32 = 4.0;
const AREA: usize = SIDE * SIDE;
const PLANES: usize = MAP_PLANES + RIDGE_PLANES;

/// One for each of the area's minutiae, which it sees pointing up.
pub(super) fn describe(
    network: &Network,
    area: &RidgeMap,
) -> Result<Vec<Descriptor>, ExtractError> {
    let count = area.minutiae.len();
    let mut input = vec![0.0; count * PLANES * AREA];
    for (minutia, planes) in area.minutiae.iter().zip(input.chunks_mut(PLANES * AREA)) {
        let &Minutia { position: centre, direction, .. } = minutia;
        let view = View { area, pose: Pose { centre, direction }, side: SIDE, step: STEP };
        let (map, ridges) = planes.split_at_mut(MAP_PLANES * AREA);
        view.draw_map(map);
        view.draw_ridges(&map[MASK_PLANE * AREA..][..AREA], ridges);
    }
    let output = network.run(&[count, PLANES, SIDE, SIDE], &input, count * DIMENSIONS)?;
    Ok(output.as_chunks().0.iter().map(Descriptor::quantise).collect())
}
