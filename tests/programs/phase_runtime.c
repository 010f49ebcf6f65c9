/* The C runtime's state is first made inside a phase that is discarded, and must work afterwards.
 * NOLINTBEGIN(clang-analyzer-unix.Malloc): the analyser does not know that a discard frees */
#include "phase_fixture.h"

#include <dirent.h>
#include <dlfcn.h>
#include <iconv.h>
#include <locale.h>
#include <pwd.h>
#include <time.h>
#include <wchar.h>

/* Takes the slots that a discard has just released, so that whoever still points to them reads rubbish. */
static void trample(void)
{
    PHASE_SCOPE_DISCARD(phase, "trample");
    for (size_t size = 8; size <= 40000; size += 8 + size / 32)
        for (int i = 0; i < 8; i++)
            make_filled(size);
}

/* Twice over: the second time, libphase knows these stacks. */
static void across_discard(void (*make)(void), void (*use)(void))
{
    for (int round = 0; round < 2; round++) {
        struct phase_summary summary = {.allocated_blocks = 1};
        struct phase *phase = phase_begin("discarded");
        free(make_filled(8)); /* opens the fast paths */
        if (scene_arguments[0])
            phase_measure(phase, &summary);
        make();
        phase_discard(phase);
        CHECK(!scene_arguments[0] || summary.allocated_blocks == 0);
        trample();
        use();
    }
}

static FILE *file, *memory_file;
static DIR *folder;
static char *memory_text;
static size_t memory_size;

static void open_streams(void)
{
    CHECK((file = fopen("stream", "w+")) && fputs("first\n", file) >= 0 && (folder = opendir(".")));
    CHECK((memory_file = open_memstream(&memory_text, &memory_size)) && fprintf(memory_file, "%10000d", 1) > 0);
    printf("before ");
}

static void use_streams(void)
{
    char line[16];
    rewind(file);
    CHECK(fgets(line, sizeof line, file) && strcmp(line, "first\n") == 0 && fclose(file) == 0);
    CHECK(readdir(folder) && closedir(folder) == 0);
    CHECK(fclose(memory_file) == 0 && strlen(memory_text) == 10000);
    free(memory_text);
    puts("after");
}

static void streams(void)
{
    across_discard(open_streams, use_streams);
}

static void read_time_zone(void)
{
    setenv("TZ", "Europe/Paris", 1);
    CHECK(localtime(&(time_t){0}));
}

static void use_time_zone(void)
{
    struct tm *summer = localtime(&(time_t){1000000000});
    CHECK(summer->tm_hour == 3 && strcmp(summer->tm_zone, "CEST") == 0 && strcmp(setting("TZ"), "Europe/Paris") == 0);
    setenv("TZ", "UTC", 1);
    tzset();
}

static void time_zones(void)
{
    across_discard(read_time_zone, use_time_zone);
}

static locale_t locale;
static iconv_t converter;

static void load_locales(void)
{
    CHECK(setlocale(LC_ALL, "C.UTF-8") && (locale = newlocale(LC_ALL_MASK, "C.UTF-8", NULL)));
    CHECK(mbstowcs(NULL, "é", 0) == 1 && strerror(12345));
    CHECK((converter = iconv_open("ISO-8859-2", "UTF-8")) != (iconv_t)-1);
    CHECK(getpwuid(0));
}

static void use_locales(void)
{
    char from[] = "é", to[4], *in = from, *out = to;
    size_t in_left = 2, out_left = sizeof to;
    CHECK(strcmp(setlocale(LC_ALL, NULL), "C.UTF-8") == 0 && mbstowcs(NULL, "é", 0) == 1 && strerror(54321));
    CHECK(iconv(converter, &in, &in_left, &out, &out_left) == 0 && *to == '\xe9' && iconv_close(converter) == 0);
    CHECK(strcmp(getpwuid(0)->pw_name, "root") == 0);
    freelocale(locale);
    setlocale(LC_ALL, "C");
}

static void locales(void)
{
    across_discard(load_locales, use_locales);
}

static void *plugin;
static int *(*plugin_local)(void);
static pthread_key_t keys[100]; /* past 32, glibc allocates their values */

static void *use_plugin_local(void *unused)
{
    *plugin_local() = 7;
    return unused;
}

static void load_plugin(void)
{
    CHECK(!dlopen("./absent.so", RTLD_NOW) && (plugin = dlopen("./phase_plugin", RTLD_NOW | RTLD_GLOBAL)));
    CHECK((plugin_local = dlsym(plugin, "plugin_local")));
    use_plugin_local(NULL);
    on_another_thread(use_plugin_local, NULL);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        CHECK(pthread_key_create(&keys[i], NULL) == 0 && pthread_setspecific(keys[i], &keys[i]) == 0);
}

static void use_plugin(void)
{
    void **state = dlsym(plugin, "plugin_state");
    CHECK(is_intact(state[0], 24) && is_intact(state[1], 5000) && strcmp(state[2], "name") == 0);
    CHECK(*plugin_local() == 7);
    on_another_thread(use_plugin_local, NULL);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        CHECK(pthread_getspecific(keys[i]) == &keys[i] && pthread_key_delete(keys[i]) == 0);
    CHECK(dlclose(plugin) == 0);
}

static void plugins(void)
{
    across_discard(load_plugin, use_plugin);
    struct phase *phase = phase_begin("discarded");
    CHECK((plugin = dlopen("./phase_plugin", RTLD_NOW)));
    void *after_loading = make_filled(24);
    phase_discard(phase);
    CHECK(!is_live(after_loading));
}

static int handlers_due;

static void count_down(void)
{
    if (!--handlers_due)
        puts("every handler ran");
}

static void register_handlers(void)
{
    for (int i = 0; i < 100; i++, handlers_due++)
        CHECK(atexit(count_down) == 0 && pthread_atfork(NULL, NULL, NULL) == 0);
}

static void fork_once(void)
{
    pid_t child = fork();
    if (!child)
        _exit(0);
    expect_success(child);
}

static void exit_handlers(void)
{
    across_discard(register_handlers, fork_once);
}

static void lent_blocks(void)
{
    CHECK((file = fopen("lines", "w+")) && fprintf(file, "a\n%5000d\n", 1) > 0);
    for (int round = 0; round < 3; round++) {
        char *blocks[9] = {0};
        size_t line_sizes[2] = {0};
        CHECK(freopen("lines", "r", file)); /* getline will make its buffer */
        struct phase *phase = phase_begin("discarded");
        blocks[0] = strdup("text");
        blocks[1] = strndup("text", 2);
        blocks[2] = (char *)wcsdup(L"text");
        blocks[3] = realpath(".", NULL);
        CHECK(asprintf(&blocks[4], "%d", 1) > 0 && asprintf(&blocks[5], "%150d", 1) > 0);
        CHECK(asprintf(&blocks[6], "%s%9000d", "text", 1) > 0);
        CHECK(getline(&blocks[7], &line_sizes[0], file) == 2 && getdelim(&blocks[8], &line_sizes[1], '\n', file) > 0);
        phase_discard(phase);
        for (size_t i = 0; i < COUNT_OF(blocks); i++)
            if (!blocks[i] || is_live(blocks[i]))
                errx(1, "block %zu did not join the phase", i);
        trample();
        rewind(file);
        CHECK(fgetc(file) == 'a');
    }
    fclose(file);
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */
SCENES(SCENE(streams), SCENE(time_zones), SCENE(locales), SCENE(plugins), SCENE(exit_handlers), SCENE(lent_blocks))
