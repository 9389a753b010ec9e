//! Corrects a curve by the impostor scores that it gave. It is a pure function.

use ridgeline_fingerprint::Bits;
use ridgeline_fingerprint::calibration::Curve;
use ridgeline_fingerprint::reduction::Histogram;

/// A rate is counted only while this many impostors stand behind it.
const MIN_IMPOSTORS: u64 = 20;
const BITS_BETWEEN_KNOTS: f32 = 0.25;
/// The tail keeps the slope of this many of the last counted bits. Unlike a mean, a slope between
/// quantiles is not carried away by a few mates that nobody declared.
const TAIL_BITS: f32 = 4.0;

/// The line from the bits that `impostors` were given to the bits that they deserve, or `None` if
/// they are too few or too alike to show a tail.
pub fn correction(impostors: &Histogram) -> Option<Curve> {
    let total = impostors.total();
    let (mut knots, mut reaching) = (Vec::<(f32, f32)>::new(), total);
    for (level, count) in impostors.bins() {
        if reaching < MIN_IMPOSTORS {
            break;
        }
        let deserved = (total as f32 / reaching as f32).log2();
        if knots.last().is_none_or(|last| deserved >= last.1 + BITS_BETWEEN_KNOTS) {
            knots.push((level.bits().0, deserved));
        }
        reaching -= count;
    }
    let last = *knots.last()?;
    let earlier = *knots[1..].iter().rfind(|knot| knot.1 <= last.1 - TAIL_BITS)?;
    knots.push((2.0 * last.0 - earlier.0, 2.0 * last.1 - earlier.1));
    Some(Curve { knots, measured_to: Bits(last.1) })
}

/// One curve that does what `curve` and then `correction` do.
pub fn corrected(curve: &Curve, correction: &Curve) -> Curve {
    let mut raws: Vec<_> = curve.knots.iter().map(|knot| knot.0).collect();
    let bends = correction.knots.iter().map(|knot| knot.0).chain([0.0]);
    raws.extend(bends.map(|bits| raw_score(curve, bits)).filter(|raw| raw.is_finite()));
    raws.sort_by(f32::total_cmp);
    raws.dedup();
    // Past all bends both curves are straight, and one more knot gives their joint slope.
    raws.push(2.0 * raws[raws.len() - 1] - raws[0]);

    let mut highest = 0.0_f32;
    let knots = raws.into_iter().map(|raw| {
        highest = highest.max(correction.bits(curve.bits(raw).0).0);
        (raw, highest)
    });
    Curve { knots: knots.collect(), measured_to: correction.measured_to }
}

/// The inverse of [`Curve::bits`]. It is not finite where the curve is flat.
fn raw_score(curve: &Curve, bits: f32) -> f32 {
    let next = curve.knots.partition_point(|knot| knot.1 < bits).clamp(1, curve.knots.len() - 1);
    let ((x0, y0), (x1, y1)) = (curve.knots[next - 1], curve.knots[next]);
    x0 + (bits - y0) * (x1 - x0) / (y1 - y0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Raw scores of which one in `2^n` reaches `n / 10`.
    fn impostors(count: u32) -> impl Iterator<Item = f32> {
        (1..=count).map(move |rank| (count as f32 / rank as f32).log2() / 10.0)
    }

    fn boastful() -> Curve {
        Curve { knots: vec![(0.0, 0.0), (0.2, 6.0), (0.4, 9.0)], measured_to: Bits(9.0) }
    }

    #[test]
    fn a_boastful_curve_is_corrected_where_counted_and_far_into_the_tail() {
        let mates = [9.0, 12.0].into_iter();
        let scores = impostors(50_000).chain(mates).map(|raw| boastful().bits(raw)).collect();
        let curve = corrected(&boastful(), &correction(&scores).unwrap());
        assert!(curve.knots.is_sorted_by(|a, b| a.0 < b.0 && a.1 <= b.1));
        assert!((11.0..11.3).contains(&curve.measured_to.0), "{:?}", curve.measured_to);
        for (raw, within) in [(0.1, 0.05), (0.3, 0.05), (0.7, 0.05), (1.0, 0.1), (3.0, 1.0)] {
            assert!(
                (curve.bits(raw).0 - raw * 10.0).abs() < within,
                "{raw}: {:?}",
                curve.bits(raw)
            );
        }
    }

    #[test]
    fn too_few_or_equal_scores_are_no_measurement() {
        assert_eq!(correction(&impostors(300).map(|raw| boastful().bits(raw)).collect()), None);
        assert_eq!(correction(&std::iter::repeat_n(Bits(3.0), 100_000).collect()), None);
        assert_eq!(correction(&Histogram::default()), None);
    }
}
