//! Small file systems of a test's own. Mounting them needs root.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

const IMAGE: &str = "ext4.img";

/// Unmounts when dropped.
pub struct Mounted {
    point: PathBuf,
    scratch: tempfile::TempDir,
}

impl Mounted {
    pub fn tmpfs() -> Self {
        Self::new(&["-t", "tmpfs", "-o", "size=8m", "tmpfs"], |_| {})
    }

    pub fn ext4() -> Self {
        Self::ext4_from(|image| {
            File::create(image).unwrap().set_len(24 << 20).unwrap();
            run(Command::new("mkfs.ext4").args(["-q", "-b", "4096"]).arg(image));
        })
    }

    /// What an idle ext4 would hold after a power cut now: a copy of its device, which has
    /// nothing that is only in the page cache.
    pub fn after_power_cut(&self) -> Self {
        Self::ext4_from(|image| _ = fs::copy(self.scratch.path().join(IMAGE), image).unwrap())
    }

    fn ext4_from(make_image: impl FnOnce(&Path)) -> Self {
        // The journal is not committed unasked, as that could happen during a copy.
        Self::new(&["-o", "loop,commit=600", IMAGE], |scratch| make_image(&scratch.join(IMAGE)))
    }

    fn new(source: &[&str], prepare: impl FnOnce(&Path)) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let point = scratch.path().join("mounted");
        fs::create_dir(&point).unwrap();
        prepare(scratch.path());
        run(Command::new("mount").current_dir(&scratch).args(source).arg(&point));
        Self { point, scratch }
    }
}

impl AsRef<Path> for Mounted {
    fn as_ref(&self) -> &Path {
        &self.point
    }
}

impl Drop for Mounted {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.point).status();
    }
}

fn run(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}
