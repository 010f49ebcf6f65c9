/* A process that sandboxes itself allows only the system calls it knows malloc
 * to make. The allocator must manage with those of glibc's malloc and rt_sigprocmask,
 * at exit too. */
#include <err.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ALLOW(name) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void refused(int number, siginfo_t *info, void *context)
{
    char line[80];
    (void)number, (void)context;
    int length = snprintf(line, sizeof line, "seccomp_sandbox: system call %d was made\n", info->si_syscall);
    syscall(SYS_write, 2, line, length);
    syscall(SYS_exit_group, 1);
}

int main(void)
{
    alarm(40);
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(brk),
        ALLOW(mmap),
        ALLOW(munmap),
        ALLOW(mremap),
        ALLOW(mprotect),
        ALLOW(madvise),
        ALLOW(futex),
        ALLOW(clock_gettime),
        ALLOW(rt_sigprocmask),
        ALLOW(write),
        ALLOW(exit_group),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    struct sigaction action = {.sa_sigaction = refused, .sa_flags = SA_SIGINFO};
    free(malloc(1));
    if (sigaction(SIGSYS, &action, NULL) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        err(1, "cannot install the filter");
    for (size_t size = 16; size <= 16 << 20; size *= 4) {
        void *block[8];
        for (int i = 0; i < 8; i++)
            if (!(block[i] = malloc(size)))
                errx(1, "malloc(%zu) failed in the sandbox", size);
        for (int i = 0; i < 8; i++)
            free(block[i]);
    }
    return 0;
}
