//! Readings of memory from `/proc` and the cgroup's files.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use nix::unistd::Pid;
use procfs::ProcessCGroups;
use procfs::process::{MountInfos, Process};

use super::SharedPages;
use crate::process::process_tree;

/// Version 1 of cgroups writes "no limit" as a number above this.
const UNLIMITED: u64 = 1 << 62;

/// The lowest memory limit of the host's cgroup and those above it. A supervisor may change it during a run.
pub(super) fn cgroup_limit() -> Option<u64> {
    static FILES: LazyLock<Option<Vec<PathBuf>>> = LazyLock::new(|| {
        let host = Process::myself().ok()?;
        Some(limit_files(&host.cgroups().ok()?, &host.mountinfo().ok()?))
    });
    let limits = FILES.iter().flatten().filter_map(|file| fs::read_to_string(file).ok());
    limits.filter_map(|text| text.trim().parse().ok()).filter(|&limit| limit < UNLIMITED).min()
}

fn limit_files(cgroups: &ProcessCGroups, mounts: &MountInfos) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for mount in &mounts.0 {
        for cgroup in &cgroups.0 {
            let has_memory = mount.super_options.contains_key("memory")
                && cgroup.controllers.iter().any(|controller| controller == "memory");
            let name = match mount.fs_type.as_str() {
                "cgroup2" if cgroup.hierarchy == 0 => "memory.max",
                "cgroup" if has_memory => "memory.limit_in_bytes",
                _ => continue,
            };
            // A container may be shown only its own part of the hierarchy.
            if let Ok(own) = Path::new(&cgroup.pathname).strip_prefix(&mount.root) {
                files.extend(own.ancestors().map(|group| mount.mount_point.join(group).join(name)));
            }
        }
    }
    files
}

pub(super) fn held_by_host() -> u64 {
    Process::myself().ok().and_then(|host| resident(&host)).unwrap_or(0)
}

pub(super) fn held_by_tree(pid: Pid, shared: SharedPages) -> u64 {
    let tree = process_tree(pid.as_raw());
    let is_split = shared == SharedPages::Once && tree.len() > 1;
    let held =
        |process| is_split.then(|| proportional(process)).flatten().or_else(|| resident(process));
    tree.iter().filter_map(held).sum()
}

/// Mapped files are left out, since the kernel can drop their pages.
fn resident(process: &Process) -> Option<u64> {
    let status = process.status().ok()?;
    Some((status.rssanon? + status.rssshmem?) << 10)
}

/// The same, with each shared page split among the processes that map it. The kernel has to visit every page.
fn proportional(process: &Process) -> Option<u64> {
    let rollup = process.smaps_rollup().ok()?.memory_map_rollup;
    let sizes = &rollup.0.first()?.extension.map;
    Some(sizes.get("Pss_Anon")? + sizes.get("Pss_Shmem")?)
}

#[cfg(test)]
mod tests {
    use procfs::FromBufRead;

    use super::*;

    fn files(cgroups: &str, mounts: &str) -> Vec<PathBuf> {
        let cgroups = ProcessCGroups::from_buf_read(cgroups.as_bytes()).unwrap();
        limit_files(&cgroups, &MountInfos::from_buf_read(mounts.as_bytes()).unwrap())
    }

    #[test]
    fn a_service_is_bound_by_its_slices_too() {
        let found = files("0::/a.slice/b.service", "9 1 0:9 / /cg rw - cgroup2 cgroup2 rw");
        let expected =
            ["/cg/a.slice/b.service/memory.max", "/cg/a.slice/memory.max", "/cg/memory.max"];
        assert_eq!(found, expected.map(Path::new));
    }

    #[test]
    fn a_container_on_version_1_finds_its_limit_at_the_mount() {
        let mounts = "8 1 0:8 /docker/a /cg/cpu ro - cgroup cgroup rw,cpu
9 1 0:9 /docker/a /cg/memory ro - cgroup cgroup rw,memory";
        let found = files("4:memory:/docker/a\n1:cpu:/docker/a\n0::/", mounts);
        assert_eq!(found, [Path::new("/cg/memory/memory.limit_in_bytes")]);
    }
}
