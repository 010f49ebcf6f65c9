/* A vfork child shares the parent's heap. Its malloc and _exit, or a failed
 * posix_spawn, must leave the parent's allocator working. */
#include <err.h>
#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void expect_exit(pid_t pid, int code, const char *what)
{
    int status = -1;
    if (pid < 0 || waitpid(pid, &status, 0) < 0 || !WIFEXITED(status) || WEXITSTATUS(status) != code)
        errx(1, "%s child: wait status %#x", what, status);
}

int main(int argc, char **argv)
{
    alarm(40);
    if (argc > 1)
        _exit(5);
    static char *volatile shared;
    /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): deliberate */
    pid_t pid = vfork();
    if (pid == 0) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Vfork): deliberate */
        alarm(20);
        shared = strdup("from the child"); /* not portable, but shells do it */
        _exit(4);
    }
    expect_exit(pid, 4, "vfork");
    char *arguments[] = {argv[0], "child", NULL};
    if (posix_spawn(&pid, "/no/such/program", NULL, NULL, arguments, environ) != ENOENT)
        errx(1, "spawning a missing program did not give ENOENT");
    if (posix_spawn(&pid, "/proc/self/exe", NULL, NULL, arguments, environ))
        errx(1, "posix_spawn failed");
    expect_exit(pid, 5, "spawned");
    char *grown = realloc(shared, 1 << 20);
    if (!grown || strcmp(grown, "from the child") != 0)
        errx(1, "the parent's heap is unusable after the children ended");
    free(grown);
}
