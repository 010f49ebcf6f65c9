/* sys.h - raw system calls.
 *
 * They bypass libc, so they keep errno, are not cancellation points, and never enter another preloaded library's
 * wrappers. Failure is a negative errno. */
#ifndef OS_SYS_H
#define OS_SYS_H

#include "os/cpu.h"

#include <signal.h>
#include <sys/syscall.h>

#define SYSCALL(...) SYSCALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYSCALL_PADDED(name, a, b, c, d, e, f, ...) \
    cpu_syscall(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* Set once the program has put itself under a seccomp filter. From then on we make only the calls that glibc's own
 * malloc makes. */
extern HIDDEN bool sys_sandboxed;

/* glibc's two private signals. Programs can neither block nor catch them, and setuid waits for the second. */
enum { SIGNAL_CANCEL = 32, SIGNAL_SETXID = 33 };

typedef uint64_t signal_set;

INLINE signal_set signal_bit(int number)
{
    return (signal_set)1 << (number - 1);
}

/* Both return the mask that was in force. */
signal_set sys_set_signal_mask(signal_set mask);
signal_set sys_block_signals(void);

/* The kernel's struct sigaction. */
struct signal_action {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    signal_set mask;
};

struct signal_action sys_signal_action(int number);
/* Installs `handler` with every other signal blocked, on the alternate stack if there is one. */
bool sys_catch_signal(int number, void (*handler)(int, siginfo_t *, void *));
/* Sends one of our threads a signal that carries `value`. */
int sys_signal_thread(int thread, int number, uintptr_t value);

/* Whether the page that holds `address` can be read now. */
bool sys_readable(uintptr_t address);

/* False under a seccomp filter that would kill us for that call, as systemd's usual one does. */
bool sys_allows_mincore(void);

uint64_t sys_milliseconds(void);

/* Sleeps while *word == expected. A negative timeout is none. */
void sys_wait(const void *word, uint32_t expected, int timeout_ms);
void sys_wake(const void *word, int threads);

/* Close-on-exec; a file that it creates is private to the user. */
int sys_open(const char *path, int flags);
void sys_close(int descriptor);
/* Return 0 or a negative errno; an early end of file is -EPIPE. */
int sys_write_all(int descriptor, const void *data, size_t size);
int sys_read_all(int descriptor, void *data, size_t size);
/* Reads the start of a file as a string, and returns its length: 0 on failure. */
size_t sys_read_file(const char *path, char *text, size_t size);

#endif
