//! Nodes, and a network between them that loses, delays and repeats.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use ridgeline_proto::peer::{Envelope, SnapshotChunk};

use super::MemoryDisk;
use super::history::{History, List};
use crate::engine::Engine;
use crate::replica::{Environment, Outgoing, Replica};
use crate::snapshot::{self, SnapshotMeta};
use crate::stored::Record;
use crate::{GroupId, NodeId, ReplicaId, Settings};

pub const NODES: [NodeId; 4] = [1, 2, 3, 4];
/// The fourth node starts outside both groups.
const FOUNDERS: [(GroupId, [NodeId; 3]); 2] = [(7, [1, 2, 3]), (8, [3, 1, 2])];
pub const GROUPS: [GroupId; 2] = [FOUNDERS[0].0, FOUNDERS[1].0];
/// A tick is this many steps, and a message takes one step or more.
const STEPS_A_TICK: u64 = 3;

#[derive(Default)]
pub struct Node {
    pub disk: Arc<MemoryDisk>,
    /// `None` while it is down.
    pub engine: Option<Engine<List>>,
    /// It neither ticks nor reads its messages, which wait.
    pub paused: bool,
}

#[derive(Clone)]
enum Parcel {
    Message(Envelope),
    Snapshot(Vec<SnapshotChunk>),
    SnapshotReport { group: GroupId, to: ReplicaId, arrived: bool },
}

pub struct World {
    pub random: ChaCha8Rng,
    pub nodes: BTreeMap<NodeId, Node>,
    pub histories: BTreeMap<GroupId, History>,
    /// From and to.
    pub cuts: BTreeSet<(NodeId, NodeId)>,
    /// The chance that a message is lost, and likewise repeated, and likewise late.
    pub noise: f64,
    pub snapshots: u64,
    /// How many steps longer than a message a snapshot takes.
    pub snapshot_steps: u64,
    step: u64,
    /// By the step at which they arrive.
    in_flight: BTreeMap<u64, Vec<(NodeId, Parcel)>>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut world = Self {
            random: ChaCha8Rng::seed_from_u64(seed),
            nodes: NODES.map(|node| (node, Node::default())).into(),
            histories: GROUPS.map(|group| (group, History::default())).into(),
            cuts: BTreeSet::new(),
            noise: 0.0,
            snapshots: 0,
            snapshot_steps: 0,
            step: 0,
            in_flight: BTreeMap::new(),
        };
        for (group, founders) in FOUNDERS {
            for node in founders {
                Replica::<List>::bootstrap(&world.env(node), group, &founders, 0).unwrap();
            }
        }
        NODES.into_iter().for_each(|node| world.start(node));
        world
    }

    fn env(&self, node: NodeId) -> Environment {
        // A log this short makes snapshots common.
        let settings = Settings { max_log_bytes: 600, compact_entries: 3, ..Settings::default() };
        Environment { node, disk: self.nodes[&node].disk.clone(), settings }
    }

    pub fn node(&mut self, node: NodeId) -> &mut Node {
        self.nodes.get_mut(&node).unwrap()
    }

    pub fn replica(&mut self, node: NodeId, group: GroupId) -> Option<&mut Replica<List>> {
        self.node(node).engine.as_mut()?.replicas.get_mut(&group)
    }

    pub fn start(&mut self, node: NodeId) {
        if self.node(node).engine.is_some() {
            return;
        }
        let env = self.env(node);
        let mut engine = Engine::new(node, env.settings.clone(), self.random.random());
        for group in GROUPS {
            match Record::read(&*env.disk, group).unwrap() {
                Some(record) => {
                    let replica = Replica::load(&env, group, record, engine.seed()).unwrap();
                    engine.replicas.insert(group, replica);
                }
                None => engine.start_empty(group, env.disk.clone(), None),
            }
        }
        self.node(node).engine = Some(engine);
    }

    pub fn crash(&mut self, node: NodeId) {
        self.check(node);
        let kept = self.random.random_range(-1.0..1.0_f32).max(0.0);
        let node = self.node(node);
        (node.engine, node.paused) = (None, false);
        node.disk.crash(kept);
    }

    pub fn step(&mut self) {
        self.step += 1;
        for (to, parcel) in self.in_flight.remove(&self.step).unwrap_or_default() {
            if self.node(to).paused {
                self.post(to, parcel, 1..8);
            } else {
                self.deliver(to, parcel);
            }
        }
        for node in NODES {
            // Clocks run at different speeds.
            let ticks =
                (self.step + node).is_multiple_of(STEPS_A_TICK) && self.random.random_bool(0.9);
            if let Node { engine: Some(engine), paused: false, .. } = self.node(node) {
                if ticks {
                    engine.replicas.values_mut().for_each(|replica| replica.tick(false));
                }
                self.advance(node);
            }
        }
    }

    fn advance(&mut self, node: NodeId) {
        let mut sent = Vec::new();
        let Some(engine) = &mut self.node(node).engine else { return };
        let advanced = engine.advance(&mut |to, outgoing| sent.push((to, outgoing)));
        for (to, outgoing) in sent {
            match outgoing {
                Outgoing::Control(envelope) | Outgoing::Entries(envelope) => {
                    self.send(node, to, Parcel::Message(envelope));
                }
                Outgoing::Snapshot(envelope, _) => self.send_snapshot(node, to, &envelope),
            }
        }
        match advanced {
            Ok(true) => self.check(node),
            Ok(false) => {}
            Err(_) => self.crash(node),
        }
    }

    fn check(&mut self, node: NodeId) {
        let Some(engine) = &self.nodes[&node].engine else { return };
        for (group, replica) in &engine.replicas {
            let history = self.histories.get_mut(group).unwrap();
            if let Ok(view) = replica.view() {
                history.observe(&view.data);
            }
            history.collect();
        }
    }

    fn send_snapshot(&mut self, from: NodeId, to: NodeId, envelope: &Envelope) {
        let mut chunks = Vec::new();
        let mut keep = |chunk| {
            chunks.push(chunk);
            Ok(())
        };
        let read = snapshot::send(&*self.nodes[&from].disk, envelope, &mut keep);
        // The report need not be true: either end of a real call can fail.
        let arrived = read.is_ok() && self.random.random_bool(0.8);
        let replica = snapshot::request(envelope).unwrap().to;
        self.post(
            from,
            Parcel::SnapshotReport { group: envelope.group, to: replica, arrived },
            2..12,
        );
        if read.is_ok() {
            self.send(from, to, Parcel::Snapshot(chunks));
        }
    }

    fn send(&mut self, from: NodeId, to: NodeId, parcel: Parcel) {
        if self.cuts.contains(&(from, to)) || self.random.random_bool(self.noise) {
            return;
        }
        if self.random.random_bool(self.noise) {
            self.post(to, parcel.clone(), 1..120);
        }
        let delay = if self.random.random_bool(self.noise) { 1..60 } else { 1..3 };
        self.post(to, parcel, delay);
    }

    fn post(&mut self, to: NodeId, parcel: Parcel, delay: std::ops::Range<u64>) {
        let copying = if matches!(parcel, Parcel::Message(_)) { 0 } else { self.snapshot_steps };
        let arrival = self.step + self.random.random_range(delay) + copying;
        self.in_flight.entry(arrival).or_default().push((to, parcel));
    }

    fn deliver(&mut self, node: NodeId, parcel: Parcel) {
        match parcel {
            Parcel::Message(envelope) => {
                let Some(replica) = self.replica(node, envelope.group) else { return };
                let mut answers = Vec::new();
                replica.receive(envelope, &mut |to, outgoing| answers.push((to, outgoing)));
                if let Some((to, Outgoing::Control(answer))) = answers.pop() {
                    self.send(node, to, Parcel::Message(answer));
                }
            }
            Parcel::Snapshot(chunks) => {
                let mut chunks = chunks.into_iter();
                let meta =
                    SnapshotMeta::read(chunks.next().unwrap(), self.random.random()).unwrap();
                let (group, disk) = (meta.group, self.node(node).disk.clone());
                let Some(replica) = self.replica(node, group) else { return };
                let received =
                    snapshot::receive(disk, &Default::default(), meta, &mut || Ok(chunks.next()))
                        .unwrap();
                self.snapshots += u64::from(replica.offer(received).is_ok());
                self.advance(node);
            }
            Parcel::SnapshotReport { group, to, arrived } => {
                if let Some(replica) = self.replica(node, group) {
                    replica.report_snapshot(to, arrived);
                }
            }
        }
    }
}
