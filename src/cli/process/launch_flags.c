/* launch_flags.c - a flag for each row of the options table: PHASE_BAD_FREE is --bad-free. A flag sets its variable,
 * and the library's own parser judges the result. */
#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/process/launch.h"
#include "report/report.h"

enum { KEY_LIBRARY = 256, KEY_FIRST_ROW };

static struct buffer flags; /* of struct argp_option; first the table's rows, in order */

void launch_quote(struct buffer *out, const char *word)
{
    bool plain = *word != '\0';
    bool printable = true;
    for (const unsigned char *at = (const unsigned char *)word; *at; at++) {
        plain &= isalnum(*at) || strchr("%+,-./:=@_", *at);
        printable &= !iscntrl(*at);
    }
    if (plain) {
        buffer_format(out, " %s", word);
        return;
    }
    buffer_put(out, printable ? " '" : " $'");
    for (const unsigned char *at = (const unsigned char *)word; *at; at++) {
        if (!printable && (!isprint(*at) || *at == '\'' || *at == '\\'))
            buffer_format(out, "\\x%02x", *at);
        else if (*at == '\'')
            buffer_put(out, "'\\''");
        else
            buffer_add(out, at, 1);
    }
    buffer_put(out, "'");
}

static void remember_flag(struct launch *launch, const char *name, const char *value)
{
    char *flag = cli_format("--%s=%s", name, value);
    launch_quote(&launch->flags, flag);
    free(flag);
}

static void set_flag(struct launch *launch, const char *name, const struct option_row *row, const char *value)
{
    if (value[strspn(value, " \t")] && !row->parse(&(struct options){0}, value))
        cli_fail("--%s \"%s\" is not valid: expected %s", name, value, row->accepts);
    launch_set_variable(row->name, value);
    remember_flag(launch, name, value);
}

/* One message now is better than one from every process. */
static void check_options(struct launch *launch)
{
    char error[2 * PATH_MAX];
    struct report_filter *filter = cli_must(report_filter_new());
    if (!options_parse(&launch->options, environ, error, sizeof error) ||
        (launch->options.suppress[0] &&
         !report_filter_suppress_file(filter, launch->options.suppress, error, sizeof error)))
        cli_fail("%s", error);
    report_filter_free(filter);
}

static error_t parse(int key, char *value, struct argp_state *state)
{
    struct launch *launch = state->input;
    size_t row = (size_t)key - KEY_FIRST_ROW;
    if (key == ARGP_KEY_ARG) {
        launch->command = &state->argv[state->next - 1];
        state->next = state->argc;
    } else if (key == ARGP_KEY_END) {
        if (!launch->command)
            argp_error(state, "no program was given");
        check_options(launch);
    } else if (key == KEY_LIBRARY) {
        launch->library = value;
        remember_flag(launch, "library", value);
    } else if (row < BUFFER_COUNT(&flags, struct argp_option)) {
        set_flag(launch, BUFFER_ITEMS(&flags, struct argp_option)[row].name, &option_rows[row], value ? value : "1");
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static struct argp_option flag_of(const struct option_row *row)
{
    if (strcmp(row->name, "PHASE_HELP") == 0) /* --help is ours */
        return (struct argp_option){.name = "", .flags = OPTION_DOC | OPTION_HIDDEN};
    char *name = cli_format("%s", row->name + strlen("PHASE_"));
    for (char *at = name; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower(*at));
    return (struct argp_option){
        .name = name,
        .key = KEY_FIRST_ROW + (int)(row - option_rows),
        .arg = "VALUE",
        .flags = row->is_switch ? OPTION_ARG_OPTIONAL : 0,
        .doc = cli_format("%s (%s; default: %s)", row->help, row->accepts, row->preset ? row->preset : "unset"),
    };
}

const struct argp *launch_argp(void)
{
    static const struct argp_option last[] = {
        {"library", KEY_LIBRARY, "FILE", 0, "The libphase.so to preload (default: the one installed with phase)", 0},
        {0}};
    static struct argp argp = {.parser = parse};
    for (const struct option_row *row = option_rows; row->name; row++) {
        struct argp_option flag = flag_of(row);
        buffer_add(&flags, &flag, sizeof flag);
    }
    buffer_add(&flags, last, sizeof last);
    argp.options = cli_must(flags.failed ? NULL : flags.bytes);
    return &argp;
}
