//! The rules that settle a resolution.

use image::imageops::{self, FilterType};
use image::{GrayImage, Luma};
use ridgeline_fingerprint::Minutia;
use ridgeline_formats::resolution::{Origin, possible, settle};
use ridgeline_formats::{Claim, Content};

use crate::samples::{print, true_minutiae};

fn scanned_at(ppi: u32) -> GrayImage {
    imageops::resize(&print(), 176 * ppi / 500, 192 * ppi / 500, FilterType::CatmullRom)
}

fn tag(ppi: f32) -> Claim {
    Claim::Tagged { x: ppi, y: ppi }
}

fn settled(image: GrayImage, claim: Claim) -> Result<(f32, Origin), String> {
    let settled = settle(&Content::Image(image), claim);
    settled.map(|settled| (settled.ppi, settled.origin)).map_err(|cause| cause.to_string())
}

fn noise(width: u32, height: u32) -> GrayImage {
    let mut state = 1_u32;
    GrayImage::from_fn(width, height, |_, _| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        Luma([(state >> 24) as u8])
    })
}

#[test]
fn without_a_tag_only_500_and_1000_ppi_are_guessed() {
    assert_eq!(settled(print(), Claim::Unknown), Ok((500.0, Origin::Measured)));
    assert_eq!(settled(scanned_at(1000), Claim::Unknown), Ok((1000.0, Origin::Measured)));
    for ppi in [250, 2000] {
        let cause = settled(scanned_at(ppi), Claim::Unknown).unwrap_err();
        assert!(cause.contains("neither 500 nor 1000") && cause.ends_with("--ppi"), "{cause}");
    }
    assert!(
        settled(noise(300, 300), Claim::Unknown).unwrap_err().starts_with("no ridge detail found")
    );
}

#[test]
fn a_small_print_is_found_on_a_large_noisy_card() {
    let mut card = noise(1500, 1200);
    imageops::replace(&mut card, &print(), 901, 333);
    assert_eq!(settled(card, Claim::Unknown), Ok((500.0, Origin::Measured)));
}

#[test]
fn a_tag_stands_unless_the_ridges_contradict_it() {
    for ppi in [300, 500, 600, 1000, 2000] {
        assert_eq!(settled(scanned_at(ppi), tag(ppi as f32)), Ok((ppi as f32, Origin::Tagged)));
    }
    // A small child's ridges lie half as far apart.
    assert_eq!(settled(scanned_at(250), tag(500.0)), Ok((500.0, Origin::Tagged)));
    assert_eq!(settled(scanned_at(660), tag(1000.0)), Ok((1000.0, Origin::Tagged)));
    assert_eq!(settled(noise(300, 300), tag(1000.0)), Ok((1000.0, Origin::Tagged)));
    for (real, tagged) in [(500, 1000.0), (1000, 500.0), (500, 300.0), (2000, 1000.0)] {
        let cause = settled(scanned_at(real), tag(tagged)).unwrap_err();
        assert!(
            cause.starts_with(&format!("the file says {tagged} ppi, but"))
                && cause.ends_with("--ppi")
        );
    }
    assert!(settled(print(), Claim::Tagged { x: 500.0, y: 250.0 }).unwrap_err().contains("square"));
}

fn searched_at(image: GrayImage, claim: Claim) -> Vec<f32> {
    possible(&Content::Image(image), claim).unwrap().iter().map(|scale| scale.ppi).collect()
}

#[test]
fn a_probe_in_doubt_is_searched_within_7_percent_of_its_true_scale() {
    let untagged =
        [300, 430, 500, 600, 700, 800, 1000, 1200, 2400].map(|ppi| (ppi, Claim::Unknown));
    let mistagged = [(500, 350.0), (500, 300.0), (1000, 500.0), (500, 1000.0)]
        .map(|(ppi, said)| (ppi, tag(said)));
    for (ppi, claim) in untagged.into_iter().chain(mistagged) {
        let scales = searched_at(scanned_at(ppi), claim);
        assert!(
            scales.iter().any(|scale| (scale / ppi as f32).ln().abs() < 0.07),
            "{ppi}: {scales:?}"
        );
        assert!(scales.len() <= 8, "{ppi}: {scales:?}");
    }
    assert_eq!(searched_at(scanned_at(1000), Claim::Unknown)[0], 1000.0);
}

#[test]
fn a_probe_is_always_searched_at_its_tag_and_a_fitting_tag_is_enough() {
    assert_eq!(searched_at(scanned_at(600), tag(600.0)), [600.0]);
    assert_eq!(searched_at(scanned_at(700), Claim::Given(300.0)), [300.0]);
    assert_eq!(searched_at(scanned_at(300), tag(300.0))[0], 300.0);
    let halftone = GrayImage::from_fn(400, 400, |x, y| Luma([[40, 220][(x + y) as usize % 6 / 3]]));
    assert!(searched_at(halftone.clone(), tag(1000.0)).contains(&1000.0));
    assert!(searched_at(halftone, Claim::Unknown).contains(&1000.0));
}

#[test]
fn a_given_resolution_is_obeyed() {
    assert_eq!(settled(print(), Claim::Given(1000.0)), Ok((1000.0, Origin::Given)));
    assert!(settled(print(), Claim::Given(f32::NAN)).is_err());
}

#[test]
fn blank_tiny_and_vast_images_are_refused_at_any_resolution() {
    let refusal = |image, ppi| settled(image, Claim::Given(ppi)).unwrap_err();
    assert!(refusal(GrayImage::new(400, 400), 500.0).contains("blank"));
    assert!(refusal(noise(8, 400), 500.0).contains("too small"));
    assert!(refusal(print(), 4000.0).contains("too small"));
    assert!(refusal(noise(1100, 1100), 50.0).contains("22 x 22 inches"));
}

#[test]
fn minutiae_are_assumed_to_be_at_500_ppi_only_if_they_fit_a_finger() {
    let spread = |factor| {
        let scaled = true_minutiae()
            .into_iter()
            .map(|found| Minutia { position: found.position * factor, ..found });
        settle(&Content::Minutiae(scaled.collect()), Claim::Unknown)
    };
    assert_eq!(spread(1.0).unwrap().origin, Origin::Assumed);
    assert!(spread(10.0).unwrap_err().to_string().ends_with("--ppi"));
    let few = Content::Minutiae(true_minutiae()[..3].to_vec());
    assert!(settle(&few, Claim::Given(500.0)).unwrap_err().to_string().contains("too few"));
}
