//! Joins the scores of several fingers into one score for a person.

use std::f64::consts::LN_2;

use crate::Bits;

/// The chance that a finger is where its card says, or in the same place on the other hand, against
/// that of any one other place.
const IN_PLACE: f32 = 64.0;
const ON_THE_OTHER_HAND: f32 = 8.0;

/// What each of a subject's prints costs a finger that is compared with it. A finger has a chance
/// with every print, so the false match rate is shared out among them, by how likely each is to be
/// that finger. Positions run from 1 to 10, and 0 is unknown.
pub fn handicaps(finger: u32, positions: &[u32]) -> Vec<Bits> {
    let weight = |&position: &u32| match finger.abs_diff(position) {
        _ if finger == 0 || position == 0 => ON_THE_OTHER_HAND,
        0 => IN_PLACE,
        5 => ON_THE_OTHER_HAND,
        _ => 1.0,
    };
    let total: f32 = positions.iter().map(weight).sum();
    positions.iter().map(|position| Bits((total / weight(position)).log2())).collect()
}

/// How a kind of probe departs from independent fingers with calibrated scores.
#[derive(Clone, Copy)]
pub struct Dependence {
    /// What one bit of a finger's score is worth.
    pub worth: f32,
    /// Between the scores of two fingers of one impostor, since a person's fingers are alike.
    pub correlation: f32,
}

impl Dependence {
    pub const NONE: Self = Self { worth: 1.0, correlation: 0.0 };
    /// Scores are calibrated for latents, and a whole finger has more to share with an impostor.
    /// `docs/measurements/people.md` has the impostors that these were chosen on.
    pub const WHOLE_FINGERS: Self = Self { worth: 0.6, correlation: 0.08 };
    /// Latents show less of a pattern, and are taken to be half as correlated.
    pub const LATENTS: Self = Self { worth: 1.0, correlation: 0.04 };
}

/// The score of a person, from those of different fingers. A finger that met no print counts with 0.
///
/// A sum of bits is not bits: ten impostor fingers add up to 14 on average. Fisher's method gives
/// the rate at which impostors reach a sum. Correlation multiplies the variance of the sum, and
/// divides the bits by as much. The method wastes one good finger among poor ones, so the best
/// finger alone is tried too, and one bit pays for trying both.
pub fn joined(fingers: &[Bits], dependence: Dependence) -> Bits {
    let bits = || fingers.iter().map(|bits| f64::from(bits.0.max(0.0) * dependence.worth));
    let (sum, count) = (bits().sum::<f64>(), fingers.len() as f64);
    if fingers.len() < 2 {
        return Bits(sum as f32);
    }
    // The tail of a gamma distribution is 2^-sum times this series.
    let (mut term, mut series) = (1.0, 1.0);
    for power in 1..fingers.len() {
        term *= sum * LN_2 / power as f64;
        series += term;
    }
    let together =
        (sum - series.log2()) / (1.0 + (count - 1.0) * f64::from(dependence.correlation));
    let alone = bits().fold(0.0, f64::max) - count.log2();
    Bits((together.max(alone) - 1.0).max(0.0) as f32)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn joined(fingers: &[Bits]) -> Bits {
        super::joined(fingers, Dependence::NONE)
    }

    #[test]
    fn one_impostor_in_a_thousand_reaches_ten_bits_with_any_number_of_fingers() {
        let mut state = 1_u64;
        let mut impostor = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            Bits(-(((state >> 40) + 1) as f32 / (1 << 24) as f32).log2())
        };
        for count in [1, 2, 4, 10] {
            let people =
                (0..204_800).map(|_| joined(&Vec::from_iter((0..count).map(|_| impostor()))));
            let reaching = people.filter(|bits| bits.0 >= 10.0).count();
            assert!((120..240).contains(&reaching), "{count} fingers: {reaching} in place of 200");
        }
    }

    #[test]
    fn one_good_finger_survives_nine_missing_ones_and_two_say_more() {
        let card =
            |good| Vec::from_iter((0..10).map(|at| Bits(if at < good { 30.0 } else { 0.0 })));
        assert!((joined(&card(1)).0 - (29.0 - 10_f32.log2())).abs() < 1e-3);
        assert!(joined(&card(2)) > joined(&card(1)) && joined(&card(10)).0 < 300.0);
    }

    #[test]
    fn the_handicaps_share_out_one_chance_and_favour_the_stated_place() {
        let [own, other_hand, elsewhere] = handicaps(2, &[2, 7, 4])[..] else { panic!() };
        assert!(own < other_hand && other_hand < elsewhere);
        let chances: f32 = [own, other_hand, elsewhere].map(|bits| (-bits.0).exp2()).iter().sum();
        assert!((chances - 1.0).abs() < 1e-5);
        assert_eq!(handicaps(0, &[1, 2, 3, 0]), [Bits(2.0); 4]);
    }
}
