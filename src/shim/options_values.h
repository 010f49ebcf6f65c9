/* options_values.h - reads the keywords, numbers and units that options are made of.
 *
 * Each function takes a whole value, ignores case and surrounding blanks, and returns false for anything else. They are
 * written out because strtoull and strcasecmp use the locale and errno, which the first malloc may not touch. */
#ifndef SHIM_OPTIONS_VALUES_H
#define SHIM_OPTIONS_VALUES_H

#include "shim/options.h"

static inline char value_lower(char letter)
{
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

bool value_is_blank(const char *text);
bool value_is(const char *text, const char *keyword);
/* `keywords` ends with NULL. Gives the position of the one that matches. */
bool value_keyword(const char *text, const char *const *keywords, unsigned *position);
/* 1, on, yes or true; 0, off, no, false or none. */
bool value_switch(const char *text, bool *on);
bool value_count(const char *text, unsigned least, unsigned most, unsigned *count);
/* 4096, 64M, 1.5 GiB. Every unit is a power of 1024. */
bool value_bytes(const char *text, uint64_t *bytes);
/* 500ms, 30s, 1h30m. A bare number is seconds. */
bool value_milliseconds(const char *text, uint64_t *milliseconds);
/* USR2, SIGUSR2, RTMIN+1, 12: only a signal that is free to be given a new meaning. */
bool value_signal(const char *text, unsigned *signal);
bool value_failure(const char *text, struct fail_option *failure);

#endif
