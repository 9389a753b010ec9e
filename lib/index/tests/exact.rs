//! Whatever the layout, kernel or storage, a scan gives the scores of the references.

use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use ridgeline_fingerprint::constellation::ConstellationQuery;
use ridgeline_fingerprint::descriptor::Descriptor;
use ridgeline_fingerprint::lsh::{
    Gate, Limit, MAX_GATES, MinutiaQuery, Place, PlacedCylinder, Voter, keys,
};
use ridgeline_fingerprint::matcher::Screen;
use ridgeline_fingerprint::mcc::Cylinder;
use ridgeline_fingerprint::patches::{DIMENSIONS, PATCHES, PatchWeights, Patches};
use ridgeline_fingerprint::probe::Reading;
use ridgeline_fingerprint::{
    Bits, Detail, Hypothesis, IndexEntry, IndexScores, IndexSettings, Minutia, Point, Pose, Probe,
    Radians, Votes,
};
use ridgeline_index::{Kernel, PostingLists, Query, Segment, SegmentError, Tail};

const WEIGHTS: PatchWeights =
    PatchWeights { weights: [0.23, 0.05, 0.11, 0.04, 0.09, 0.17, 0.1, 0.06, 0.12, 0.03] };

const LENIENCE: i8 = -6;
const FUSED: IndexSettings = IndexSettings {
    patch_weights: Some(&WEIGHTS),
    reads_mcc: true,
    descriptor_lenience: Some(LENIENCE),
    finds_constellations: false,
};

/// Draws from the raw stream only, which stays the same in every version of `rand`.
struct Generator {
    random: ChaCha8Rng,
    /// Cylinders are damaged copies of these, so pairs share any number of keys.
    archetypes: Vec<Cylinder>,
}

impl Generator {
    fn new(seed: u64) -> Self {
        let mut generator = Self { random: ChaCha8Rng::seed_from_u64(seed), archetypes: vec![] };
        generator.archetypes = (0..12).map(|index| generator.sparse_bits(2 + index % 3)).collect();
        generator
    }

    fn below(&mut self, limit: usize) -> usize {
        self.random.next_u32() as usize % limit
    }

    /// One bit in `2^halvings` is set.
    fn sparse_bits(&mut self, halvings: usize) -> Cylinder {
        Cylinder(std::array::from_fn(|_| {
            (0..halvings).fold(u64::MAX, |bits, _| bits & self.random.next_u64())
        }))
    }

    fn cylinder(&mut self) -> Cylinder {
        let (archetype, halvings) = (self.below(self.archetypes.len()), 3 + self.below(8));
        let damage = self.sparse_bits(halvings);
        Cylinder(std::array::from_fn(|layer| self.archetypes[archetype].0[layer] ^ damage.0[layer]))
    }

    /// Crowded near the centre, where gates' edges are hit exactly, but reaching the corners.
    fn place(&mut self) -> Place {
        let side = [8, 60, 256][self.below(3)];
        let [x, y] = [(); 2].map(|()| self.below(side).wrapping_sub(side / 2) as i8);
        Place { x, y, direction: self.below(256) as u8 }
    }

    fn patches(&mut self) -> Patches {
        let valid = [0, 1 << self.below(PATCHES), self.below(1024), 1023][self.below(4)];
        let vectors: [[f32; DIMENSIONS]; PATCHES] = std::array::from_fn(|_| {
            std::array::from_fn(|_| (self.below(201) as f32 - 100.0).powi(3))
        });
        Patches::quantise(std::array::from_fn(|at| (valid >> at & 1 == 1).then_some(&vectors[at])))
    }

    fn entries(&mut self, count: usize, max_cylinders: usize) -> Vec<IndexEntry> {
        let entry = |_| IndexEntry {
            patches: self.patches(),
            cylinders: (0..self.below(max_cylinders + 1))
                .map(|_| PlacedCylinder { place: self.place(), cylinder: self.cylinder() })
                .collect(),
            signs: Vec::new(),
            is_compact: false,
        };
        (0..count).map(entry).collect()
    }

    /// Gives every minutia a descriptor. Like cylinders get like ones.
    fn describe(entries: &mut [IndexEntry], probe: &mut Probe) {
        let descriptor = |cylinder: &Cylinder| {
            let bits = cylinder.0[0] ^ cylinder.0[1] ^ cylinder.0[2];
            Descriptor(std::array::from_fn(|at| {
                (at as i8 % 50) * if bits >> at & 1 == 1 { -1 } else { 1 }
            }))
        };
        for entry in entries {
            entry.signs =
                entry.cylinders.iter().map(|it| descriptor(&it.cylinder).signs()).collect();
        }
        let minutia_query = &mut probe.minutia_query;
        minutia_query.descriptors =
            minutia_query.voters.iter().map(|voter| descriptor(&voter.cylinder)).collect();
    }

    fn gate(&mut self) -> Gate {
        let [radius, tolerance] = [(); 2].map(|()| {
            [0, 127, 128, 255, self.below(256), self.below(40), self.below(40)][self.below(7)] as u8
        });
        Gate { radius, tolerance }
    }

    fn probe(&mut self, hypotheses: usize, voters: usize, gates: usize) -> Probe {
        let hypothesis = |_| Hypothesis {
            pose: Pose { centre: Point::default(), direction: Radians::UP },
            handicap: self.below(50) as f32 / 1000.0,
            patches: self.patches(),
        };
        let hypotheses = (0..hypotheses).map(hypothesis).collect();
        let voter = |_| Voter {
            cylinder: self.cylinder(),
            weight: 1 + self.below(16) as u8,
            places: (0..gates).map(|_| (self.below(5) > 0).then(|| self.place())).collect(),
        };
        let voters = (0..voters).map(voter).collect();
        let minutia_query = MinutiaQuery {
            voters,
            gates: (0..gates).map(|_| self.gate()).collect(),
            ..MinutiaQuery::default()
        };
        Probe { iq: Bits(0.0), hypotheses, minutia_query, readings: Vec::new() }
    }
}

fn reference(probe: &Probe, entries: &[IndexEntry]) -> Vec<IndexScores> {
    let scores = |entry: &IndexEntry| IndexScores {
        patch: WEIGHTS.score(&probe.hypotheses, &entry.patches),
        votes: Votes {
            mcc: probe.minutia_query.votes(&entry.cylinders, keys),
            descriptor: probe.minutia_query.descriptor_votes(
                &entry.cylinders,
                &entry.signs,
                LENIENCE,
            ),
        },
    };
    entries.iter().map(scores).collect()
}

fn fused(probe: &Probe) -> Query {
    Query::new(probe, FUSED)
}

fn assert_exact(segment: &Segment, probe: &Probe, entries: &[IndexEntry]) {
    let expected = reference(probe, entries);
    for kernel in Kernel::available() {
        let scores = segment.scan(&fused(probe).with_kernel(kernel));
        assert!(scores == expected, "{} differs on {} prints", kernel.name(), entries.len());
    }
}

#[test]
fn every_kernel_gives_the_reference_scores() {
    for seed in 0..68 {
        let mut generator = Generator::new(seed as u64);
        let mut entries = generator.entries(seed, 60);
        let (hypotheses, voters) = (generator.below(49), generator.below(90));
        let mut probe = generator.probe(hypotheses, voters, seed % (MAX_GATES + 1));
        if seed % 3 > 0 {
            Generator::describe(&mut entries, &mut probe);
        }
        assert_exact(&Segment::build(&entries), &probe, &entries);
    }
}

#[test]
fn every_kernel_gives_the_reference_constellations() {
    let settings = IndexSettings { finds_constellations: true, ..FUSED };
    for seed in 0..12 {
        let mut generator = Generator::new(200 + seed as u64);
        let mut entries = generator.entries(40, 200);
        let mut probe = generator.probe(0, 5 + 12 * seed, 1 + seed);
        Generator::describe(&mut entries, &mut probe);
        let limit = |_| Limit { gate: generator.gate(), direction: generator.below(256) as u8 };
        let limited = seed % 2 * probe.minutia_query.voters.len();
        probe.minutia_query.limits = (0..limited).map(limit).collect();

        let reference = ConstellationQuery::new(&probe.minutia_query, LENIENCE);
        let expected =
            Vec::from_iter(entries.iter().map(|it| reference.score_of(&it.cylinders, &it.signs)));
        assert!(expected.iter().filter(|&&score| score > 0).count() > 20);
        for kernel in Kernel::available() {
            let query = Query::new(&probe, settings).with_kernel(kernel);
            let votes = Segment::build(&entries).votes(&query, None);
            assert_eq!(Vec::from_iter(votes.iter().map(|it| it.descriptor)), expected, "{seed}");
        }
    }
}

#[test]
fn an_estimate_is_near_the_score_and_the_same_for_every_kernel_and_position() {
    let mut generator = Generator::new(106);
    for hypotheses in [0, 1, 5, 48] {
        let (mut entries, probe) = (generator.entries(150, 0), generator.probe(hypotheses, 0, 0));
        for (entry, hypothesis) in entries.iter_mut().zip(&probe.hypotheses) {
            entry.patches = hypothesis.patches.clone();
        }
        let estimates = Segment::build(&entries).estimate_patches(&fused(&probe));
        for (estimate, exact) in estimates.iter().zip(reference(&probe, &entries)) {
            assert_eq!(estimate.is_finite(), exact.patch.is_some());
            assert!(exact.patch.is_none_or(|exact| (estimate - exact).abs() < 0.25));
        }
        let shifted = Segment::from_bytes(&Segment::build(&entries[7..]).to_bytes()).unwrap();
        for kernel in Kernel::available() {
            let query = fused(&probe).with_kernel(kernel);
            assert_eq!(shifted.estimate_patches(&query), estimates[7..], "{}", kernel.name());
        }
    }
}

#[test]
fn every_kernel_gives_chosen_prints_the_support_that_the_reference_does() {
    let mut generator = Generator::new(107);
    let (mut entries, mut probe) = (generator.entries(60, 200), generator.probe(0, 30, 0));
    Generator::describe(&mut entries, &mut probe);
    for (descriptors, tolerance) in probe.minutia_query.descriptors.chunks(20).zip([3.2, 0.4]) {
        let places = descriptors.iter().map(|_| generator.place());
        let minutiae = places.map(|it| Minutia {
            position: it.position(),
            direction: it.angle(),
            quality: 0.8,
        });
        let detail = Detail {
            minutiae: minutiae.collect(),
            descriptors: descriptors.into(),
            ..Detail::default()
        };
        probe.readings.push(Reading {
            detail,
            mirrored: false,
            direction: Radians::UP,
            tolerance: Radians(tolerance),
        });
    }
    let (screens, positions) = (Screen::all_of(&probe), Vec::from_iter((0..60).rev().step_by(3)));
    let reference = |&position: &usize| {
        let under = |screen: &Screen| screen.support(&mut screen.matches(&entries[position]));
        screens.iter().map(under).fold(0.0, f32::max)
    };
    let expected = Vec::from_iter(positions.iter().map(reference));
    assert!(expected.iter().filter(|&&support| support > 0.0).count() > 10);
    for kernel in Kernel::available() {
        let query = fused(&probe).with_kernel(kernel);
        let supports = Segment::build(&entries).supports(&query, &screens, &positions);
        assert_eq!(supports, expected, "{}", kernel.name());
    }
}

#[test]
fn a_segment_of_several_pages_with_hot_keys_is_exact_with_its_postings_stored_apart() {
    let mut generator = Generator::new(100);
    let mut entries = generator.entries(4200, 70);
    assert!(entries.iter().map(|entry| entry.cylinders.len()).sum::<usize>() > 2 << 16);
    // These have more pairs than one batch takes.
    let mut probes =
        [(6, 1), (6, 3), (12, 9)].map(|(voters, gates)| generator.probe(5, voters, gates));
    probes.iter_mut().for_each(|probe| Generator::describe(&mut entries, probe));
    let mut built = Segment::build(&entries);
    let postings = built.postings.take().unwrap().to_bytes();
    let stored = Segment::from_bytes(&built.to_bytes()).unwrap();
    assert!(stored.postings.is_none());
    for probe in &probes {
        let wanted = PostingLists::from_bytes(&postings, &fused(probe)).unwrap();
        let expected = Vec::from_iter(reference(probe, &entries).into_iter().map(|it| it.votes));
        for kernel in Kernel::available() {
            assert!(stored.votes(&fused(probe).with_kernel(kernel), Some(&wanted)) == expected);
        }
        let thirds = Vec::from_iter((0..entries.len()).map(|position| position % 3 == 0));
        let some = stored.wanted_votes(&fused(probe), Some(&wanted), &thirds);
        assert!(some.iter().step_by(3).eq(expected.iter().step_by(3)));
    }
}

#[test]
fn a_tail_is_searchable_after_every_push_and_its_clones_stay_as_they_were() {
    let mut generator = Generator::new(102);
    let (entries, probe) = (generator.entries(90, 30), generator.probe(7, 20, 4));
    let mut tail = Tail::default();
    let mut snapshots = Vec::new();
    for entry in &entries {
        snapshots.push(tail.clone());
        tail.push(entry.clone());
    }

    let (expected, query) = (reference(&probe, &entries), fused(&probe));
    for (length, snapshot) in snapshots.iter().enumerate() {
        assert_eq!(snapshot.len(), length);
        let scores = snapshot.segments(&query).flat_map(|segment| segment.scan(&query));
        assert_eq!(Vec::from_iter(scores), expected[..length]);
    }
}

#[test]
fn one_index_alone_leaves_the_other_score_at_its_default() {
    let mut generator = Generator::new(103);
    let (mut entries, mut probe) = (generator.entries(20, 40), generator.probe(8, 20, 4));
    Generator::describe(&mut entries, &mut probe);
    let segment = Segment::build(&entries);
    let scan = |patch_weights, reads_mcc, descriptor_lenience| {
        let settings = IndexSettings { patch_weights, reads_mcc, descriptor_lenience, ..FUSED };
        segment.scan(&Query::new(&probe, settings))
    };

    let all = reference(&probe, &entries);
    let has_all =
        |it: &IndexScores| it.patch.is_some() && it.votes.mcc.min(it.votes.descriptor) > 0;
    assert!(all.iter().any(has_all));
    let only = |keep: fn(&IndexScores) -> (Option<f32>, u32, u32)| {
        let kept = all.iter().map(keep);
        Vec::from_iter(kept.map(|(patch, mcc, descriptor)| IndexScores {
            patch,
            votes: Votes { mcc, descriptor },
        }))
    };
    assert_eq!(scan(Some(&WEIGHTS), false, None), only(|it| (it.patch, 0, 0)));
    assert_eq!(scan(None, true, None), only(|it| (None, it.votes.mcc, 0)));
    assert_eq!(scan(None, false, Some(LENIENCE)), only(|it| (None, 0, it.votes.descriptor)));
}

#[test]
fn damaged_cut_and_newer_bytes_are_refused() {
    let bytes = Segment::build(&Generator::new(104).entries(3, 20)).to_bytes();
    let error = |bytes: &[u8]| Segment::from_bytes(bytes).err();
    let flipped = |at: usize| {
        let mut bytes = bytes.clone();
        bytes[at] ^= 2;
        bytes
    };

    assert_eq!(error(&[]), Some(SegmentError::NotASegment));
    assert_eq!(error(&flipped(0)), Some(SegmentError::NotASegment));
    assert_eq!(error(&flipped(4)), Some(SegmentError::Version(3)));
    for at in (8..bytes.len()).step_by(97).chain([bytes.len() - 1]) {
        assert_eq!(error(&flipped(at)), Some(SegmentError::Checksum));
        assert_eq!(error(&bytes[..at]), Some(SegmentError::Checksum));
    }

    let mut wrong_count = flipped(8)[..bytes.len() - 4].to_vec();
    wrong_count.extend(crc32fast::hash(&wrong_count).to_le_bytes());
    assert_eq!(error(&wrong_count), Some(SegmentError::Inconsistent));
}

/// Every release must read this file. It is never rewritten: a new version gets a file of its own.
#[test]
fn a_segment_stored_in_format_1_gives_the_reference_scores() {
    let mut generator = Generator::new(105);
    let entries = generator.entries(14, 50);
    let probe = generator.probe(12, 60, 8);
    let segment = Segment::from_bytes(include_bytes!("segment-v1.bin")).unwrap();
    assert!(reference(&probe, &entries).iter().filter(|scores| scores.votes.mcc > 0).count() > 10);
    assert_exact(&segment, &probe, &entries);
}
