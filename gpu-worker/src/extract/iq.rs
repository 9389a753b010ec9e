//! Predicts a probe's information quantity from how much it shows, and how clearly.

use ridgeline_fingerprint::patches::Patches;
use ridgeline_fingerprint::{Bits, Detail, Point, Pose};

use super::ExtractError;
use super::pose::Guess;
use crate::inference::Network;

const SIDE: usize = 26;
const STEP: f32 = 16.0;

/// What the IQ network reads: ten measures, and with descriptors two more and four planes.
pub(super) fn summarise(detail: &Detail, guesses: &[Guess], likeliest: &Patches) -> Vec<f32> {
    let waves = || detail.field.foreground().map(|(_, wave)| wave);
    let area = waves().count() as f32;
    let minutiae =
        |power| detail.minutiae.iter().map(|minutia| minutia.quality.powi(power)).sum::<f32>();
    let mut summary = vec![
        area.ln(),
        waves().map(|wave| wave.clarity()).sum::<f32>() / area,
        waves().map(|wave| wave.amplitude().powi(2)).sum::<f32>() / area,
        minutiae(0).ln_1p(),
        minutiae(2).ln_1p(),
        minutiae(4).ln_1p(),
        guesses[0].chance.ln(),
        guesses.iter().map(|guess| guess.chance).sum(),
        (guesses.len() as f32).ln(),
        likeliest.valid().count_ones() as f32,
    ];
    if !detail.descriptors.is_empty() {
        let trust = |power| detail.descriptors.iter().map(|it| it.trust().powi(power)).sum::<f32>();
        summary.extend([trust(1) / trust(0), trust(8).ln_1p()]);
        summary.extend(planes(detail, &guesses[0].pose).as_flattened());
    }
    summary
}

/// Mask, ridge amplitude, minutiae and clarity, in the finger's frame.
fn planes(detail: &Detail, pose: &Pose) -> [[f32; SIDE * SIDE]; 4] {
    let turn = pose.turn().unit();
    let cell_under = |point: Point| {
        let Point { x, y } = (point - pose.centre).unturned(turn) * (1.0 / STEP);
        let [x, y] = [x, y].map(|offset| (offset + SIDE as f32 / 2.0).floor() as isize as usize);
        (x < SIDE && y < SIDE).then(|| y * SIDE + x)
    };
    let mut planes = [[0.0; SIDE * SIDE]; 4];
    let [mask, amplitude, minutiae, clarity] = &mut planes;
    for (number, wave) in detail.field.foreground() {
        if let Some(cell) = cell_under(detail.field.centre(number)) {
            mask[cell] += 0.25;
            amplitude[cell] += 0.25 * wave.amplitude();
            clarity[cell] += 0.25 * wave.clarity();
        }
    }
    for minutia in &detail.minutiae {
        cell_under(minutia.position).into_iter().for_each(|cell| minutiae[cell] += minutia.quality);
    }
    planes
}

pub(super) fn predict(network: &Network, summary: &[f32]) -> Result<Bits, ExtractError> {
    Ok(Bits(network.run(&[1, summary.len()], summary, 1)?[0].max(0.0)))
}
