//! How much memory this process may use.

use std::fs::read_to_string;
use std::path::Path;

/// The machine's memory, or the lowest limit on this process's control group or any above it.
/// Only Linux tells, and elsewhere it is `u64::MAX`.
pub fn machine_memory() -> u64 {
    memory_under(Path::new("/"))
}

fn memory_under(root: &Path) -> u64 {
    let read = |path: &Path| read_to_string(root.join(path)).unwrap_or_default();
    let number = |text: &str| text.split_whitespace().next()?.parse::<u64>().ok();
    let meminfo = read(Path::new("proc/meminfo"));
    let total = meminfo.lines().find_map(|line| number(line.strip_prefix("MemTotal:")?));
    let mut limits = Vec::from_iter(total.map(|kib| kib << 10));
    // A line is `id:controllers:path`, and in version 2 it names no controllers.
    for line in read(Path::new("proc/self/cgroup")).lines() {
        let [_, controllers, group] = line.splitn(3, ':').collect::<Vec<_>>()[..] else { continue };
        let (mount, file) = match controllers {
            "" => ("sys/fs/cgroup", "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => {
                ("sys/fs/cgroup/memory", "memory.limit_in_bytes")
            }
            _ => continue,
        };
        // A container may see its own group as the root, which is the last of the ancestors.
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        limits.extend(groups.filter_map(|it| number(&read(&Path::new(mount).join(it).join(file)))));
    }
    limits.into_iter().min().unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn memory(groups: &str, limits: &[(&str, &str)]) -> u64 {
        let root = tempfile::TempDir::new().unwrap();
        let limits = limits.iter().map(|&(file, text)| (format!("sys/fs/cgroup/{file}"), text));
        let proc =
            [("proc/meminfo".into(), "MemTotal:  8 kB\n"), ("proc/self/cgroup".into(), groups)];
        for (file, text) in limits.chain(proc) {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        memory_under(root.path())
    }

    #[test]
    fn the_lowest_limit_counts_in_either_version_of_control_groups() {
        assert_eq!(memory("0::/\n", &[("memory.max", "max\n")]), 8192);
        assert_eq!(memory("0::/\n", &[("memory.max", "4096\n")]), 4096);
        let nested = [("a/memory.max", "1000\n"), ("a/b/memory.max", "max\n")];
        assert_eq!(memory("0::/a/b\n", &nested), 1000);
        let version_1 = [("memory/memory.limit_in_bytes", "2000\n")];
        assert_eq!(memory("5:cpu:/\n4:memory:/docker/abc\n", &version_1), 2000);
    }
}
