//! The time from opening a store to serving all its shards, beside a plain read of as many bytes.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::node::Node;
use crate::report::Report;

pub async fn measure(node: Node, report: &mut Report) -> Result<()> {
    report.section("Restart, with nothing of the store in the page cache");
    let (shards, (prints, resident)) = (node.shards.len() as u64, node.size().await?);
    let folder = node.close().await;
    let entries = fs::read_dir(folder.join("store"))?;
    let files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;

    forget(&files)?;
    let (start, mut unread, mut buffer) = (Instant::now(), resident as usize, vec![0; 4 << 20]);
    for path in &files {
        let mut file = File::open(path)?;
        while unread > 0
            && let length @ 1.. = file.read(&mut buffer)?
        {
            unread = unread.saturating_sub(length);
        }
    }
    report.figure("read_index_s", start.elapsed().as_secs_f64());

    forget(&files)?;
    let start = Instant::now();
    let node = Node::open(folder, shards)?;
    while !node.service.host().is_ready() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    report.figure("restart_s", start.elapsed().as_secs_f64());
    report.ratio("restart_vs_read", "restart_s", "read_index_s");
    ensure!(node.size().await?.0 == prints, "the restart lost prints");
    node.close().await;
    Ok(())
}

/// Drops the files from the page cache. Only Linux does.
fn forget(files: &[PathBuf]) -> io::Result<()> {
    for path in files {
        let file = File::open(path)?;
        file.sync_all()?;
        #[cfg(target_os = "linux")]
        rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed)?;
    }
    Ok(())
}
