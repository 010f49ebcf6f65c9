/* Noticing when the program takes rights away from itself: a seccomp filter, another user, root folder or
 * namespace. */
#include "check/compose.h"
#include "check/own.h"
#include "check/settings.h"
#include "check/sink.h"
#include "os/sys.h"
#include "shim/interrupt.h"
#include "shim/live.h"
#include "shim/next.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ARGUMENTS = 6 };

int capset(cap_user_header_t header, cap_user_data_t data); /* glibc has it, but no header for it */

DECLARE_NEXT(prctl)
DECLARE_NEXT(syscall)

/* libseccomp first probes the kernel with calls that lack a filter. */
static bool installs_filter(long number, const long *arguments)
{
    if (number == SYS_prctl)
        return (int)arguments[0] == PR_SET_SECCOMP && (arguments[1] == SECCOMP_MODE_STRICT || arguments[2]);
    return number == SYS_seccomp && (((unsigned)arguments[0] == SECCOMP_SET_MODE_STRICT && !(unsigned)arguments[1]) ||
                                     ((unsigned)arguments[0] == SECCOMP_SET_MODE_FILTER && arguments[2]));
}

/* Afterwards any call of ours may be fatal, even the one that would ask. So we say our last word first. */
static COLD void enter_sandbox(void)
{
    live_stop_listening();
    interrupt_stop();
    sink_keep_file_open();
    if (check_settings.report_path)
        compose_message(REPORT_UNCHECKED, "the process is putting itself under a seccomp filter");
    sys_sandboxed = true;
}

/* Whether the kernel refuses this call to a process with a second thread, or applies it to one thread only. glibc
 * aborts when setuid and its kin succeed in some threads and fail in others, so ours must have the caller's rights. */
static bool needs_one_thread(long number, const long *arguments)
{
    enum { JOINED_ALONE = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWTIME };
    if (number == SYS_unshare)
        return arguments[0] & (CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM);
    if (number == SYS_setns)
        return !(int)arguments[1] || arguments[1] & JOINED_ALONE;
    if (number == SYS_prctl)
        return (int)arguments[0] == PR_SET_KEEPCAPS || (int)arguments[0] == PR_SET_SECUREBITS;
    return number == SYS_capset;
}

static bool pause_listening(long number, const long *arguments)
{
    return unlikely(needs_one_thread(number, arguments)) && !sys_sandboxed && live_stop_listening();
}

static void resume_listening(void)
{
    int error = errno;
    /* With its children bound for another pid namespace, a process can start no thread: clone says EINVAL. */
    struct stat own = {0}, children = {0};
    SYSCALL(stat, "/proc/thread-self/ns/pid", &own);
    SYSCALL(stat, "/proc/thread-self/ns/pid_for_children", &children);
    if (own.st_ino == children.st_ino)
        live_start();
    errno = error;
}

static long pass_on(long number, bool as_prctl, va_list list)
{
    long a[ARGUMENTS + 1] = {number};
    for (size_t i = 1; i <= (as_prctl ? 4 : ARGUMENTS); i++)
        a[i] = va_arg(list, long); /* NOLINT(clang-analyzer-valist.Uninitialized) */
    bool entering = !sys_sandboxed && (as_prctl ? installs_filter(SYS_prctl, a) : installs_filter(number, a + 1));
    if (unlikely(entering))
        enter_sandbox();
    bool paused = as_prctl ? pause_listening(SYS_prctl, a) : pause_listening(number, a + 1);
    long result = as_prctl ? NEXT(prctl)((int)a[0], a[1], a[2], a[3], a[4])
                           : NEXT(syscall)(a[0], a[1], a[2], a[3], a[4], a[5], a[6]);
    if (unlikely(paused))
        resume_listening();
    if (unlikely(entering) && result == -1) {
        int error = errno;
        sys_sandboxed = false;
        interrupt_start();
        live_start();
        errno = error;
    }
    return result;
}

EXPORT int prctl(int option, ...)
{
    va_list list;
    va_start(list, option);
    long result = pass_on(option, true, list);
    va_end(list);
    return (int)result;
}

EXPORT long syscall(long number, ...)
{
    va_list list;
    va_start(list, number);
    long result = pass_on(number, false, list);
    va_end(list);
    return result;
}

/* The last arguments are those that needs_one_thread reads. */
#define WITHOUT_LISTENER(function, parameters, arguments, ...)                 \
    DECLARE_NEXT(function)                                                     \
    EXPORT int function parameters                                             \
    {                                                                          \
        bool paused = pause_listening(SYS_##function, (long[2]){__VA_ARGS__}); \
        int result = NEXT(function) arguments;                                 \
        if (paused)                                                            \
            resume_listening();                                                \
        return result;                                                         \
    }

WITHOUT_LISTENER(unshare, (int flags), (flags), flags)
WITHOUT_LISTENER(setns, (int descriptor, int kinds), (descriptor, kinds), descriptor, kinds)
WITHOUT_LISTENER(capset, (cap_user_header_t header, cap_user_data_t data), (header, data), 0)

/* After these, the process may no longer be able to open its report file. */
#define KEEPING_REPORT_FILE(function, parameters, arguments)                      \
    DECLARE_NEXT(function)                                                        \
    EXPORT int function parameters                                                \
    {                                                                             \
        sink_keep_file_open();                                                    \
        return NEXT(function) arguments; /* NOLINT(bugprone-macro-parentheses) */ \
    }

KEEPING_REPORT_FILE(setuid, (uid_t user), (user))
KEEPING_REPORT_FILE(seteuid, (uid_t user), (user))
KEEPING_REPORT_FILE(setreuid, (uid_t real, uid_t effective), (real, effective))
KEEPING_REPORT_FILE(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved))
KEEPING_REPORT_FILE(chroot, (const char *folder), (folder))

DECLARE_NEXT(mincore)

/* Before 1.8, libunwind tries this call as we start it, and does without. An inherited filter may make that fatal. */
EXPORT int mincore(void *start, size_t size, unsigned char *resident)
{
    if (!thread_mode.own)
        return NEXT(mincore)(start, size, resident);
    errno = ENOSYS;
    return -1;
}
