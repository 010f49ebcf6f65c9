/* Noticing when the program takes rights away from itself: a seccomp filter, another user, another root folder. */
#include "check/compose.h"
#include "check/settings.h"
#include "check/sink.h"
#include "os/sys.h"
#include "shim/live.h"
#include "shim/next.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { ARGUMENTS = 6 };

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
    sink_keep_file_open();
    if (check_settings.report_path)
        compose_message(REPORT_UNCHECKED, "the process is putting itself under a seccomp filter");
    sys_sandboxed = true;
}

static long pass_on(long number, bool as_prctl, va_list list)
{
    long a[ARGUMENTS + 1] = {number};
    for (size_t i = 1; i <= (as_prctl ? 4 : ARGUMENTS); i++)
        a[i] = va_arg(list, long); /* NOLINT(clang-analyzer-valist.Uninitialized) */
    bool entering = !sys_sandboxed && (as_prctl ? installs_filter(SYS_prctl, a) : installs_filter(number, a + 1));
    if (unlikely(entering))
        enter_sandbox();
    long result = as_prctl ? NEXT(prctl)((int)a[0], a[1], a[2], a[3], a[4])
                           : NEXT(syscall)(a[0], a[1], a[2], a[3], a[4], a[5], a[6]);
    if (unlikely(entering) && result == -1) {
        int error = errno;
        sys_sandboxed = false;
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

/* After these, the process may no longer be able to open its report file. */
#define KEEPING_REPORT_FILE(function, parameters, arguments) \
    DECLARE_NEXT(function)                                   \
    EXPORT int function parameters                           \
    {                                                        \
        sink_keep_file_open();                               \
        return NEXT(function) arguments;                     \
    }

KEEPING_REPORT_FILE(setuid, (uid_t user), (user))
KEEPING_REPORT_FILE(seteuid, (uid_t user), (user))
KEEPING_REPORT_FILE(setreuid, (uid_t real, uid_t effective), (real, effective))
KEEPING_REPORT_FILE(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved))
KEEPING_REPORT_FILE(chroot, (const char *folder), (folder))
