//! Evens out the leaders of shards, which gather on some nodes as others restart. It is a pure function.

use std::collections::BTreeMap;

/// A shard at rest.
pub struct Led {
    pub group: u64,
    pub leader: u64,
    /// The ready nodes that hold it.
    pub candidates: Vec<u64>,
}

/// A shard, and the node that is to lead it. That node leads at least two fewer than the present
/// leader, so each transfer narrows the gap and they come to an end.
pub fn next_transfer(shards: &[Led]) -> Option<(&Led, u64)> {
    let mut led = BTreeMap::new();
    shards.iter().for_each(|shard| *led.entry(shard.leader).or_insert(0) += 1);
    let gap = |shard: &Led, node: u64| led[&shard.leader] - led.get(&node).unwrap_or(&0);
    let offers =
        shards.iter().flat_map(|shard| shard.candidates.iter().map(move |to| (shard, *to)));
    offers.filter(|&(shard, to)| gap(shard, to) >= 2).max_by_key(|&(shard, to)| gap(shard, to))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leaders_that_gathered_on_one_node_spread_over_the_ready_ones() {
        let on_one = |group| Led { group, leader: 1, candidates: vec![1, 2, 3] };
        let (mut shards, mut transfers) = (Vec::from_iter((0..8).map(on_one)), 0);
        while let Some((&Led { group, .. }, to)) = next_transfer(&shards) {
            shards[group as usize].leader = to;
            transfers += 1;
        }
        let mut led = [1, 2, 3].map(|node| shards.iter().filter(|it| it.leader == node).count());
        led.sort();
        assert_eq!((led, transfers), ([2, 3, 3], 5));
    }
}
