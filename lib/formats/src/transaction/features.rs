//! Joins the Type-9 records of one impression to its image, or to each other.
//!
//! A workstation often writes an examiner's EFS markup beside a vendor's block of minutiae. The EFS
//! record then gives the markup, and its minutiae are preferred. Two EFS records are two markups,
//! perhaps of two latents on one lift, so each is a probe.

use std::sync::Arc;

use super::parts::Part;
use crate::exhibit::{Body, Exhibit, Features};
use crate::finger;
use crate::minutiae::type9::{self, Summary};

struct Block<'a> {
    label: &'a str,
    bytes: Arc<[u8]>,
    summary: Summary,
}

/// The prints that the `records` of one IDC make, beginning with the marked `image` if there is one.
pub fn exhibits(image: Option<&Exhibit>, records: &[&Part]) -> Vec<Exhibit> {
    let (mut blocks, mut unreadable) = (Vec::new(), Vec::new());
    for part in records {
        match type9::summarise(part.bytes) {
            Ok(summary) => {
                blocks.push(Block { label: &part.label, bytes: part.bytes.into(), summary })
            }
            Err(cause) => unreadable.push(Exhibit {
                label: part.label.clone(),
                latent: image.is_some_and(|image| image.latent),
                ..Exhibit::of(Body::Unreadable(cause))
            }),
        }
    }
    let best = blocks
        .iter()
        .filter(|block| !block.summary.is_efs)
        .min_by_key(|block| block.summary.coding.unwrap_or(usize::MAX));
    // With no image, an IDC that many records share says nothing, so all their minutiae count.
    let leads =
        |block: &&Block| block.summary.is_efs || image.is_none() && block.summary.coding.is_some();
    let mut leaders: Vec<&Block> = blocks.iter().filter(leads).collect();
    if leaders.is_empty() {
        leaders.extend(best);
    }
    let donor_of = |leader| best.filter(|_| lacks_minutiae(leader)).unwrap_or(leader);
    let donors: Vec<&Block> = leaders.iter().copied().map(donor_of).collect();
    let is_used =
        |block: &Block, among: &[&Block]| among.iter().any(|used| used.label == block.label);
    // A record that only lends its minutiae is no print of its own.
    let lends = |block: &Block| {
        leaders
            .iter()
            .zip(&donors)
            .any(|(leader, donor)| leader.label != block.label && donor.label == block.label)
    };

    let prints = leaders.iter().zip(&donors).filter(|(leader, _)| !lends(leader));
    let mut exhibits: Vec<Exhibit> = prints
        .enumerate()
        .map(|(index, (leader, donor))| marked(image, leader, donor, index > 0))
        .collect();
    if exhibits.is_empty() {
        exhibits.extend(image.cloned());
    }
    for block in blocks.iter().filter(|block| !is_used(block, &leaders) && !is_used(block, &donors))
    {
        let why = if block.summary.coding.is_some() {
            "another record's minutiae are preferred"
        } else {
            "its minutiae are in a vendor's own coding"
        };
        exhibits[0].notes.push(format!("{} is not used: {why}", block.label));
    }
    exhibits.extend(unreadable);
    exhibits
}

fn lacks_minutiae(block: &Block) -> bool {
    block.summary.coding.is_none()
}

fn marked(image: Option<&Exhibit>, leader: &Block, donor: &Block, is_further: bool) -> Exhibit {
    let Summary { impression, is_efs, ref positions, .. } = leader.summary;
    let mut exhibit = image.cloned().unwrap_or_else(|| Exhibit {
        impression,
        latent: impression.map_or(is_efs, finger::is_latent),
        ..Exhibit::of(Body::FeaturesAlone)
    });
    if image.is_none() || is_further {
        exhibit.label = leader.label.into();
    }
    if exhibit.position == finger::UNKNOWN {
        exhibit.position = finger::likeliest(positions);
    }
    exhibit.features = Some(Features {
        markup: Arc::clone(&leader.bytes),
        minutiae: Arc::clone(&donor.bytes),
        is_efs,
        repeats_image: image.is_some() && is_further,
    });
    exhibit
}
