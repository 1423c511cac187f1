//! Telling that the machine has been restarted, and so may have lost writes that were not synced.

/// Differs after each start of the machine. `None` where the system does not say.
pub(crate) fn boot() -> Option<String> {
    let id = if cfg!(target_os = "linux") {
        std::fs::read("/proc/sys/kernel/random/boot_id").ok()?
    } else if cfg!(target_os = "macos") {
        let mut sysctl = std::process::Command::new("/usr/sbin/sysctl");
        sysctl.args(["-n", "kern.bootsessionuuid"]).output().ok()?.stdout
    } else {
        return None;
    };
    String::from_utf8(id).ok().filter(|id| !id.is_empty())
}
