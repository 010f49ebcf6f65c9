/* main.c - picks the subcommand. */
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/commands/commands.h"
#include "shim/options.h"

static const struct command {
    const char *name, *arguments, *purpose;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"run", "[--] PROGRAM...", "Run a program and its children under the leak checker", command_run},
    {"mark", "PID", "Ask a running process for a live report", command_mark},
    {"report", "FILE...", "Merge, filter and convert saved JSON reports", command_report},
    {"diff", "OLD NEW", "Show what grew, and fail on new leaks", command_diff},
    {"oom", "[--] PROGRAM...", "Fail each allocation stack in turn, to test error paths", command_oom},
    {0},
};

static void print_usage(FILE *stream)
{
    (void)fputs("Usage: phase COMMAND [OPTION...] ARGUMENT...\n\n", stream);
    for (const struct command *command = commands; command->name; command++)
        (void)fprintf(stream, "  %-6s %-16s %s\n", command->name, command->arguments, command->purpose);
    (void)fputs("\n`phase COMMAND --help` lists a command's options, and `phase help variables` the library's.\n",
                stream);
}

static int dispatch(int argc, char **argv)
{
    const struct command *command = commands;
    while (command->name && strcmp(command->name, argv[0]) != 0)
        command++;
    if (!command->name)
        cli_fail("\"%s\" is not a command; to check a program, use `phase run %s`, or see `phase --help`", argv[0],
                 argv[0]);
    static char title[sizeof "phase report"]; /* argp shows it as the program's name */
    (void)snprintf(title, sizeof title, "phase %s", command->name);
    argv[0] = title;
    return command->run(argc, argv);
}

static int help(char *topic)
{
    if (!topic) {
        print_usage(stdout);
    } else if (strcmp(topic, "variables") == 0) {
        char *text = cli_must(options_help());
        (void)fputs(text, stdout);
        free(text);
    } else {
        return dispatch(2, (char *[]){topic, "--help", NULL});
    }
    return 0;
}

int main(int argc, char **argv)
{
    argp_err_exit_status = STATUS_TROUBLE;
    if (argc < 2) {
        print_usage(stderr);
        return STATUS_TROUBLE;
    }
    if (strcmp(argv[1], "--version") == 0)
        return puts("phase " PHASE_VERSION) < 0;
    if (strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        return help(argv[2]);
    return dispatch(argc - 1, argv + 1);
}
