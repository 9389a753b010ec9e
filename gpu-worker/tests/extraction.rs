//! The built-in models and the matcher on synthetic prints, whose truth is known.

use std::sync::LazyLock;

use image::{GrayImage, Luma, imageops};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use ridgeline_fingerprint::matcher::{Comparison, Effort, Matcher};
use ridgeline_fingerprint::{Bits, Minutia, Point, Probe, Radians, Template};
use ridgeline_synth::{Class, Difficulty, Finger, Print};
use ridgeline_worker::{
    Content, Device, ExtractError, Extractor, Impression, Markup, Mirror, Models, Runtime,
};

/// One impostor in a million scores this.
const STRONG: f32 = 20.0;
const WEAK: f32 = 10.0;

static MODELS: LazyLock<Models> = LazyLock::new(Models::builtin);
static EXTRACTOR: LazyLock<Extractor> =
    LazyLock::new(|| Extractor::new(&Runtime::start(Device::Cpu).unwrap(), &MODELS).unwrap());
static FINGER: LazyLock<Finger> = LazyLock::new(|| Finger::of_class(1, Class::Whorl));
static ROLLED: LazyLock<Print> = LazyLock::new(|| FINGER.rolled(0));
static MATE: LazyLock<Template> =
    LazyLock::new(|| EXTRACTOR.template(&scan(&ROLLED.image)).unwrap());
static LATENT: LazyLock<Print> = LazyLock::new(|| FINGER.latent(0, Difficulty::new(0.2)));

fn scan(image: &GrayImage) -> Impression {
    Impression { ppi: 500.0, content: Content::Image(image.clone()) }
}

fn probe(image: &GrayImage, markup: &Markup) -> Probe {
    EXTRACTOR.probe(&scan(image), markup).unwrap()
}

fn compare(probe: &Probe, print: &Template) -> Comparison {
    Matcher::new(probe, &MODELS.calibration().score_model).compare(
        &print.detail,
        &print.pose,
        Bits(indexed(probe, print)),
        Effort::FULL,
    )
}

fn reranked(probe: &Probe, print: &Template) -> f32 {
    MODELS.calibration().reranked.bits(compare(probe, print).raw).0
}

fn indexed(probe: &Probe, print: &Template) -> f32 {
    MODELS.calibration().fused_score(probe, &print.entry).0
}

fn assert_finds_mate(probe: &Probe) {
    assert!(indexed(probe, &MATE) > WEAK, "index score {}", indexed(probe, &MATE));
    assert!(reranked(probe, &MATE) > STRONG, "score {}", reranked(probe, &MATE));
}

fn share_near(points: impl ExactSizeIterator<Item = Point>, truth: &[Minutia]) -> f32 {
    let count = points.len() as f32;
    points.filter(|&point| truth.iter().any(|real| (real.position - point).length() < 10.0)).count()
        as f32
        / count
}

#[test]
fn pose_and_minutiae_are_those_of_the_finger() {
    assert!((MATE.pose.centre - ROLLED.pose.centre).length() < 40.0);
    assert!(MATE.pose.direction.distance(ROLLED.pose.direction) < 0.3);
    let found = |real: &&Minutia| {
        let same = |own: &Minutia| {
            (own.position - real.position).length() < 10.0
                && own.direction.distance(real.direction) < 0.5
        };
        MATE.detail.minutiae.iter().any(same)
    };
    assert!(ROLLED.minutiae.iter().filter(found).count() * 10 > ROLLED.minutiae.len() * 7);
}

#[test]
fn a_latent_finds_its_mate_and_not_a_finger_of_the_same_class() {
    let probe = probe(&LATENT.image, &Markup::default());
    assert_finds_mate(&probe);
    let stranger =
        EXTRACTOR.template(&scan(&Finger::of_class(2, Class::Whorl).rolled(0).image)).unwrap();
    assert!(reranked(&probe, &stranger) < WEAK);
}

#[test]
fn a_print_scores_higher_against_itself_than_against_another_impression() {
    let plain = FINGER.plain(0).image;
    let (probe, itself) =
        (probe(&plain, &Markup::default()), EXTRACTOR.template(&scan(&plain)).unwrap());
    assert!(reranked(&probe, &itself) > reranked(&probe, &MATE));
}

#[test]
fn a_turned_and_inverted_latent_needs_no_markup() {
    let mut image = imageops::rotate90(&LATENT.image);
    imageops::invert(&mut image);
    assert_finds_mate(&probe(&image, &Markup::default()));
}

#[test]
fn a_reversed_latent_is_found_only_through_the_mirror_and_pairs_stay_in_its_own_pixels() {
    let image = imageops::flip_horizontal(&LATENT.image);
    assert!(reranked(&probe(&image, &Markup::default()), &MATE) < STRONG);
    let probe = probe(&image, &Markup { mirror: Mirror::Maybe, ..Markup::default() });
    assert_finds_mate(&probe);
    let comparison = compare(&probe, &MATE);
    let unflipped =
        comparison.pairs.iter().map(|(own, _)| Point::new(image.width() as f32 - own.x, own.y));
    assert!(comparison.mirrored && share_near(unflipped, &LATENT.minutiae) > 0.6);
}

#[test]
fn the_examiners_direction_rules_out_other_rotations() {
    let said = |direction| Markup { direction, tolerance: Radians(0.4), ..Markup::default() };
    assert_finds_mate(&probe(&LATENT.image, &said(LATENT.pose.direction)));
    assert!(
        reranked(&probe(&LATENT.image, &said(LATENT.pose.direction + Radians(3.0))), &MATE)
            < STRONG
    );
}

#[test]
fn each_print_on_a_lift_is_searched_unless_a_region_picks_one() {
    let mut lift = GrayImage::from_pixel(1400, 800, Luma([255]));
    imageops::replace(&mut lift, &Finger::grow(3).rolled(0).image, 0, 0);
    imageops::replace(&mut lift, &FINGER.plain(0).image, 900, 100);
    assert_finds_mate(&probe(&lift, &Markup::default()));

    let between = |left: f32, right: f32| {
        let region = [(left, 0.0), (right, 0.0), (right, 800.0), (left, 800.0)]
            .map(|(x, y)| Point::new(x, y));
        probe(&lift, &Markup { region: region.to_vec(), ..Markup::default() })
    };
    assert_finds_mate(&between(880.0, 1400.0));
    assert!(reranked(&between(0.0, 800.0), &MATE) < STRONG);
}

#[test]
fn a_fragment_with_fewer_than_ten_minutiae_is_found_and_passes_the_first_stage() {
    let Point { x, y } = FINGER.plain(0).pose.centre + Point::new(40.0, -70.0);
    let corners = [(-55.0, -55.0), (55.0, -55.0), (55.0, 55.0), (-55.0, 55.0)];
    let region = corners.map(|(dx, dy)| Point::new(x + dx, y + dy)).to_vec();
    let probe = probe(&FINGER.plain(0).image, &Markup { region, ..Markup::default() });
    let minutiae = probe.readings[0].detail.minutiae.len();
    assert!(
        minutiae < 10 && reranked(&probe, &MATE) > WEAK,
        "{minutiae}: {}",
        reranked(&probe, &MATE)
    );

    let calibration = MODELS.calibration();
    let quick = Matcher::new(&probe, &calibration.score_model).compare(
        &MATE.detail,
        &MATE.pose,
        Bits(0.0),
        Effort::QUICK,
    );
    assert!(quick.raw > calibration.min_quick_score.unwrap());
}

#[test]
fn minutiae_alone_serve_as_probe_and_as_print() {
    let marked = |print: &Print| Impression {
        ppi: 500.0,
        content: Content::Minutiae(print.minutiae.clone()),
    };
    assert_finds_mate(&EXTRACTOR.probe(&marked(&FINGER.plain(0)), &Markup::default()).unwrap());
    let print = EXTRACTOR.template(&marked(&ROLLED)).unwrap();
    assert!(reranked(&probe(&LATENT.image, &Markup::default()), &print) > WEAK);
}

#[test]
fn marks_add_and_remove_minutiae_in_pixels_of_the_file() {
    let image = imageops::resize(&LATENT.image, 1280, 1280, imageops::FilterType::Triangle);
    let impression = Impression { ppi: 1000.0, content: Content::Image(image) };
    let found = EXTRACTOR.inspect(&impression, &Markup::default()).unwrap().minutiae;
    assert!(share_near(found[..10].iter().map(|own| own.position * 0.5), &LATENT.minutiae) > 0.6);

    let added = Minutia { direction: found[1].direction + Radians(3.0), quality: 1.0, ..found[1] };
    let markup =
        Markup { added: vec![added], removed: vec![found[0].position], ..Markup::default() };
    let edited = EXTRACTOR.inspect(&impression, &markup).unwrap().minutiae;
    assert!(edited.contains(&added) && edited.contains(&found[2]));
    assert!(!edited.contains(&found[0]) && !edited.contains(&found[1]));
}

#[test]
fn images_without_ridges_are_refused() {
    let blank = |side| GrayImage::from_pixel(side, side, Luma([200]));
    let chequers = GrayImage::from_fn(400, 400, |x, y| {
        Luma([if (x / 20 + y / 20) % 2 == 0 { 30 } else { 230 }])
    });
    let mut dice = ChaCha8Rng::seed_from_u64(1);
    let noise = GrayImage::from_fn(400, 400, |_, _| Luma([dice.random()]));
    let mottle = imageops::contrast(&imageops::blur(&noise, 2.0), 100.0);
    for image in [blank(1), blank(20), blank(400), chequers, noise, mottle] {
        let minutiae = EXTRACTOR.template(&scan(&image)).map(|found| found.detail.minutiae.len());
        assert!(matches!(minutiae, Err(ExtractError::NoRidges)), "{minutiae:?}");
    }
}

#[test]
fn impossible_sizes_and_regions_are_refused() {
    let stretched = Impression { ppi: 20.0, ..scan(&ROLLED.image) };
    assert!(matches!(EXTRACTOR.template(&stretched), Err(ExtractError::TooLarge(..))));
    let region = |x| Markup {
        region: vec![Point::new(x, 0.0), Point::new(x, 9.0), Point::new(x + 9.0, 9.0)],
        ..Markup::default()
    };
    assert!(matches!(
        EXTRACTOR.probe(&scan(&LATENT.image), &region(900.0)),
        Err(ExtractError::RegionOutside)
    ));
    assert!(matches!(
        EXTRACTOR.probe(&scan(&LATENT.image), &region(f32::NAN)),
        Err(ExtractError::NotFinite)
    ));
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn onnx_runtime_and_rten_agree() {
    let native = Runtime::start(Device::Cpu).unwrap();
    assert!(!native.is_portable(), "ONNX Runtime is not installed: run `make setup`");
    let portable = Extractor::new(&Runtime::portable(), &MODELS).unwrap();
    let print = portable.template(&scan(&ROLLED.image)).unwrap();
    assert_eq!(print.detail.minutiae.len(), MATE.detail.minutiae.len());
    assert!((print.pose.centre - MATE.pose.centre).length() < 0.05);

    let ours = probe(&LATENT.image, &Markup::default());
    let theirs = portable.probe(&scan(&LATENT.image), &Markup::default()).unwrap();
    assert!((ours.iq.0 - theirs.iq.0).abs() < 0.05);
    assert!((indexed(&ours, &MATE) - indexed(&theirs, &print)).abs() < 0.2);
    assert!((reranked(&ours, &MATE) - reranked(&theirs, &print)).abs() < 0.2);
}
