#include "os/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

bool sys_sandboxed;

signal_set sys_set_signal_mask(signal_set mask)
{
    signal_set before = 0;
    SYSCALL(rt_sigprocmask, SIG_SETMASK, &mask, &before, sizeof mask);
    return before;
}

signal_set sys_block_signals(void)
{
    /* Blocked, the signals that a fault raises would kill the process without running its handler. */
    signal_set faults = signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGSYS);
    return sys_set_signal_mask(~(faults | signal_bit(SIGNAL_SETXID)));
}

struct signal_action sys_signal_action(int number)
{
    struct signal_action action = {0};
    SYSCALL(rt_sigaction, number, NULL, &action, sizeof(signal_set));
    return action;
}

CPU_DEFINE_SIGNAL_RETURN(sys_signal_return);

bool sys_catch_signal(int number, void (*handler)(int, siginfo_t *, void *))
{
    enum { HAS_RESTORER = 0x04000000 };
    struct signal_action action = {handler, SA_SIGINFO | SA_RESTART | SA_ONSTACK | HAS_RESTORER, sys_signal_return,
                                   ~(signal_bit(SIGSEGV) | signal_bit(SIGBUS))};
    return SYSCALL(rt_sigaction, number, &action, NULL, sizeof(signal_set)) == 0;
}

int sys_signal_thread(int thread, int number, uintptr_t value)
{
    siginfo_t info = {.si_signo = number, .si_code = SI_QUEUE};
    info.si_pid = (pid_t)SYSCALL(getpid);
    info.si_ptr = (void *)value;
    return (int)SYSCALL(rt_tgsigqueueinfo, info.si_pid, thread, number, &info);
}

bool sys_readable(uintptr_t address)
{
    /* The kernel copies the mask in before it rejects the operation, and sandboxes allow this call. */
    return address >= PAGE && SYSCALL(rt_sigprocmask, -1, align_down(address, 8), NULL, sizeof(signal_set)) != -EFAULT;
}

/* A filter cannot be read, so a copy of the process tries the call, with no core dump and no signal to its parent. */
static bool survives_mincore(void)
{
    int status = -1;
    long copy = SYSCALL(clone, 0);
    if (copy == 0) {
        sys_set_signal_mask(~(signal_set)0);
        SYSCALL(prctl, PR_SET_DUMPABLE, 0);
        SYSCALL(mincore);
        SYSCALL(exit_group, 0);
    }
    while (copy > 0 && SYSCALL(wait4, copy, &status, __WCLONE) == -EINTR)
        continue;
    return status == 0;
}

bool sys_allows_mincore(void)
{
    static enum { UNKNOWN, ALLOWED, FORBIDDEN } answer;
    if (answer == UNKNOWN)
        answer = SYSCALL(prctl, PR_GET_SECCOMP) <= 0 || survives_mincore() ? ALLOWED : FORBIDDEN;
    return answer == ALLOWED;
}

uint64_t sys_milliseconds(void)
{
    struct timespec now = {0};
    SYSCALL(clock_gettime, CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void sys_wait(const void *word, uint32_t expected, int timeout_ms)
{
    struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000L};
    SYSCALL(futex, word, FUTEX_WAIT_PRIVATE, expected, timeout_ms < 0 ? NULL : &timeout);
}

void sys_wake(const void *word, int threads)
{
    SYSCALL(futex, word, FUTEX_WAKE_PRIVATE, threads);
}

int sys_open(const char *path, int flags)
{
    return (int)SYSCALL(openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOCTTY, 0600);
}

void sys_close(int descriptor)
{
    if (descriptor >= 0)
        SYSCALL(close, descriptor);
}

static int transfer_all(long call, short readiness, int descriptor, uintptr_t data, size_t size)
{
    enum { PATIENCE_MS = 10000 }; /* for a descriptor that the program made non-blocking */
    while (size) {
        long done = cpu_syscall(call, descriptor, (long)data, (long)size, 0, 0, 0);
        if (done == -EINTR)
            continue;
        if (done == -EAGAIN && SYSCALL(poll, (&(struct pollfd){descriptor, readiness, 0}), 1, PATIENCE_MS) != 0)
            continue;
        if (done <= 0)
            return done ? (int)done : -EPIPE;
        data += (size_t)done;
        size -= (size_t)done;
    }
    return 0;
}

int sys_write_all(int descriptor, const void *data, size_t size)
{
    return transfer_all(SYS_write, POLLOUT, descriptor, (uintptr_t)data, size);
}

int sys_read_all(int descriptor, void *data, size_t size)
{
    return transfer_all(SYS_read, POLLIN, descriptor, (uintptr_t)data, size);
}

size_t sys_read_file(const char *path, char *text, size_t size)
{
    int descriptor = sys_open(path, O_RDONLY);
    long length = descriptor < 0 ? 0 : SYSCALL(read, descriptor, text, size - 1);
    sys_close(descriptor);
    length = length < 0 ? 0 : length;
    text[length] = '\0';
    return (size_t)length;
}
