/* options.h - the PHASE_ variables: one table drives parsing, PHASE_HELP and the command's flags.
 *
 * Context: options_parse runs inside the first malloc, perhaps before libc's constructors. It allocates nothing, uses
 *          no stdio or locale, makes no system call and needs little stack. */
#ifndef SHIM_OPTIONS_H
#define SHIM_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum strategy { STRATEGY_POOL, STRATEGY_ARENA, STRATEGY_FIXED, STRATEGY_DEBUG, STRATEGY_GUARD };
enum leak_mode { LEAKS_LOST, LEAKS_ALL, LEAKS_OFF };
enum format { FORMAT_TEXT, FORMAT_JSON };
enum bad_free_mode { BAD_FREE_ABORT, BAD_FREE_REPORT };

enum { OPTION_TEXT_MAX = 4096 };

struct fail_option {
    enum {
        FAIL_NEVER,
        FAIL_NTH,       /* N */
        FAIL_FROM_NTH,  /* N+ */
        FAIL_SHARE,     /* 1%, or 0.5%:SEED */
        FAIL_NTH_STACK, /* stack:N, the first allocation from the Nth distinct stack */
    } kind;
    uint64_t number; /* N, counted from 1; or the share in parts per million */
    uint64_t seed;   /* 1 unless given */
};

/* Zero, or an empty string, means unset. */
struct options {
    enum strategy strategy;
    unsigned stacks; /* 0 is off */
    enum leak_mode leaks;
    enum format format;
    enum bad_free_mode bad_free;
    unsigned exitcode, signal;
    uint64_t interval_ms, limit;
    struct fail_option fail;
    bool stats, help;
    char report[OPTION_TEXT_MAX], suppress[OPTION_TEXT_MAX], only[OPTION_TEXT_MAX];
};

/* PHASE_INTERVAL=request: listen for `phase mark`, with no timer. */
#define OPTION_INTERVAL_REQUEST UINT64_MAX

struct option_row {
    const char *name;    /* "PHASE_BAD_FREE" */
    const char *accepts; /* "abort or report"; completes "expected ..." */
    const char *preset;  /* the default, as text that goes through `parse`; NULL for unset */
    const char *help;
    bool (*parse)(struct options *options, const char *value);
    bool is_switch; /* on or off, so its flag needs no value */
};

/* Ends with a row whose name is NULL. */
extern const struct option_row option_rows[];

/* The text after `name=` when `entry` sets that variable; otherwise NULL. */
const char *options_value_in(const char *entry, const char *name);

/* Fills a zeroed `options` from `environment`, which may be NULL. On a bad value, returns false with one line, without
 * a newline, in `error`. */
bool options_parse(struct options *options, char *const *environment, char *error, size_t error_size);

/* The rest runs from the library's constructor, and may allocate. */

/* Calls `warn` with one line for each PHASE_ name that is a near miss of one of ours. */
void options_find_near_misses(char *const *environment, void (*warn)(const char *line));
/* Makes the relative paths absolute, in `options` and in the environment that descendants inherit. */
void options_anchor_paths(struct options *options);
/* The text of PHASE_HELP, for the caller to free. */
char *options_help(void);

#endif
