//! What is exported is read back as it was.

use ridgeline_fingerprint::{Minutia, Point, Radians};
use ridgeline_formats::{Claim, Content, Document, Entry, Markup, Mirror, Overrides};
use ridgeline_transactions::export::{self, Address};
use ridgeline_transactions::{Marks, Print};

use crate::samples::*;

fn minutiae() -> Vec<Minutia> {
    let minutia = |step: u8| Minutia {
        position: Point::new(40.0, 50.0) + Point::new(5.0, 3.0) * f32::from(step),
        direction: Radians::from_bearing(f32::from(step) * 45.0),
        quality: 1.0,
    };
    (0..8).map(minutia).collect()
}

#[track_caller]
fn assert_same(read: &[Minutia]) {
    assert_eq!(read.len(), minutiae().len());
    for (read, marked) in read.iter().zip(minutiae()) {
        assert!((read.position - marked.position).length() < 0.5, "{read:?} is not {marked:?}");
        assert!(read.direction.distance(marked.direction) < 0.01, "{read:?} is not {marked:?}");
    }
}

#[test]
fn a_latent_keeps_its_image_and_all_its_markup() {
    let markup = Markup {
        region: vec![
            Point::new(20.0, 30.0),
            Point::new(110.0, 35.0),
            Point::new(90.0, 100.0),
            Point::new(25.0, 95.0),
        ],
        direction: Some((Radians::from_bearing(-40.0), Radians(0.5))),
        mirror: Some(Mirror::Maybe),
        fingers: vec![2, 7],
        negative: true,
        partly_negative: true,
        minutiae: minutiae(),
    };
    let points = vec![Point::new(60.0, 60.0)];
    let marks = Marks {
        markup: markup.clone(),
        cores: points.clone(),
        deltas: points,
        comment: "Marked".into(),
    };
    let latent = Print { marks: Some(marks), ..print("print.png", 0, 1000.0) };
    let address = Address { destination: "STATE0001".into(), ..Address::default() };
    let came_in = ebts("LFIS", &[(6, "DESK 4"), (10, "LAB|9")]);
    let lffs = written(&export::latent(&latent, &came_in, "", &address), "latent");
    assert_eq!(fields(&lffs, 1, [4, 7, 8, 10]), ["LFFS", "STATE0001", "LAB000001", ""]);
    assert_eq!(fields(&lffs, 2, [6, 10]), ["DESK 4", "LAB|9"]);

    let [read] = &records(&lffs)[..] else { panic!() };
    assert!(read.latent && read.source == records(&sample("print.png"))[0].source);
    assert_same(&read.markup.minutiae);
    let gaps = read.markup.region.iter().zip(&markup.region).map(|(a, b)| (*a - *b).length());
    assert_eq!(gaps.filter(|gap| *gap < 0.5).count(), 4);
    let (tip, tolerance) = read.markup.direction.unwrap();
    assert!((tip.bearing() + 40.0).abs() < 0.1 && (tolerance.0 - 0.5).abs() < 0.01);
    let rest = |it: &Markup| (it.mirror, it.fingers.clone(), it.negative, it.partly_negative);
    assert_eq!(rest(&read.markup), rest(&markup));
}

#[test]
fn a_latent_with_no_direction_says_that_any_is_allowed() {
    let latent = Print { marks: Some(Marks::of(minutiae())), ..print("print.png", 0, 500.0) };
    let lffs = written(&export::latent(&latent, &[], "24\x1d7", &Address::default()), "unmarked");
    let markup = records(&lffs).remove(0).markup;
    assert_eq!(
        markup.direction.map(|(_, tolerance)| tolerance.0.to_degrees().round()),
        Some(180.0)
    );
    assert_same(&markup.minutiae);
    assert_eq!(fields(&lffs, 2, [10]), [r"CASE|24\u{1d}7"]);
}

#[test]
fn a_guessed_scale_places_the_marks_and_does_not_narrow_a_later_search() {
    let marks = Some(Marks::of(minutiae()));
    let latent = Print { marks, has_guessed_scale: true, ..print("print.png", 0, 660.0) };
    let lffs = written(&export::latent(&latent, &[], "", &Address::default()), "guessed");
    let read = records(&lffs).remove(0);
    assert_eq!(read.resolution, Claim::Unknown);
    assert_same(&read.markup.minutiae);
}

#[test]
fn a_card_enrols_again_with_its_subject_its_images_and_its_minutiae() {
    let mut prints = vec![print("lossy/grey.wsq", 2, 500.0), print("print.png", 7, 1000.0)];
    written(&export::card("007", "ROE,JAN", &prints, &Address::default())[0], "card");
    prints.push(Print {
        image: None,
        marks: Some(Marks::of(minutiae())),
        ..print("print.png", 9, 500.0)
    });
    let card = written(&export::card("Müller 7", "", &prints, &Address::default())[0], "odd-card");

    let document = Document::read(&card).unwrap();
    assert_eq!(document.subject(&"2.014".parse().unwrap()).unwrap(), "Müller 7");
    let entries = document.for_enrolment(&Overrides::default()).unwrap();
    let [Entry::Print(marked), Entry::Print(first), Entry::Print(second)] = &entries[..] else {
        panic!("{entries:?}")
    };
    assert_eq!([first.finger, second.finger, marked.finger], [2, 7, 9]);
    assert_eq!(first.source, records(&sample("lossy/grey.wsq"))[0].source);
    let Ok(Content::Minutiae(read)) = marked.source.decode() else { panic!() };
    assert_same(&read);

    assert_eq!(export::card("007", "", &vec![prints[0].clone(); 47], &Address::default()).len(), 2);
}
