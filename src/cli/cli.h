/* cli.h - what every subcommand of `phase` shares: messages, exit statuses and output. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include <argp.h>
#include <stdint.h>

#include "report/buffer.h"

enum { STATUS_FOUND = 1, STATUS_TROUBLE = 2 };

/* Each takes the arguments from its own name on, and returns the exit status. */
int command_run(int argc, char **argv);
int command_mark(int argc, char **argv);
int command_report(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_oom(int argc, char **argv);

/* One line on standard error. Names in it stay text. */
__attribute__((format(printf, 1, 2))) void cli_say(const char *format, ...);
/* The same, then exits with argp_err_exit_status. */
__attribute__((format(printf, 1, 2))) _Noreturn void cli_fail(const char *format, ...);
/* Fails when an allocation gave NULL. */
__attribute__((returns_nonnull)) void *cli_must(const void *pointer);
/* For the caller to free. */
__attribute__((format(printf, 1, 2), returns_nonnull)) char *cli_format(const char *format, ...);
/* Fails, naming `what`, unless `text` is a whole number in the range. */
uint64_t cli_number(const char *what, const char *text, uint64_t least, uint64_t most);
/* The same for a time such as 500ms or 10s. A bare number is seconds. */
int cli_milliseconds(const char *what, const char *text);
int64_t cli_now_ms(void);

bool cli_wants_colour(int descriptor);
/* Writes and frees `bytes`. False with errno set. */
bool cli_write(int descriptor, struct buffer *bytes);
/* The same to standard output (NULL or "-") or to a file, which is replaced whole or not at all. Fails on an error. */
void cli_save(const char *path, struct buffer *bytes);

#endif
