/* launch.h - starting a program under the library, for `phase run` and `phase oom`. */
#ifndef CLI_LAUNCH_H
#define CLI_LAUNCH_H

#include <argp.h>
#include <signal.h>

#include "report/buffer.h"
#include "shim/options.h"

struct launch {
    char **command;
    const char *library;
    struct options options; /* what the user asked for, by flag or by variable */
    struct buffer flags;    /* as given, quoted for a shell */
    sigset_t signal_mask;   /* the one that the program inherits */
    bool ignores_children;  /* so is this: SIGCHLD was ignored */
    bool own_group;         /* the program leads a new process group */
    bool silent;            /* it gets /dev/null for its standard streams, and dumps no core */
};

/* A flag for each variable, --library, and the command. Its input is a zeroed struct launch; parse ARGP_IN_ORDER. */
const struct argp *launch_argp(void);
/* Sets the environment that preloads the library and sends every process's JSON to `report_path`. */
void launch_prepare(struct launch *launch, const char *report_path);
void launch_set_variable(const char *name, const char *value);
/* Exits as a shell would, with 126 or 127, if the program cannot be started. */
pid_t launch_start(const struct launch *launch);
/* Adds those of `numbers` (ending in 0) that we were not told to ignore, and SIGCHLD; then blocks them for sigwait. */
void launch_take_signals(sigset_t *signals, const int *numbers);
/* Ends this process as `signal` would, so that the parent sees the same as without us. */
_Noreturn void launch_die_by(int signal);
/* Appends a blank and `word`, quoted for a shell. */
void launch_quote(struct buffer *out, const char *word);

#endif
