/* commands.h - the subcommands. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

/* Each takes the arguments from its own name on, and returns the exit status. */
int command_run(int argc, char **argv);
int command_mark(int argc, char **argv);
int command_report(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_oom(int argc, char **argv);

#endif
