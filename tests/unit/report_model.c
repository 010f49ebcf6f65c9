/* Merging, filtering and writing reports, on frames that are named by hand. */
#include "unit.h"

#include <dirent.h>
#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#include "report/elf_file.h"
#include "report/escape.h"
#include "report/model.h"

static char error[256];

static struct report *new_report(enum report_event event)
{
    return report_new(event, &(struct report_process){.pid = 42, .time = 951827696.25, .program = "app"});
}

static struct report_stack *one_frame(struct report *report, const char *function, uint32_t line, uint64_t offset)
{
    struct report_frame frame = {
        .function = function, .file = "/src/unit.c", .module = "/src/libunit.so", .line = line, .offset = offset};
    struct buffer frames = {0};
    buffer_add_pointer(&frames, report_intern_frame(report, &frame));
    return report_stack_take(report, &frames, false);
}

static void add_leak(struct report *report, uint64_t bytes, struct report_stack *stack)
{
    report_add(report, REPORT_LEAKS, &(struct report_record){.blocks = 1, .bytes = bytes, .stack = stack});
}

static void expect_part(char *rendered, const char *part)
{
    if (!strstr(rendered, part))
        fail_msg("missing: %s\nin: %s", part, rendered);
    free(rendered);
}

static bool keeps(const char *suppressions, const char *only, const char *function)
{
    struct report_filter *filter = report_filter_new();
    assert_true(report_filter_suppress_text(filter, suppressions, "test", error, sizeof error));
    assert_true(report_filter_only(filter, only));
    struct report *report = new_report(REPORT_EXIT);
    add_leak(report, 1, one_frame(report, function, 1, 1));
    report_finish(report, filter);
    bool kept = report_count(report, REPORT_LEAKS) == 1;
    report_free(report);
    report_filter_free(filter);
    return kept;
}

static void patterns_match_as_leaksanitizers_do(void **state)
{
    (void)state;
    const char *matching[] = {"leak:List",    "leak:^ns::",   "leak:(int)$",     "leak:ns*[]*int",
                              "leak:*",       "leak:unit.c$", "leak:libunit.so", "leak:^*op",
                              "leak:^ns*t)$", "leak:List*$",  "leak:List # x",   "leak:^ns::List::operator[](int)$"};
    const char *others[] = {"leak:list", "leak:^List", "leak:List$", "leak:int*ns", "leak:Lis?",
                            "leak:^ns$", "leak:app",   "#leak:List", "leak:int)*)$"};
    for (size_t i = 0; i < COUNT_OF(matching); i++)
        assert_false(keeps(matching[i], "", "ns::List::operator[](int)"));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_true(keeps(others[i], "", "ns::List::operator[](int)"));
    assert_true(keeps("leak:{lambda()#2}", "", "f()::{lambda()#1}"));
}

static void only_matches_the_program_or_a_frame(void **state)
{
    (void)state;
    assert_true(keeps("", "other, parse ,", "parse"));
    assert_true(keeps("", "^app$", "parse"));
    assert_true(keeps("", "libunit", "parse"));
    assert_false(keeps("", "other", "parse"));
    assert_false(keeps("leak:parse", "app", "parse"));
}

static void a_suppressions_file_survives_any_editor(void **state)
{
    (void)state;
    assert_false(keeps("\xef\xbb\xbfleak:^parse$\r\n", "", "parse"));
    assert_false(keeps("# note\r\r  \tleak: ^parse$ \t", "", "parse"));
}

static void a_bad_line_is_named_by_number(void **state)
{
    (void)state;
    struct report_filter *filter = report_filter_new();
    assert_false(report_filter_suppress_text(filter, "leak:a\r\n\r\nrace:\033b\n", "x.supp", error, sizeof error));
    assert_string_equal(error, "x.supp:3: expected leak:PATTERN, found \"race:\\x1bb\"");
    assert_false(report_filter_suppress_text(filter, "leak: ", "x.supp", error, sizeof error));
    assert_false(report_filter_suppress_file(filter, "/", error, sizeof error));
    assert_string_equal(error, "/: Is a directory");
    report_filter_free(filter);
}

static void one_line_is_one_record_and_the_largest_comes_first(void **state)
{
    (void)state;
    struct report *report = new_report(REPORT_EXIT);
    add_leak(report, 30, one_frame(report, "f", 2, 300));
    add_leak(report, 20, one_frame(report, "f", 1, 100));
    add_leak(report, 20, one_frame(report, "f", 1, 200));
    report_add(report, REPORT_SURVIVORS, &(struct report_record){.bytes = 900, .grown_bytes = -1, .phase = "a"});
    report_add(report, REPORT_SURVIVORS, &(struct report_record){.bytes = 9, .grown_bytes = 9, .phase = "b"});
    report_finish(report, NULL);
    assert_int_equal(report_count(report, REPORT_LEAKS), 2);
    assert_int_equal(report_records(report, REPORT_LEAKS)[0].bytes, 40);
    assert_string_equal(report_records(report, REPORT_SURVIVORS)[0].phase, "b");
    expect_part(report_render_text(report, false, NULL), "2000-02-29 12:34:56 UTC");
    expect_part(report_render_json(report, NULL), "\"time\":951827696.250,");
    report_free(report);
}

static void empty_reports_are_short(void **state)
{
    (void)state;
    const char *texts[] = {[REPORT_START] = "", [REPORT_EXIT] = "libphase[42]: no leaks in app\n"};
    for (enum report_event event = REPORT_START; event <= REPORT_EXIT; event += REPORT_EXIT) {
        struct report *report = new_report(event);
        char *text = report_render_text(report, false, NULL);
        assert_string_equal(text, texts[event]);
        free(text);
        report_free(report);
    }
}

static void any_bytes_stay_text(void **state)
{
    (void)state;
    const char *name = "\xc3\xa9\"\\<\n\xc2\x9b\xff\xc0\xaf\xed\xa0\x80\xe2\x82";
    struct buffer out = {0};
    escape_text(&out, name);
    assert_string_equal(buffer_text(&out), "\xc3\xa9\"\\<\\x0a\\xc2\\x9b\\xff\\xc0\\xaf\\xed\\xa0\\x80\\xe2\\x82");
    buffer_truncate(&out, 0);
    escape_json(&out, name);
    assert_string_equal(buffer_text(&out), "\"\xc3\xa9\\\"\\\\\\u003c\\u000a\\u009b"
                                           "\\\\xff\\\\xc0\\\\xaf\\\\xed\\\\xa0\\\\x80\\\\xe2\\\\x82\"");
    buffer_free(&out);
}

static size_t count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    size_t count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static __attribute__((noinline)) uint64_t offset_of_caller(void)
{
    Dl_info info;
    struct link_map *module;
    assert_true(dladdr1(__builtin_return_address(0), &info, (void **)&module, RTLD_DL_LINKMAP));
    return (uintptr_t)__builtin_return_address(0) - module->l_addr;
}

static void frames_are_named_only_from_a_file_with_their_build_id(void **state)
{
    (void)state;
    struct elf_file self;
    assert_true(elf_open(&self, "/proc/self/exe"));
    uint64_t offset = offset_of_caller();
    struct report_address addresses[] = {{"/usr/lib/libphase.so.0", NULL, 1, false},
                                         {"/proc/self/exe", self.build_id[0] ? self.build_id : NULL, offset, true},
                                         {"/proc/self/exe", "0bad", offset, false},
                                         {NULL, NULL, 0x1234, false}};
    struct report *report = new_report(REPORT_EXIT);
    struct report_stack *stack = report_stack_new(report, addresses, COUNT_OF(addresses), true);
    add_leak(report, 1, stack);
    size_t descriptors = count_descriptors();
    report_finish(report, NULL);
    assert_int_equal(count_descriptors(), descriptors);
    assert_int_equal(stack->count, 3);
    assert_string_equal(stack->frames[0]->function, __func__);
    assert_null(stack->frames[1]->function);
    expect_part(report_render_text(report, false, NULL), "(unloaded module)");
    expect_part(report_render_text(report, false, NULL), "    0x1234\n    ... stack cut short");
    expect_part(report_render_json(report, NULL), "{\"offset\":4660,\"cut\":true}]");
    report_free(report);
    elf_close(&self);
}

/* The headers lie at the two ends of the file. */
static void a_damaged_elf_file_gives_only_names_inside_it(void **state)
{
    (void)state;
    uint64_t random = unit_seed();
    uint64_t address = offset_of_caller();
    struct buffer whole = {0};
    assert_true(buffer_add_file(&whole, "/proc/self/exe", SIZE_MAX));
    char path[] = "/tmp/report-elf-XXXXXX";
    int descriptor = mkstemp(path);
    assert_int_equal(write(descriptor, whole.bytes, whole.length), whole.length);
    for (int round = 0; round < 300; round++) {
        off_t start = round % 2 ? 0 : (off_t)whole.length - 2048;
        char window[2048];
        memcpy(window, whole.bytes + start, sizeof window);
        for (int i = 0; i < 40; i++)
            window[unit_random(&random, sizeof window)] = (char)unit_random(&random, 256);
        assert_int_equal(pwrite(descriptor, window, sizeof window, start), sizeof window);
        struct elf_file elf;
        const char *name = elf_open(&elf, path) ? elf_function_at(&elf, address) : NULL;
        assert_true(!name || (name >= elf.bytes && name + strlen(name) < elf.bytes + elf.size));
        elf_close(&elf);
        assert_int_equal(pwrite(descriptor, whole.bytes + start, sizeof window, start), sizeof window);
    }
    close(descriptor);
    unlink(path);
    buffer_free(&whole);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_match_as_leaksanitizers_do),
        cmocka_unit_test(only_matches_the_program_or_a_frame),
        cmocka_unit_test(a_suppressions_file_survives_any_editor),
        cmocka_unit_test(a_bad_line_is_named_by_number),
        cmocka_unit_test(one_line_is_one_record_and_the_largest_comes_first),
        cmocka_unit_test(empty_reports_are_short),
        cmocka_unit_test(any_bytes_stay_text),
        cmocka_unit_test(frames_are_named_only_from_a_file_with_their_build_id),
        cmocka_unit_test(a_damaged_elf_file_gives_only_names_inside_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
