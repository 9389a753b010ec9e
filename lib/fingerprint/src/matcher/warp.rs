//! How the skin bends between two prints: a cubic map of the complex plane, learnt pair by pair.
//!
//! Its coefficients have a Gaussian prior, so a Kalman update gives each new fit together with its
//! uncertainty. Far from the pairs found so far, the search for the next one widens by itself.

use crate::Point;

const TERMS: usize = 10;
/// The length at which every term has size 1.
const REACH: f32 = 150.0;
/// The prior standard deviation of each term, in pixels: shift; turn and scale; shear; bends.
const PRIOR: [f32; TERMS] = [6.0, 12.0, 5.0, 2.5, 2.5, 2.5, 0.8, 0.8, 0.8, 0.8];
/// The variance of a minutia's position along each axis.
pub(super) const JITTER: f32 = 11.0;

pub(super) type Terms = [Point; TERMS];

pub(super) struct Warp {
    from: Point,
    to: Point,
    turn: Point,
    coefficients: Terms,
    covariance: [Terms; TERMS],
}

/// Where a point of the probe is expected in the print.
pub(super) struct Forecast {
    terms: Terms,
    pub position: Point,
    /// Along each axis, jitter included.
    pub variance: f32,
}

/// What one pair taught the warp.
pub(super) struct Lesson {
    gain: Terms,
    miss: Point,
    variance: f32,
}

#[inline]
fn product(a: &Terms, b: &Terms) -> Point {
    a.iter().zip(b).fold(Point::default(), |sum, (a, &b)| sum + a.turned(b))
}

impl Warp {
    /// The rigid motion that takes `from` to `to`.
    pub fn rigid(from: Point, to: Point, turn: Point) -> Self {
        let mut covariance = [Terms::default(); TERMS];
        for (term, deviation) in PRIOR.into_iter().enumerate() {
            covariance[term][term].x = deviation * deviation;
        }
        Self { from, to, turn, coefficients: Terms::default(), covariance }
    }

    #[inline(always)]
    fn terms(&self, point: Point) -> Terms {
        let z = (point - self.from) * (1.0 / REACH);
        let (w, norm) = (z.conjugate(), z.dot(z));
        let (zz, zzz) = (z.turned(z), z.turned(z).turned(z));
        let one = Point::new(1.0, 0.0);
        [one, z, w, zz, one * norm, zz.conjugate(), zzz, z * norm, w * norm, zzz.conjugate()]
    }

    #[inline(always)]
    pub fn apply(&self, point: Point) -> Point {
        self.to
            + (point - self.from).turned(self.turn)
            + product(&self.terms(point), &self.coefficients)
    }

    /// The point of the probe that lands on `target`, if the warp can be undone there.
    pub fn undo(&self, target: Point) -> Option<Point> {
        let mut point = self.from + (target - self.to).unturned(self.turn);
        for _ in 0..3 {
            point = point - (self.apply(point) - target).unturned(self.turn);
        }
        ((self.apply(point) - target).length() < 4.0).then_some(point)
    }

    /// The rotation near the seed, as a unit vector.
    pub fn turn(&self) -> Point {
        let linear = self.turn + self.coefficients[1] * (1.0 / REACH);
        linear * (1.0 / linear.length())
    }

    /// How much the map stretches and bends, in squared prior deviations.
    pub fn strain(&self) -> f32 {
        let scale = self.coefficients[1].dot(self.turn) / PRIOR[2];
        let bends = self.coefficients.iter().zip(PRIOR).skip(2);
        scale * scale
            + bends.map(|(term, deviation)| term.dot(*term) / (deviation * deviation)).sum::<f32>()
    }

    /// The forecast before any pair is learnt.
    pub fn first_forecast(&self, point: Point) -> Forecast {
        let terms = self.terms(point);
        let spread = terms
            .iter()
            .zip(PRIOR)
            .map(|(term, deviation)| term.dot(*term) * deviation * deviation);
        Forecast { terms, position: self.apply(point), variance: JITTER + spread.sum::<f32>() }
    }

    /// Takes in that the forecast point was found at `found`.
    pub fn learn(&mut self, forecast: &Forecast, found: Point) -> Lesson {
        let conjugates = forecast.terms.map(Point::conjugate);
        let gain = self.covariance.map(|row| product(&row, &conjugates));
        let lesson = Lesson { gain, miss: found - forecast.position, variance: forecast.variance };
        for ((coefficient, row), own) in
            self.coefficients.iter_mut().zip(&mut self.covariance).zip(gain)
        {
            let own = own * (1.0 / lesson.variance);
            *coefficient = *coefficient + own.turned(lesson.miss);
            row.iter_mut()
                .zip(gain)
                .for_each(|(entry, other)| *entry = *entry - own.unturned(other));
        }
        lesson
    }
}

impl Forecast {
    #[inline]
    pub fn revise(&mut self, lesson: &Lesson) {
        let shared = product(&self.terms, &lesson.gain);
        self.position = self.position + shared.turned(lesson.miss) * (1.0 / lesson.variance);
        self.variance = (self.variance - shared.dot(shared) / lesson.variance).max(JITTER);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_teach_it_a_shear_and_narrow_its_forecasts() {
        let sheared = |p: Point| Point::new(p.x + 0.08 * p.y, p.y);
        let mut warp = Warp::rigid(Point::default(), Point::default(), Point::new(1.0, 0.0));
        let points = (0..25).map(|i| Point::new((i % 5 - 2) as f32, (i / 5 - 2) as f32) * 70.0);
        let points: Vec<_> = points.chain([Point::new(100.0, 110.0)]).collect();
        let mut forecasts: Vec<_> =
            points.iter().map(|&point| warp.first_forecast(point)).collect();
        for taught in 0..25 {
            let lesson = warp.learn(&forecasts[taught], sheared(points[taught]));
            forecasts.iter_mut().for_each(|forecast| forecast.revise(&lesson));
        }
        let (unseen, forecast) = (points[25], &forecasts[25]);
        assert!((warp.apply(unseen) - sheared(unseen)).length() < 1.0);
        assert!((forecast.position - warp.apply(unseen)).length() < 0.01);
        assert!(forecast.variance < 1.5 * JITTER);
        assert!((warp.undo(sheared(unseen)).unwrap() - unseen).length() < 1.0);
    }
}
