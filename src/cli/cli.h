/* cli.h - what every subcommand of `phase` shares: messages, exit statuses and the reading of values.
 *
 * Includes point down this list:
 *   commands/  one file for each subcommand
 *   process/   starting, following and asking the programs that are checked
 *   write/     the formats, and where they go; page/ has the HTML report's own parts
 *   read/      from JSON to one gathering of many processes' reports, filtered or compared */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include <argp.h>
#include <stdbool.h>
#include <stdint.h>

enum { STATUS_FOUND = 1, STATUS_TROUBLE = 2 };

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

#endif
