//! The little process control that the standard library lacks.

use std::{
    os::unix::process::CommandExt,
    process::{Child, Command},
};

/// Has the child killed when this thread ends, so that a killed parent leaves no one holding locks.
pub fn end_with_us(command: &mut Command) -> &mut Command {
    // SAFETY: prctl is safe to call between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        })
    }
}

/// Each step frees and asks for the same large blocks, which glibc would hand back to the kernel
/// and fault in again.
pub fn keep_freed_memory() {
    // SAFETY: mallopt only changes thresholds.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 128 << 20);
    }
}

/// The child must not have been waited for, or its id could be another's by now.
pub fn ask_to_stop(child: &Child) {
    // SAFETY: kill touches no memory.
    unsafe { libc::kill(child.id() as libc::pid_t, libc::SIGTERM) };
}

/// It leaves the child to be waited for, so that its id stays its own.
pub fn has_ended(child: &Child) -> bool {
    // SAFETY: all zeros are a valid siginfo_t, which waitid fills only if the child has ended.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
        libc::waitid(libc::P_PID, child.id(), &mut info, flags) != 0 || info.si_pid() != 0
    }
}

/// Ends the process group that the child leads. It must not have been waited for.
pub fn kill_group(child: &Child) {
    // SAFETY: killpg touches no memory.
    unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) };
}

/// Skips libtorch's destructors, which unregister thousands of operators one by one.
pub fn exit_at_once(status: u8) -> ! {
    _ = std::io::Write::flush(&mut std::io::stdout());
    // SAFETY: _exit touches no memory.
    unsafe { libc::_exit(status.into()) }
}
