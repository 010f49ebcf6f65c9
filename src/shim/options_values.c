#include "shim/options_values.h"

#include <signal.h>
#include <string.h>

enum {
    MILLION = 1000000,
    /* The kernel's range starts at 32, but glibc keeps two signals for its threads. */
    FIRST_RESERVED_SIGNAL = 32,
    FIRST_REALTIME_SIGNAL = 34,
    LAST_SIGNAL = 64,
};

/* Far beyond any real size or time, and low enough that callers can add to it freely. */
static const uint64_t quantity_max = UINT64_C(1) << 62;

struct decimal {
    uint64_t whole, millionths;
};

struct unit {
    uint64_t scale;
    const char *spellings[6]; /* longest first, since the first that fits is taken */
};

static const struct unit byte_units[] = {
    {UINT64_C(1) << 10, {"kib", "kb", "ki", "k"}},
    {UINT64_C(1) << 20, {"mib", "mb", "mi", "m"}},
    {UINT64_C(1) << 30, {"gib", "gb", "gi", "g"}},
    {UINT64_C(1) << 40, {"tib", "tb", "ti", "t"}},
    {1, {"bytes", "b", ""}},
    {0},
};

static const struct unit time_units[] = {
    {1, {"milliseconds", "millisecond", "msec", "ms"}},
    {1000, {"seconds", "second", "secs", "sec", "s"}},
    {60000, {"minutes", "minute", "mins", "min", "m"}},
    {3600000, {"hours", "hour", "hrs", "hr", "h"}},
    {86400000, {"days", "day", "d"}},
    {0},
};

/* Each take_ function skips blanks, and moves `*text` past what it reads only when it succeeds. */

static const char *after_blanks(const char *text)
{
    while (*text == ' ' || (*text >= '\t' && *text <= '\r'))
        text++;
    return text;
}

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static bool take_word(const char **text, const char *word)
{
    const char *at = after_blanks(*text);
    for (; *word; word++, at++)
        if (value_lower(*at) != value_lower(*word))
            return false;
    *text = at;
    return true;
}

static bool take_integer(const char **text, uint64_t *integer)
{
    const char *at = after_blanks(*text);
    if (!is_digit(*at))
        return false;
    for (*integer = 0; is_digit(*at); at++)
        if (__builtin_mul_overflow(*integer, 10, integer) || __builtin_add_overflow(*integer, *at - '0', integer))
            return false;
    *text = at;
    return true;
}

static bool take_decimal(const char **text, struct decimal *number)
{
    const char *at = after_blanks(*text);
    *number = (struct decimal){0};
    if (!(at[0] == '.' && is_digit(at[1])) && !take_integer(&at, &number->whole))
        return false;
    if (*at == '.') {
        at++;
        for (uint64_t weight = MILLION / 10; is_digit(*at); at++, weight /= 10)
            number->millionths += weight * (uint64_t)(*at - '0');
    }
    *text = at;
    return true;
}

static bool take_unit(const char **text, const struct unit *units, uint64_t *scale)
{
    for (; units->scale; units++)
        for (const char *const *spelling = units->spellings; *spelling; spelling++)
            if (take_word(text, *spelling)) {
                *scale = units->scale;
                return true;
            }
    return false;
}

/* Adds number * scale to `*total`, rounded down. */
static bool add_scaled(uint64_t *total, struct decimal number, uint64_t scale)
{
    if (number.whole > quantity_max / scale)
        return false;
    *total += number.whole * scale + number.millionths * scale / MILLION;
    return *total <= quantity_max;
}

bool value_is_blank(const char *text)
{
    return *after_blanks(text) == '\0';
}

bool value_is(const char *text, const char *keyword)
{
    return take_word(&text, keyword) && value_is_blank(text);
}

bool value_keyword(const char *text, const char *const *keywords, unsigned *position)
{
    for (*position = 0; keywords[*position]; ++*position)
        if (value_is(text, keywords[*position]))
            return true;
    return false;
}

bool value_switch(const char *text, bool *on)
{
    static const char *const yes[] = {"1", "on", "yes", "true", NULL};
    static const char *const no[] = {"0", "off", "no", "false", "none", NULL};
    unsigned position;
    *on = value_keyword(text, yes, &position);
    return *on || value_keyword(text, no, &position);
}

bool value_count(const char *text, unsigned least, unsigned most, unsigned *count)
{
    uint64_t integer;
    if (!take_integer(&text, &integer) || !value_is_blank(text) || integer < least || integer > most)
        return false;
    *count = (unsigned)integer;
    return true;
}

bool value_bytes(const char *text, uint64_t *bytes)
{
    struct decimal number;
    uint64_t scale;
    *bytes = 0;
    return take_decimal(&text, &number) && take_unit(&text, byte_units, &scale) && value_is_blank(text) &&
           add_scaled(bytes, number, scale) && *bytes > 0;
}

bool value_milliseconds(const char *text, uint64_t *milliseconds)
{
    *milliseconds = 0;
    for (bool first = true; !value_is_blank(text); first = false) {
        struct decimal number;
        uint64_t scale = 1000;
        if (!take_decimal(&text, &number))
            return false;
        /* "1h30" could mean minutes or seconds, so only a lone number may go without its unit. */
        bool lone = first && value_is_blank(text);
        if (!(lone || take_unit(&text, time_units, &scale)) || !add_scaled(milliseconds, number, scale))
            return false;
    }
    return *milliseconds > 0;
}

/* Reads what follows RTMIN or RTMAX: nothing, or `sign` and a distance. */
static bool realtime_distance(const char *text, const char *sign, unsigned *distance)
{
    *distance = 0;
    return value_is_blank(text) ||
           (take_word(&text, sign) && value_count(text, 0, LAST_SIGNAL - FIRST_REALTIME_SIGNAL, distance));
}

/* Gives 0 for text that names no signal. */
static unsigned signal_named(const char *text)
{
    unsigned number;
    if (value_count(text, 1, LAST_SIGNAL, &number))
        return number;
    take_word(&text, "SIG");
    if (take_word(&text, "RTMIN"))
        return realtime_distance(text, "+", &number) ? FIRST_REALTIME_SIGNAL + number : 0;
    if (take_word(&text, "RTMAX"))
        return realtime_distance(text, "-", &number) ? LAST_SIGNAL - number : 0;
    for (number = 1; number < FIRST_RESERVED_SIGNAL; number++)
        if (value_is(text, sigabbrev_np((int)number)))
            return number;
    return value_is(text, "IO") ? SIGIO : 0; /* glibc knows it as POLL */
}

bool value_signal(const char *text, unsigned *signal)
{
    switch (*signal = signal_named(text)) {
    case 0:
    /* No handler can have these. */
    case SIGKILL:
    case SIGSTOP:
    case FIRST_RESERVED_SIGNAL:
    case FIRST_RESERVED_SIGNAL + 1:
    /* These tell a program what it did itself: a handler of ours would hide a crash, or repeat it for ever. */
    case SIGABRT:
    case SIGBUS:
    case SIGFPE:
    case SIGILL:
    case SIGSEGV:
    case SIGSYS:
    case SIGTRAP:
    /* Writing a report can raise these, which would ask for another. */
    case SIGCHLD:
    case SIGPIPE:
    case SIGXFSZ:
        return false;
    default:
        return true;
    }
}

static bool take_share(const char **text, struct fail_option *failure)
{
    const char *at = *text;
    struct decimal percent;
    failure->number = 0;
    if (!take_decimal(&at, &percent) || !take_word(&at, "%") || !add_scaled(&failure->number, percent, MILLION / 100) ||
        failure->number > MILLION || (take_word(&at, ":") && !take_integer(&at, &failure->seed)))
        return false;
    *text = at;
    return true;
}

bool value_failure(const char *text, struct fail_option *failure)
{
    if (take_share(&text, failure)) {
        failure->kind = FAIL_SHARE;
    } else if (take_word(&text, "stack")) {
        failure->kind = FAIL_NTH_STACK;
        if (!take_word(&text, ":") || !take_integer(&text, &failure->number))
            return false;
    } else if (take_integer(&text, &failure->number)) {
        failure->kind = take_word(&text, "+") ? FAIL_FROM_NTH : FAIL_NTH;
    } else {
        return false;
    }
    return failure->number > 0 && value_is_blank(text);
}
