//! Keeps small what would otherwise grow for as long as the service runs.

use super::Service;
use crate::db::Work;
use crate::{files, probe};

/// What cannot be tidied now is tidied after a later job.
pub async fn after(service: &Service, work: &Work) {
    if matches!(work, Work::Tip)
        && let Err(error) = service.repo.compact().await
    {
        tracing::warn!(error = format!("{error:#}"), "Could not pack the mirror");
    }
    release_memory();
}

/// No build can ask for room while the database cannot so much as start a job.
pub async fn make_room_if_full(service: &Service) {
    let folder = service.config.work_folder();
    if files::is_disk_full(folder) {
        probe::make_room(folder).await;
    }
}

/// glibc would hold on to what a large corpus or a flood of output needed, for as long as the service
/// idles.
pub fn release_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: they take no pointer, and touch only memory that has been freed.
    unsafe {
        // Left to itself it raises this, and keeps large buffers where trimming does not reach.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        libc::malloc_trim(0);
    }
}
