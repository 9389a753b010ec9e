//! Chooses the nodes of new shards. It is a pure function.

/// A shard node that can take replicas.
#[derive(Clone, Debug)]
pub struct Site {
    pub node: u64,
    pub zone: String,
    pub up: bool,
    /// The replicas that it holds already.
    pub load: usize,
}

/// The nodes of each shard, its first leader foremost, or `None` if a shard would lack a majority.
///
/// A node that is down is chosen only when too few are up. Next, a shard's replicas spread over
/// zones, and then the least loaded nodes take them.
pub fn place(shards: u32, replicas: usize, mut sites: Vec<Site>) -> Option<Vec<Vec<u64>>> {
    if sites.len() < replicas || sites.iter().filter(|site| site.up).count() <= replicas / 2 {
        return None;
    }
    let mut leaderships = vec![0; sites.len()];
    let place_one = |_| {
        let mut chosen: Vec<usize> = Vec::new();
        for _ in 0..replicas {
            let free = (0..sites.len()).filter(|index| !chosen.contains(index));
            let best = free.min_by_key(|&index| {
                let site = &sites[index];
                let in_zone =
                    chosen.iter().filter(|&&other| sites[other].zone == site.zone).count();
                (!site.up, in_zone, site.load, site.node)
            })?;
            sites[best].load += 1;
            chosen.push(best);
        }
        chosen.sort_by_key(|&index| (!sites[index].up, leaderships[index]));
        leaderships[chosen[0]] += 1;
        Some(chosen.into_iter().map(|index| sites[index].node).collect())
    };
    (0..shards).map(place_one).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sites(zones: &str, down: &[u64]) -> Vec<Site> {
        let site = |(node, zone): (u64, char)| Site {
            node,
            zone: zone.into(),
            up: !down.contains(&node),
            load: 0,
        };
        (1..).zip(zones.chars()).map(site).collect()
    }

    #[test]
    fn replicas_and_leaders_are_spread_evenly() {
        let placed = place(10, 3, sites("aaaaa", &[])).unwrap();
        for node in 1..=5 {
            assert_eq!(placed.iter().filter(|nodes| nodes.contains(&node)).count(), 6);
            assert!((1..=3).contains(&placed.iter().filter(|nodes| nodes[0] == node).count()));
        }
    }

    #[test]
    fn every_shard_spans_the_zones() {
        for nodes in place(8, 3, sites("aaaabc", &[])).unwrap() {
            assert!(nodes.contains(&5) && nodes.contains(&6), "{nodes:?}");
        }
    }

    #[test]
    fn a_node_that_is_down_is_a_last_resort_and_never_leads() {
        assert!(place(4, 3, sites("aaaa", &[1])).unwrap().iter().all(|nodes| !nodes.contains(&1)));
        assert!(place(4, 3, sites("aaa", &[1])).unwrap().iter().all(|nodes| nodes[2] == 1));
        assert_eq!(place(4, 3, sites("aaa", &[1, 2])), None);
        assert_eq!(place(4, 3, sites("aa", &[])), None);
    }
}
