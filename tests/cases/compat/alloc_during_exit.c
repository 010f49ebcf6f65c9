/* The heap must stay usable after every destructor has run: the final stdio
 * flush and threads that are still running go on using it. */
#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *kept;
static atomic_long rounds;

static void *worker(void *unused)
{
    for (;; rounds++) {
        size_t size = 16 << rounds % 14;
        free(memset(malloc(size), 1, size));
        usleep(100);
    }
    return unused;
}

static ssize_t last_flush(void *cookie, const char *data, size_t size)
{
    (void)cookie, (void)data;
    for (long target = rounds + 30; rounds < target;)
        usleep(1000);
    if (!(kept = realloc(kept, 1 << 20)) || strcmp(kept, "kept") != 0) {
        warnx("the heap was unusable at the end of exit");
        _exit(1);
    }
    free(kept);
    return size;
}

int main(void)
{
    alarm(40);
    pthread_t thread;
    kept = strdup("kept");
    FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = last_flush});
    if (!stream || fputc('x', stream) == EOF || pthread_create(&thread, NULL, worker, NULL))
        errx(1, "cannot set up");
}
