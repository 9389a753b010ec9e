//! Aligns a ridge area by each pose and has the patch network describe it.

use ridgeline_fingerprint::Pose;
use ridgeline_fingerprint::field::CELL;
use ridgeline_fingerprint::patches::{DIMENSIONS, PATCHES, Patches, square};

use super::ExtractError;
use super::plane::cells;
use super::ridge_map::RidgeMap;
use super::view::{MAP_PLANES, MASK_PLANE, View};
use crate::inference::Network;

const SIDE: usize = 52;
const AREA: usize = SIDE * SIDE;
const MIN_FOREGROUND: f32 = 0.2;

pub(super) fn describe(
    network: &Network,
    area: &RidgeMap,
    poses: &[Pose],
) -> Result<Vec<Patches>, ExtractError> {
    let mut input = vec![0.0; poses.len() * MAP_PLANES * AREA];
    for (&pose, planes) in poses.iter().zip(input.chunks_mut(MAP_PLANES * AREA)) {
        View { area, pose, side: SIDE, step: CELL }.draw_map(planes);
    }
    let output = network.run(
        &[poses.len(), MAP_PLANES, SIDE, SIDE],
        &input,
        poses.len() * PATCHES * DIMENSIONS,
    )?;
    let described =
        input.chunks(MAP_PLANES * AREA).zip(output.as_chunks::<DIMENSIONS>().0.chunks(PATCHES));
    Ok(described
        .map(|(planes, vectors)| keep_valid(&planes[MASK_PLANE * AREA..][..AREA], vectors))
        .collect())
}

/// A fragment too small to fill any patch keeps those that hold most of it.
fn keep_valid(mask: &[f32], vectors: &[[f32; DIMENSIONS]]) -> Patches {
    let foreground: [f32; PATCHES] = std::array::from_fn(|patch| {
        let (centre, side) = square(patch);
        let first = |middle: f32| ((middle - side / 2.0) / CELL + SIDE as f32 / 2.0) as usize;
        let (left, top, side) = (first(centre.x), first(centre.y), (side / CELL) as usize);
        cells(side, side).map(|(x, y)| mask[(top + y) * SIDE + left + x]).sum::<f32>()
            / (side * side) as f32
    });
    let least = MIN_FOREGROUND.min(0.8 * foreground.into_iter().fold(0.0, f32::max));
    Patches::quantise(std::array::from_fn(|patch| {
        (foreground[patch] > least).then_some(&vectors[patch])
    }))
}
