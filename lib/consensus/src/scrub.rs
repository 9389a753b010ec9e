//! Finds damage in data that nothing else reads, while the other replicas are still whole.

use std::time::{Duration, Instant};

use crate::Result;
use crate::disk::{Reader, with_prefix};
use crate::stored::KINDS;

/// After each stretch of reading it rests nine times as long.
const STRETCH: Duration = Duration::from_millis(20);

/// Reads every value of a store, which checks its checksum.
pub fn read_everything(disk: &dyn Reader) -> Result<()> {
    let mut began = Instant::now();
    for keys in KINDS.map(|kind| with_prefix(vec![kind])) {
        let mut next = Some(keys.start);
        // A scan for each stretch, since a long one would keep deleted files on the disk.
        while let Some(from) = next.take() {
            disk.scan(from..keys.end.clone(), &mut |key, _| {
                if began.elapsed() > STRETCH {
                    next = Some([key, &[0]].concat());
                }
                Ok(next.is_none())
            })?;
            if next.is_some() {
                std::thread::sleep(9 * STRETCH);
                began = Instant::now();
            }
        }
    }
    Ok(())
}
