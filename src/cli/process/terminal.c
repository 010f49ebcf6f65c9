#include "cli/process/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static int terminal(void)
{
    static int descriptor = -1;
    if (descriptor < 0)
        descriptor = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return descriptor;
}

bool terminal_serves(pid_t group)
{
    if (tcgetpgrp(terminal()) != group)
        return false;
    /* Every group outside our pid namespace reads as 0, but only the foreground may read. */
    return group > 0 || (group == 0 && (read(terminal(), &(char){0}, 0) == 0 || errno != EIO));
}

bool terminal_pass(pid_t from, pid_t to)
{
    if (!terminal_serves(from) || tcsetpgrp(terminal(), to) != 0)
        return false;
    kill(to == getpgrp() ? 0 : -to, SIGCONT); /* as a container's first process, -to would mean everyone */
    return true;
}
