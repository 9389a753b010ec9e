//! Whether this node has the memory and the disk for more prints.

use ridgeline_consensus::{GroupId, Host, StateMachine};
use ridgeline_proto::{Code, Result};

use crate::Shard;

/// Enrolments stop before the limit, so that the other replicas and the tails still fit.
const ENROLLING_SHARE: f64 = 0.9;

pub fn check_enrolment(host: &Host<Shard>, shard: GroupId) -> Result<()> {
    if let Ok(view) = host.read_stale(shard) {
        view.machine.fits()?;
    }
    let memory = host.memory();
    if enrolment_bytes_available(host) == 0 {
        return Err(Code::Refused.because(format!(
            "the indexes of a shard node take {} MiB of memory, and enrolments stop at {:.0}% of its \
             limit of {} MiB; add shard nodes, or raise --memory-limit-mib",
            memory.claimed().div_ceil(1 << 20),
            100.0 * ENROLLING_SHARE,
            memory.limit() >> 20,
        )));
    }
    Ok(())
}

fn enrolment_bytes_available(host: &Host<Shard>) -> u64 {
    let memory = host.memory();
    ((memory.limit() as f64 * ENROLLING_SHARE) as u64).saturating_sub(memory.claimed())
}

/// Whether this node could hold its part of a gallery twice, as it must during a re-enrolment.
/// The gallery's share of the store is taken to be its share of the prints.
pub async fn check(host: &Host<Shard>, gallery: u32) -> Result<()> {
    let status = host.status();
    let (mut all_prints, mut prints, mut memory) = (0, 0, 0);
    for replica in &status.replicas {
        let Ok(view) = host.read_stale(replica.group) else { continue };
        let contents = view.machine.contents();
        all_prints += contents.totals.prints;
        if replica.group >> 32 == u64::from(gallery) {
            prints += contents.totals.prints;
            memory += contents.resident_bytes();
        }
    }
    let disk = host.store_bytes().await? / all_prints.max(1) * prints;
    let free_disk = status.free_bytes.saturating_sub(status.reserve_bytes);
    for (what, needed, free) in
        [("disk", disk, free_disk), ("memory", memory, enrolment_bytes_available(host))]
    {
        if free < needed {
            return Err(Code::Refused.because(format!(
                "a second generation needs {} MiB of {what}, and {} MiB are free; add shard nodes first",
                needed.div_ceil(1 << 20),
                free >> 20
            )));
        }
    }
    Ok(())
}
