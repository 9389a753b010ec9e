//! Chooses the next replica to move. It is a pure function.

use std::collections::BTreeMap;

use crate::metastore::gallery::Move;

/// Each is a copy of a whole shard over the network. A node also receives only one at a time.
const MAX_MOVES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// It can take replicas.
    Ready,
    /// It serves, but has no room or is catching up.
    Busy,
    /// It may come back.
    Down,
    Draining,
    Dead,
}

impl Condition {
    pub fn is_leaving(self) -> bool {
        matches!(self, Self::Draining | Self::Dead)
    }
}

pub struct Holder {
    pub zone: String,
    pub condition: Condition,
}

pub struct Placed {
    pub gallery: u32,
    pub nodes: Vec<u64>,
    pub moving: Option<Move>,
    /// It has a leader, and no change is left to make.
    pub at_rest: bool,
}

impl Placed {
    fn nodes_once_moved(&self) -> impl Iterator<Item = u64> {
        let moved =
            |node: &u64| self.moving.filter(|it| it.from == *node).map_or(*node, |it| it.to);
        self.nodes.iter().map(moved)
    }
}

/// The best move, and the index of its shard.
///
/// In this order, a move leaves a dead node, leaves a draining one, spreads a shard over zones,
/// evens out a gallery, or evens out the nodes' totals. None undoes an aim that comes before its
/// own, so the moves come to an end.
pub fn next_move(holders: &BTreeMap<u64, Holder>, shards: &[Placed]) -> Option<(usize, Move)> {
    let receiving: Vec<_> = shards.iter().filter_map(|shard| Some(shard.moving?.to)).collect();
    if receiving.len() >= MAX_MOVES {
        return None;
    }
    let (mut of_gallery, mut total) = (BTreeMap::new(), BTreeMap::new());
    for shard in shards {
        for node in shard.nodes_once_moved() {
            *of_gallery.entry((shard.gallery, node)).or_insert(0) += 1;
            *total.entry(node).or_insert(0) += 1;
        }
    }
    let condition = |node: &u64| holders.get(node).map_or(Condition::Dead, |it| it.condition);
    let zone = |node: &u64| holders.get(node).map(|holder| &holder.zone);

    let mut offers = Vec::new();
    for (index, shard) in shards.iter().enumerate() {
        if !shard.at_rest || shard.moving.is_some() {
            continue;
        }
        let is_whole = shard.nodes.iter().all(|node| condition(node) != Condition::Down);
        let is_open =
            |node: &&u64| condition(node) == Condition::Ready && !shard.nodes.contains(node);
        for from in &shard.nodes {
            let urgency = match condition(from) {
                Condition::Dead => -2,
                Condition::Draining => -1,
                _ if is_whole => 0,
                _ => continue,
            };
            let burden = |node: &u64| -> [i64; 3] {
                let others = shard.nodes.iter().filter(|other| *other != from);
                let own = i64::from(node == from);
                [
                    others.filter(|other| zone(other) == zone(node)).count() as i64,
                    of_gallery.get(&(shard.gallery, *node)).unwrap_or(&0) - own,
                    total.get(node).unwrap_or(&0) - own,
                ]
            };
            // The best node is waited for if it is receiving, or the replica would move twice.
            let Some(to) = holders.keys().filter(is_open).min_by_key(|node| burden(node)) else {
                continue;
            };
            let (before, after) = (burden(from), burden(to));
            let change = (urgency, [0, 1, 2].map(|aim| after[aim] - before[aim]));
            if change < (0, [0; 3]) && !receiving.contains(to) {
                offers.push((change, index, Move { from: *from, to: *to }));
            }
        }
    }
    let (_, index, best) = offers.into_iter().min_by_key(|(change, ..)| *change)?;
    Some((index, best))
}

#[cfg(test)]
mod tests {
    use super::Condition::*;
    use super::*;

    fn holders(zones: &str, others: &[(u64, Condition)]) -> BTreeMap<u64, Holder> {
        let condition = |node| others.iter().find(|it| it.0 == node).map_or(Ready, |it| it.1);
        let holder = |(node, zone): (u64, char)| {
            (node, Holder { zone: zone.into(), condition: condition(node) })
        };
        (1..).zip(zones.chars()).map(holder).collect()
    }

    fn on_first_three(galleries: &[usize]) -> Vec<Placed> {
        let shard = |gallery| Placed { gallery, nodes: vec![1, 2, 3], moving: None, at_rest: true };
        let numbers = (0..).zip(galleries).flat_map(|(number, &shards)| vec![number; shards]);
        numbers.map(shard).collect()
    }

    /// Makes every move, as many at once as are allowed, and counts them.
    fn settle(holders: &BTreeMap<u64, Holder>, shards: &mut [Placed]) -> usize {
        let mut moves = 0;
        loop {
            let before = moves;
            while let Some((index, next)) = next_move(holders, shards) {
                assert!(shards.iter().all(|shard| shard.moving.is_none_or(|it| it.to != next.to)));
                shards[index].moving = Some(next);
                moves += 1;
            }
            assert!(moves - before <= MAX_MOVES && moves < 10_000);
            if moves == before {
                return moves;
            }
            for shard in &mut *shards {
                (shard.nodes, shard.moving) = (shard.nodes_once_moved().collect(), None);
            }
        }
    }

    fn spread(shards: &[Placed], nodes: u64) -> usize {
        let load = |node| shards.iter().filter(|shard| shard.nodes.contains(&node)).count();
        (1..=nodes).map(load).max().unwrap() - (1..=nodes).map(load).min().unwrap()
    }

    #[test]
    fn every_gallery_and_the_totals_end_within_one_of_even() {
        for nodes in 3..12 {
            for (first, second) in [(1, 1), (8, 1), (7, 5), (32, 3)] {
                let mut shards = on_first_three(&[first, second]);
                settle(&holders(&"a".repeat(nodes), &[]), &mut shards);
                for part in [&shards[..first], &shards[first..], &shards[..]] {
                    assert!(spread(part, nodes as u64) <= 1, "{nodes} nodes, {first} + {second}");
                }
            }
        }
    }

    #[test]
    fn growing_and_shrinking_move_no_more_than_they_must() {
        let mut shards = on_first_three(&[10]);
        assert_eq!(settle(&holders("aaaaa", &[]), &mut shards), 12);
        assert_eq!(settle(&holders("aaaaa", &[(4, Draining), (5, Dead)]), &mut shards), 12);
        assert!(shards.iter().flat_map(|shard| &shard.nodes).all(|node| *node <= 3));
    }

    #[test]
    fn zones_come_before_evenness() {
        let mut shards = on_first_three(&[6]);
        settle(&holders("aaabc", &[]), &mut shards);
        assert!(shards.iter().all(|shard| shard.nodes.contains(&4) && shard.nodes.contains(&5)));
        assert_eq!(spread(&shards, 3), 0);
    }

    #[test]
    fn nothing_moves_while_a_holder_may_come_back_or_no_node_has_room() {
        let mut shards = on_first_three(&[4]);
        assert_eq!(settle(&holders("aaaa", &[(1, Down)]), &mut shards), 0);
        assert_eq!(settle(&holders("aaaa", &[(1, Dead), (4, Busy)]), &mut shards), 0);
        assert_eq!(settle(&holders("aaaa", &[(1, Dead)]), &mut shards), 4);
    }
}
