/* witness.h - tells a signal that was sent to our whole process group from one that was sent to us alone.
 *
 * The kernel does not say which it was. So an idle child stays in the group, and is asked whether it got the signal. */
#ifndef CLI_WITNESS_H
#define CLI_WITNESS_H

#include <stdbool.h>

/* `command` is the tail of our own arguments. Call with the signals of interest blocked. */
void witness_start(char **command);
/* Each signal is seen once. */
bool witness_saw(int number);
void witness_stop(void);

#endif
