/* Another preloaded library may wrap mmap(), open() and the like with code that
 * allocates. The allocator must neither deadlock nor recurse for ever in them. */
#include <err.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void bookkeeping(void)
{
    static __thread int depth;
    if (++depth > 20) {
        static const char message[] = "wrapped_syscalls: allocator recursed into a wrapper\n";
        syscall(SYS_write, 2, message, sizeof message - 1);
        _exit(1);
    }
    free(calloc(1, 32));
    depth--;
}

void *mmap(void *address, size_t length, int prot, int flags, int fd, off_t offset)
{
    bookkeeping();
    return (void *)syscall(SYS_mmap, address, length, prot, flags, fd, offset);
}

int open(const char *path, int flags, mode_t mode)
{
    enum { CURRENT_DIRECTORY = -100 };
    bookkeeping();
    return syscall(SYS_openat, CURRENT_DIRECTORY, path, flags, mode);
}

static void early(void)
{
    alarm(40);
}
__attribute__((section(".preinit_array"), used)) static void (*run_early)(void) = early;

int main(void)
{
    for (size_t size = 16; size <= 256 << 20; size *= 2) {
        void *p = malloc(size);
        if (!p)
            errx(1, "malloc(%zu) failed", size);
        free(p);
    }
}
