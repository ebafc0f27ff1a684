//! A folder or a file that behaves as a file system of its own.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::wire::Operation;

/// Far above the numbers that a kernel or a host's table gives to its own file systems.
const FIRST_MINOR: u32 = 9000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mount {
    /// Absolute, as the world's processes see it, and with no link in it.
    pub path: PathBuf,
    pub is_file: bool,
    /// The type, as a mount table spells it.
    pub kind: String,
    pub read_only: bool,
    /// The kinds of call that always fail, each with its errno.
    pub refuses: Vec<(Operation, i32)>,
}

impl Mount {
    /// The minor device number of a plan's mount at this index. The major number is 0.
    pub fn minor(index: usize) -> u32 {
        FIRST_MINOR + index as u32
    }

    pub(super) fn refusal(&self, operation: Operation) -> Option<i32> {
        self.refuses.iter().find(|(refused, _)| *refused == operation).map(|(_, errno)| *errno)
    }

    /// The number by which `statfs` names the type, or 0 for a type that we do not know.
    pub(super) fn magic(&self) -> u64 {
        match self.kind.split('.').next().unwrap_or_default() {
            "9p" => 0x0102_1997,
            "btrfs" => 0x9123_683e,
            "ceph" => 0x00c3_6400,
            "cifs" => 0xff53_4d42,
            "drvfs" | "wslfs" => 0x5346_4846,
            "ecryptfs" => 0xf15f,
            "exfat" => 0x2011_bab0,
            "ext2" | "ext3" | "ext4" => 0xef53,
            "f2fs" => 0xf2f5_2010,
            "fuse" | "fuseblk" | "virtiofs" => 0x6573_5546,
            "iso9660" => 0x9660,
            "lustre" => 0x0bd0_0bd0,
            "msdos" | "vfat" => 0x4d44,
            "nfs" | "nfs4" => 0x6969,
            "ntfs" => 0x5346_544e,
            "ntfs3" => 0x7366_746e,
            "overlay" => 0x794c_7630,
            "ramfs" => 0x8584_58f6,
            "smb3" => 0xfe53_4d42,
            "squashfs" => 0x7371_7368,
            "tmpfs" => 0x0102_1994,
            "vboxsf" => 0x786f_4256,
            "xfs" => 0x5846_5342,
            "zfs" => 0x2fc1_2fc1,
            _ => 0,
        }
    }
}
