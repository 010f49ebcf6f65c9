#include "cli/process/inbox.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "os/report_file.h"

static char *folder, *path;
static int descriptor = -1;
static struct buffer unread;

/* The file has a folder of its own, so that a process which outlives us cannot make it again. A child that
 * changes user can write to it, but only by knowing its random name. */
const char *inbox_open(void)
{
    char parent[PATH_MAX];
    const char *wanted = getenv("TMPDIR");
    folder = cli_format("%s/phase-XXXXXX", wanted && realpath(wanted, parent) ? parent : P_tmpdir);
    if (!mkdtemp(folder))
        cli_fail("cannot make %s: %s", folder, strerror(errno));
    path = cli_format("%s/XXXXXX" REPORT_FILE_OF_COMMAND, folder);
    (void)atexit(inbox_remove);
    descriptor = mkostemps(path, sizeof REPORT_FILE_OF_COMMAND - 1, O_CLOEXEC);
    if (descriptor < 0 || fchmod(descriptor, 0622) != 0 || chmod(folder, 0711) != 0)
        cli_fail("cannot make %s: %s", path, strerror(errno));
    return path;
}

const char *inbox_name(void)
{
    return basename(path);
}

bool inbox_read(struct loader *loader)
{
    char chunk[65536];
    bool any = false;
    for (ssize_t length; (length = read(descriptor, chunk, sizeof chunk)) > 0; any = true) {
        const char *newline = memrchr(chunk, '\n', (size_t)length);
        size_t whole = newline ? (size_t)(newline + 1 - chunk) : 0;
        buffer_add(&unread, chunk, whole);
        if (whole) {
            load_text(loader, cli_must(unread.failed ? NULL : unread.bytes), unread.length);
            buffer_free(&unread);
        }
        buffer_add(&unread, chunk + whole, (size_t)length - whole);
    }
    /* A server that reports on a timer would fill the disk. */
    if (any)
        fallocate(descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, lseek(descriptor, 0, SEEK_CUR));
    return any;
}

void inbox_drain(struct loader *loader)
{
    inbox_read(loader);
    load_text(loader, buffer_text(&unread), unread.failed ? 0 : unread.length);
    buffer_free(&unread);
    if (ftruncate(descriptor, 0) == 0)
        lseek(descriptor, 0, SEEK_SET);
}

void inbox_remove(void)
{
    unlink(path);
    rmdir(folder);
}
