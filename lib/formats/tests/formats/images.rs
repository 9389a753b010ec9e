//! One print in every form of image.

use image::{DynamicImage, ImageFormat};
use proptest::prelude::*;
use ridgeline_formats::{Claim, FormatError, Overrides, check_file_size};

use crate::samples::*;

#[test]
fn lossless_forms_give_the_same_pixels() {
    let grey = DynamicImage::from(print());
    let mut files = files_in("lossless");
    files.extend([
        ("colour PNG with alpha".into(), encoded(grey.to_rgba8(), ImageFormat::Png)),
        ("16-bit PNG".into(), encoded(grey.to_luma16(), ImageFormat::Png)),
        ("16-bit colour TIFF".into(), encoded(grey.to_rgb16(), ImageFormat::Tiff)),
        ("colour BMP".into(), encoded(grey.to_rgb8(), ImageFormat::Bmp)),
        ("PGM".into(), [b"P5 176 192 255\n", grey.as_bytes()].concat()),
    ]);
    for (name, bytes) in files {
        assert_eq!(difference(&pixels(&bytes), &print()), (0.0, 0), "{name}");
    }
}

#[test]
fn the_size_of_every_form_is_known_without_decoding_it() {
    for (name, bytes) in [files_in("lossless"), files_in("lossy")].concat() {
        let (width, height) = probe(&bytes, Overrides::default()).unwrap().source.sides().unwrap();
        assert_eq!((width * height) as usize, print().len(), "{name}");
    }
}

#[test]
fn lossy_forms_give_nearly_the_same_pixels() {
    let mut greys = print().into_raw();
    greys.sort_unstable();
    let mut one_bit = print();
    one_bit
        .iter_mut()
        .for_each(|grey| *grey = if *grey > greys[greys.len() / 2] { 255 } else { 0 });
    for (name, bytes) in files_in("lossy") {
        let original = if name.starts_with("one-bit") { &one_bit } else { &print() };
        let (mean, _) = difference(&pixels(&bytes), original);
        assert!(mean < 8.0, "{name}: {mean}");
    }
}

#[test]
fn wsq_decodes_as_nbis_does() {
    assert!(
        difference(&pixels(&sample("lossy/grey.wsq")), &pixels(&sample("wsq-decoded.png"))).1 <= 1
    );
}

#[test]
fn every_tag_is_found() {
    for (name, bytes) in files_in("lossless").into_iter().chain(files_in("lossy")) {
        let untagged = name.ends_with(".jp2") || name.ends_with(".j2k");
        let expected = if untagged { Claim::Unknown } else { Claim::Tagged { x: 500.0, y: 500.0 } };
        assert_eq!(probe(&bytes, Overrides::default()).unwrap().resolution, expected, "{name}");
    }
}

#[test]
fn a_truncated_file_is_called_so() {
    for (name, bytes) in ["lossless", "lossy", "marked"].into_iter().flat_map(files_in) {
        for kept in [bytes.len() / 3, bytes.len() * 9 / 10] {
            let cause = refusal(&bytes[..kept]);
            assert!(cause.contains("truncated"), "{name} cut to {kept}: {cause}");
        }
    }
}

#[test]
fn what_is_no_print_is_refused_by_name() {
    assert_eq!(content(b""), Err(FormatError::Empty));
    assert_eq!(content(b"some notes\n"), Err(FormatError::Unrecognised));
    assert!(refusal(b"%PDF-1.7").starts_with("PDF is not read"));
    assert!(
        refusal(b"\xff\xd8\xff\xc3\0\x03\x08\xff\xda\0\x02")
            .starts_with("lossless JPEG is not read")
    );
}

#[test]
fn a_tiff_of_two_pages_is_refused() {
    let mut file = std::io::Cursor::new(Vec::new());
    let mut encoder = tiff::encoder::TiffEncoder::new(&mut file).unwrap();
    for _ in 0..2 {
        encoder.write_image::<tiff::encoder::colortype::Gray8>(176, 192, &print()).unwrap();
    }
    assert!(refusal(file.get_ref()).contains("several pages"));
}

#[test]
fn sizes_past_the_limits_are_refused_from_the_header() {
    assert!(refusal(b"P5 20000 20000 255\n").contains("the limit is 256 megapixels"));
    assert!(refusal(b"P6 15000 15000 65535\n").contains("the limit is 1 GiB"));
    assert!(check_file_size(400_000_000).is_ok());
    assert!(check_file_size(1 << 30).unwrap_err().to_string().contains("512 MiB"));

    let mut wsq = sample("lossy/grey.wsq");
    let frame = wsq.windows(4).position(|bytes| bytes == b"\xff\xa2\0\x11").unwrap();
    wsq[frame + 6..frame + 10].copy_from_slice(&[0x30, 0, 0x30, 0]);
    assert!(refusal(&wsq).contains("cannot hold ridges in 12288 x 12288"));
}

proptest! {
    #![proptest_config(crate::seeded(64))]

    #[test]
    fn packed_samples_of_any_depth_come_back(bits in 1..=8_u32, width in 1..20_u16, seed: [u8; 19]) {
        let white = (1 << bits) - 1;
        let levels: Vec<u32> = seed[..width.into()].iter().map(|&byte| u32::from(byte) & white).collect();
        let stream: String = levels.iter().map(|level| format!("{level:00$b}", bits as usize)).collect();
        let byte = |bits: &[u8]| u8::from_str_radix(&format!("{:0<8}", str::from_utf8(bits).unwrap()), 2).unwrap();
        let data: Vec<u8> = stream.as_bytes().chunks(8).map(byte).collect();
        let length = |header: usize| ((header + data.len()) as u32).to_be_bytes();
        let record = [
            &b"FIR\x00010\0\0\0"[..], &length(46), &[0; 14], &[bits as u8, 1, 0, 0],
            &length(14), &[0; 5], &width.to_be_bytes(), &[0, 1, 0], &data,
        ];
        let greys: Vec<u8> = levels.iter().map(|level| (level * 255 / white) as u8).collect();
        prop_assert_eq!(pixels(&record.concat()).into_raw(), greys);
    }
}
