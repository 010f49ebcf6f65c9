#include "shim/options.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "unit.h"

static struct options options;
static char error[256];

static bool parse_all(char *const *environment)
{
    options = (struct options){0};
    error[0] = '\0';
    return options_parse(&options, environment, error, sizeof error);
}

#define PARSE(...) parse_all((char *[]){__VA_ARGS__, NULL})

static bool parse(const char *name, const char *value)
{
    static char entry[2 * OPTION_TEXT_MAX];
    snprintf(entry, sizeof entry, "%s=%s", name, value);
    return PARSE(entry);
}

#define EXPECT(name, value, field, expected)       \
    do {                                           \
        assert_true(parse(name, value));           \
        assert_int_equal(options.field, expected); \
    } while (0)

static void expect_one_line_about(const char *name)
{
    assert_memory_equal(error, name, strlen(name));
    assert_null(strpbrk(error, "\r\n\033"));
}

static void refuse_each(const char *name, const char *const *values)
{
    for (; *values; values++) {
        if (parse(name, *values))
            fail_msg("%s=%s was accepted", name, *values);
        expect_one_line_about(name);
    }
}

#define REFUSE(name, ...) refuse_each(name, (const char *[]){__VA_ARGS__, NULL})

static void missing_empty_and_blank_values_give_the_defaults(void **state)
{
    (void)state;
    static const struct options defaults = {.stacks = 16, .fail.seed = 1};
    assert_true(parse_all(NULL));
    assert_memory_equal(&options, &defaults, sizeof options);
    for (const struct option_row *row = option_rows; row->name; row++) {
        const char *values[] = {"", " \t\r", row->preset ? row->preset : ""};
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            assert_true(parse(row->name, values[i]));
            assert_memory_equal(&options, &defaults, sizeof options);
        }
    }
}

static void keywords_ignore_case_and_blanks(void **state)
{
    (void)state;
    EXPECT("PHASE_STRATEGY", " Arena\r", strategy, STRATEGY_ARENA);
    EXPECT("PHASE_STRATEGY", "DEBUG", strategy, STRATEGY_DEBUG);
    EXPECT("PHASE_STRATEGY", "guard", strategy, STRATEGY_GUARD);
    EXPECT("PHASE_LEAKS", "ALL", leaks, LEAKS_ALL);
    EXPECT("PHASE_LEAKS", "0", leaks, LEAKS_OFF);
    EXPECT("PHASE_LEAKS", "on", leaks, LEAKS_LOST);
    EXPECT("PHASE_FORMAT", "Json", format, FORMAT_JSON);
    EXPECT("PHASE_BAD_FREE", "report ", bad_free, BAD_FREE_REPORT);
    EXPECT("PHASE_STATS", "Yes", stats, true);
    EXPECT("PHASE_HELP", "true", help, true);
    REFUSE("PHASE_STRATEGY", "poo", "pools", "po ol", "pool,debug", "pool\nx");
    REFUSE("PHASE_STATS", "2", "maybe");
}

static void counts_keep_to_their_range(void **state)
{
    (void)state;
    EXPECT("PHASE_STACKS", "1", stacks, 1);
    EXPECT("PHASE_STACKS", " 128 ", stacks, 128);
    EXPECT("PHASE_STACKS", "Off", stacks, 0);
    EXPECT("PHASE_STACKS", "0", stacks, 0);
    EXPECT("PHASE_EXITCODE", "255", exitcode, 255);
    REFUSE("PHASE_STACKS", "129", "-1", "1.5", "1 6", "16x", "4294967312", "18446744073709551632");
    REFUSE("PHASE_EXITCODE", "0", "256");
}

static void sizes_take_the_usual_units(void **state)
{
    (void)state;
    EXPECT("PHASE_LIMIT", "4096", limit, 4096);
    EXPECT("PHASE_LIMIT", "512kb", limit, 512 << 10);
    EXPECT("PHASE_LIMIT", "64M", limit, 64 << 20);
    EXPECT("PHASE_LIMIT", "128Mi", limit, 128 << 20);
    EXPECT("PHASE_LIMIT", "1.5 GiB", limit, 3ULL << 29);
    EXPECT("PHASE_LIMIT", ".5T", limit, 1ULL << 39);
    REFUSE("PHASE_LIMIT", "0", "0.1", "M", ".", "-1M", "1,5G", "64MM", "1e9", "16777216T", "18446744073709551616");
}

static void times_take_units_and_sums(void **state)
{
    (void)state;
    EXPECT("PHASE_INTERVAL", "250ms", interval_ms, 250);
    EXPECT("PHASE_INTERVAL", "30", interval_ms, 30000);
    EXPECT("PHASE_INTERVAL", "0.5S", interval_ms, 500);
    EXPECT("PHASE_INTERVAL", "10 min", interval_ms, 600000);
    EXPECT("PHASE_INTERVAL", "1h30m", interval_ms, 5400000);
    EXPECT("PHASE_INTERVAL", "2 days", interval_ms, 172800000);
    EXPECT("PHASE_INTERVAL", "Request", interval_ms, UINT64_MAX);
    REFUSE("PHASE_INTERVAL", "0", "0.1ms", "1h30", "s", "1 month", "-5s", "18446744073709551615ms");
}

static void only_a_spare_signal_serves(void **state)
{
    (void)state;
    EXPECT("PHASE_SIGNAL", "usr2", signal, SIGUSR2);
    EXPECT("PHASE_SIGNAL", "SIGUSR1", signal, SIGUSR1);
    EXPECT("PHASE_SIGNAL", "12", signal, 12);
    EXPECT("PHASE_SIGNAL", "io", signal, SIGIO);
    EXPECT("PHASE_SIGNAL", "RTMIN", signal, SIGRTMIN);
    EXPECT("PHASE_SIGNAL", "RTMIN+1", signal, SIGRTMIN + 1);
    EXPECT("PHASE_SIGNAL", "SIGRTMAX - 2", signal, SIGRTMAX - 2);
    REFUSE("PHASE_SIGNAL", "KILL", "9", "STOP", "SEGV", "ABRT", "CHLD", "PIPE", "0", "32", "33", "65", "SIG", "USR3",
           "RTMIN-1", "RTMIN+31", "RTMAX+1", "RTMIN+");
}

static void expect_failure(const char *value, unsigned kind, uint64_t number, uint64_t seed)
{
    EXPECT("PHASE_FAIL", value, fail.kind, kind);
    assert_int_equal(options.fail.number, number);
    assert_int_equal(options.fail.seed, seed);
}

static void failures_have_four_forms(void **state)
{
    (void)state;
    expect_failure("7", FAIL_NTH, 7, 1);
    expect_failure("7+", FAIL_FROM_NTH, 7, 1);
    expect_failure("100 %", FAIL_SHARE, 1000000, 1);
    expect_failure("0.5%:42", FAIL_SHARE, 5000, 42);
    expect_failure("Stack:3", FAIL_NTH_STACK, 3, 1);
    REFUSE("PHASE_FAIL", "0", "0+", "0%", "101%", "0.00001%", "1%:", "1.5", "7:1", "stack", "stack:0", "stack:1+");
}

static void paths_are_kept_whole_or_refused(void **state)
{
    (void)state;
    assert_true(parse("PHASE_REPORT", " a=b %p "));
    assert_string_equal(options.report, " a=b %p ");
    char path[OPTION_TEXT_MAX + 1] = {0};
    memset(path, 'x', OPTION_TEXT_MAX);
    REFUSE("PHASE_SUPPRESS", path);
    assert_non_null(strstr(error, "x...\" is not valid: expected a path"));
    assert_true(parse("PHASE_SUPPRESS", path + 1));
    assert_string_equal(options.suppress, path + 1);
}

static void fixed_needs_a_limit(void **state)
{
    (void)state;
    assert_false(PARSE("PHASE_STRATEGY=fixed"));
    assert_non_null(strstr(error, "PHASE_LIMIT"));
    assert_true(PARSE("PHASE_STRATEGY=fixed", "PHASE_LIMIT=1M"));
    assert_int_equal(options.strategy, STRATEGY_FIXED);
}

static void the_first_entry_of_exactly_that_name_counts(void **state)
{
    (void)state;
    assert_true(PARSE("PHASE_STACKS", "PHASE_STACKS_X=1", "PHASE_STACKS=2", "PHASE_STACKS=3"));
    assert_int_equal(options.stacks, 2);
}

static char warning[128];

static void keep_warning(const char *line)
{
    snprintf(warning, sizeof warning, "%s", line);
}

static const char *warning_for(char *entry)
{
    warning[0] = '\0';
    options_find_near_misses((char *[]){"HOME=/", entry, NULL}, keep_warning);
    return warning;
}

static void only_a_near_miss_gets_a_warning(void **state)
{
    (void)state;
    assert_string_equal(warning_for("PHASE_STACK=4"), "PHASE_STACK is ignored; did you mean PHASE_STACKS?");
    assert_non_null(strstr(warning_for("PHASE_EXIT_CODE=1"), "mean PHASE_EXITCODE?"));
    assert_non_null(strstr(warning_for("PHASE_STARTEGY=x"), "mean PHASE_STRATEGY?"));
    assert_non_null(strstr(warning_for("PHASE_SUPPRESSIONS=x"), "mean PHASE_SUPPRESS?"));
    assert_non_null(strstr(warning_for("phase_leaks=off"), "mean PHASE_LEAKS?"));
    char *quiet[] = {"PHASE_STATS=1", "PHASE_HOST=x",  "PHASE_FILE=x", "PHASE_STAGE=x",
                     "PHASE_STATE=x", "PHASE_STATUS=", "PHASE_=x",     "PHASE"};
    for (size_t i = 0; i < COUNT_OF(quiet); i++)
        assert_string_equal(warning_for(quiet[i]), "");
}

static void relative_paths_are_anchored_in_the_same_array(void **state)
{
    (void)state;
    char folder[] = "/tmp/100%p-XXXXXX", home[OPTION_TEXT_MAX], expected[128];
    char *entries[] = {"PHASE_REPORT=out.%p", "PHASE_SUPPRESS=known", NULL}, **saved = environ;
    assert_non_null(getcwd(home, sizeof home));
    assert_non_null(mkdtemp(folder));
    assert_true(parse_all(entries));
    assert_int_equal(chdir(folder), 0);
    environ = entries;
    options_anchor_paths(&options);
    options_anchor_paths(&options); /* an absolute path stays as it is */
    environ = saved;
    assert_int_equal(chdir(home) | rmdir(folder), 0);

    snprintf(expected, sizeof expected, "PHASE_REPORT=/tmp/100%%%%p-%s/out.%%p", strchr(folder, '-') + 1);
    assert_string_equal(entries[0], expected);
    assert_string_equal(options.report, strchr(expected, '/'));
    snprintf(expected, sizeof expected, "PHASE_SUPPRESS=%s/known", folder);
    assert_string_equal(entries[1], expected);
}

static void a_path_too_long_to_anchor_stays_relative(void **state)
{
    (void)state;
    options = (struct options){0};
    memset(options.report, 'x', OPTION_TEXT_MAX - 1);
    options_anchor_paths(&options);
    assert_int_equal(strspn(options.report, "x"), OPTION_TEXT_MAX - 1);
}

static void help_lists_every_row(void **state)
{
    (void)state;
    char *help = options_help();
    for (const struct option_row *row = option_rows; row->name; row++)
        assert_true(strstr(help, row->name) && strstr(help, row->accepts) && strstr(help, row->help));
    assert_int_equal(help[strlen(help) - 1], '\n');
    free(help);
}

static void the_manual_has_the_same_table(void **state)
{
    (void)state;
    FILE *manual = fopen("docs/options.md", "r");
    assert_non_null(manual);
    const struct option_row *row = option_rows;
    for (char line[512], expected[512]; fgets(line, sizeof line, manual);) {
        if (strncmp(line, "| `PHASE_", strlen("| `PHASE_")) != 0)
            continue;
        assert_non_null(row->name);
        snprintf(expected, sizeof expected, "| `%s` | %s | %s | %s |\n", row->name, row->accepts,
                 row->preset ? row->preset : "unset", row->help);
        assert_string_equal(line, expected);
        row++;
    }
    assert_null(row->name);
    fclose(manual);
}

static void printed_quantities_read_back(void **state)
{
    (void)state;
    uint64_t seed = unit_seed();
    for (int round = 0; round < 2000; round++) {
        char text[64];
        unsigned long whole = 1 + unit_random(&seed, 100000), quarters = unit_random(&seed, 4);
        unsigned long unit = unit_random(&seed, 4), minutes = unit_random(&seed, 60);
        snprintf(text, sizeof text, "%lu.%02lu%c", whole, quarters * 25, "KmGt"[unit]);
        EXPECT("PHASE_LIMIT", text, limit, (whole * 4 + quarters) << (8 + 10 * unit));
        snprintf(text, sizeof text, "%luh %lum %lums", whole, minutes, quarters);
        EXPECT("PHASE_INTERVAL", text, interval_ms, (whole * 60 + minutes) * 60000 + quarters);
    }
}

static void add_noise(char *text, size_t size, uint64_t *seed)
{
    static const char *const pieces[] = {"0",   "1",     "9",     "64",    "4294967296", "18446744073709551615",
                                         ".",   " ",     "+",     "-",     "%",          ":",
                                         "\n",  "stack", "m",     "s",     "T",          "off",
                                         "SIG", "RTMIN", "RTMAX", "fixed", "_",          "="};
    for (uint64_t count = unit_random(seed, 6); count > 0; count--) {
        char byte[] = {(char)(1 + unit_random(seed, 255)), '\0'};
        size_t length = strlen(text);
        snprintf(text + length, size - length, "%s",
                 unit_random(seed, 8) ? pieces[unit_random(seed, COUNT_OF(pieces))] : byte);
    }
}

static void any_value_is_in_range_or_gets_one_line(void **state)
{
    (void)state;
    uint64_t seed = unit_seed(), rows = 1;
    while (option_rows[rows].name)
        rows++;
    for (int round = 0; round < 100000; round++) {
        const char *name = option_rows[unit_random(&seed, rows)].name;
        char text[160] = "";
        add_noise(text, sizeof text, &seed);
        if (parse(name, text)) {
            assert_true(options.stacks <= 128 && options.exitcode <= 255 && options.signal <= 64);
            assert_true(options.limit <= 1ULL << 62 && options.interval_ms <= 1ULL << 62);
            assert_int_equal(options.fail.kind == FAIL_NEVER, options.fail.number == 0);
            assert_true(options.fail.kind != FAIL_SHARE || options.fail.number <= 1000000);
        } else {
            expect_one_line_about(name);
        }
        snprintf(text, sizeof text, "%.*s", (int)unit_random(&seed, 16), name);
        add_noise(text, sizeof text, &seed);
        assert_null(strchr(warning_for(text), '\n'));
    }
}

static void an_error_is_cut_to_its_buffer(void **state)
{
    (void)state;
    for (size_t size = 0; size < 40; size++) {
        memset(error, '#', sizeof error);
        assert_false(options_parse(&options, (char *[]){"PHASE_STACKS=many", NULL}, error, size));
        assert_int_equal(error[size], '#');
        assert_true(size == 0 || strlen(error) == size - 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(missing_empty_and_blank_values_give_the_defaults),
        cmocka_unit_test(keywords_ignore_case_and_blanks),
        cmocka_unit_test(counts_keep_to_their_range),
        cmocka_unit_test(sizes_take_the_usual_units),
        cmocka_unit_test(times_take_units_and_sums),
        cmocka_unit_test(only_a_spare_signal_serves),
        cmocka_unit_test(failures_have_four_forms),
        cmocka_unit_test(paths_are_kept_whole_or_refused),
        cmocka_unit_test(fixed_needs_a_limit),
        cmocka_unit_test(the_first_entry_of_exactly_that_name_counts),
        cmocka_unit_test(only_a_near_miss_gets_a_warning),
        cmocka_unit_test(relative_paths_are_anchored_in_the_same_array),
        cmocka_unit_test(a_path_too_long_to_anchor_stays_relative),
        cmocka_unit_test(help_lists_every_row),
        cmocka_unit_test(the_manual_has_the_same_table),
        cmocka_unit_test(printed_quantities_read_back),
        cmocka_unit_test(any_value_is_in_range_or_gets_one_line),
        cmocka_unit_test(an_error_is_cut_to_its_buffer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
