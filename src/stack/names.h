/* names.h - phase names, interned as small ids. Id 0 is no name.
 *
 * Always: memory is bounded. Long names are cut, and names past the limit share one id. */
#ifndef STACK_NAMES_H
#define STACK_NAMES_H

#include "os/base.h"

enum { NAME_LENGTH_MAX = 255, NAMES_MAX = 4096 };

/* NULL gets a name too. */
uint16_t name_intern(const char *text);
/* NULL for id 0. */
const char *name_text(uint16_t name);

/* Whether phases of this name release their blocks in bulk, so that dropping one inside them is no leak. */
void name_note_discarding(uint16_t name);
bool name_is_discarding(uint16_t name);

#endif
