/* options_spelling.c - warns of a misspelt variable. Other software uses the PHASE_ prefix too, so only a name very
 * close to one of ours counts. */
#include <stdio.h>
#include <string.h>

#include "shim/options_values.h"

enum {
    LETTERS_MAX = 24,
    LONG_NAME = 7, /* from this many letters, two slips still point at one name */
};

/* What follows PHASE, without case or underscores: PHASE_Exit_Code gives "exitcode". */
struct letters {
    char text[LETTERS_MAX + 1];
    size_t length;
};

static bool letters_of(const char *entry, struct letters *letters)
{
    for (const char *prefix = "phase_"; *prefix; prefix++, entry++)
        if (value_lower(*entry) != *prefix)
            return false;
    *letters = (struct letters){0};
    for (; *entry && *entry != '='; entry++) {
        if (letters->length == LETTERS_MAX || *entry < ' ' || *entry > '~')
            return false;
        if (*entry != '_')
            letters->text[letters->length++] = value_lower(*entry);
    }
    return true;
}

/* Whether `slips` insertions, deletions, replacements or swaps of neighbours can make the texts equal. */
static bool within_slips(const char *a, const char *b, unsigned slips)
{
    while (*a && *a == *b)
        a++, b++;
    if (*a == *b || slips-- == 0)
        return *a == *b;
    if (!*a || !*b)
        return within_slips(a + (*a != 0), b + (*b != 0), slips);
    return within_slips(a + 1, b, slips) || within_slips(a, b + 1, slips) || within_slips(a + 1, b + 1, slips) ||
           (a[0] == b[1] && a[1] == b[0] && within_slips(a + 2, b + 2, slips));
}

static bool resembles(const struct letters *given, const struct letters *ours)
{
    if (ours->length < LONG_NAME)
        return within_slips(given->text, ours->text, 1);
    /* A longer form counts too, such as PHASE_SUPPRESSIONS. */
    return within_slips(given->text, ours->text, 2) || strncmp(given->text, ours->text, ours->length) == 0;
}

/* Gives NULL when `entry` is one of ours, or nothing like one. */
static const char *intended_name(const char *entry)
{
    struct letters given, ours;
    /* These two are a slip away from PHASE_STATS, but are words that someone meant. */
    if (!letters_of(entry, &given) || value_is(given.text, "state") || value_is(given.text, "status"))
        return NULL;
    const char *intended = NULL;
    for (const struct option_row *row = option_rows; row->name; row++) {
        if (options_value_in(entry, row->name))
            return NULL;
        if (!intended && letters_of(row->name, &ours) && resembles(&given, &ours))
            intended = row->name;
    }
    return intended;
}

void options_find_near_misses(char *const *environment, void (*warn)(const char *line))
{
    for (; environment && *environment; environment++) {
        const char *intended = intended_name(*environment);
        if (!intended)
            continue;
        char line[128];
        snprintf(line, sizeof line, "%.*s is ignored; did you mean %s?", (int)strcspn(*environment, "="), *environment,
                 intended);
        warn(line);
    }
}
