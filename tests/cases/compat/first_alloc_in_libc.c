/* The first allocation may come before any constructor, from inside atexit(),
 * pthread_atfork(), pthread_setspecific() or dlsym(), with libc's lock held. */
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void nothing(void) {}

/* The loops overflow libc's static tables, which makes it call the allocator. */
static void early(int argc, char **argv)
{
    pthread_key_t key;
    alarm(argc > 1 ? 20 : 40);
    for (int i = 0; argc > 1 && i < 100; i++) {
        if (!strcmp(argv[1], "atexit"))
            atexit(nothing);
        else if (!strcmp(argv[1], "pthread_atfork"))
            pthread_atfork(nothing, nothing, nothing);
        else if (!strcmp(argv[1], "dlsym"))
            (void)dlsym(NULL, "no such name");
        else if (pthread_key_create(&key, NULL) || pthread_setspecific(key, argv))
            _exit(1);
    }
}
__attribute__((section(".preinit_array"), used)) static void (*run_early)(int, char **) = early;

int main(int argc, char **argv)
{
    static const char *const modes[] = {"atexit", "pthread_setspecific", "dlsym", "pthread_atfork"};
    free(malloc(100));
    for (int i = 0; argc == 1 && i < 4; i++) {
        pid_t pid = fork();
        if (pid == 0) {
            execl("/proc/self/exe", argv[0], modes[i], NULL);
            _exit(127);
        }
        int status = -1;
        if (pid < 0 || waitpid(pid, &status, 0) < 0 || status)
            errx(1, "first allocation inside %s failed (wait status %d)", modes[i], status);
    }
}
