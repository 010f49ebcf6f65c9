#include "shim/lsan.h"

#include "check/compose.h"
#include "check/leaks.h"
#include "check/scan/roots.h"
#include "check/settings.h"
#include "phase/route.h"
#include "phase/thread.h"
#include "shim/process.h"
#include "shim/start.h"

#include <stdlib.h>

/* The program may define these. It must export them, as -rdynamic or linking with -lphase does. */
EXPORT __attribute__((weak)) const char *__lsan_default_suppressions(void);
EXPORT __attribute__((weak)) int __lsan_is_turned_off(void);

static void add_suppressions(void *text)
{
    char error[512];
    if (!check_settings.filter)
        check_settings.filter = report_filter_new();
    if (check_settings.filter &&
        !report_filter_suppress_text(check_settings.filter, text, "__lsan_default_suppressions", error, sizeof error))
        compose_message(REPORT_NOTICE, error);
}

bool lsan_prepare_check(void)
{
    static bool asked;
    const char *text = __lsan_default_suppressions && !EXCHANGE(asked, true) ? __lsan_default_suppressions() : NULL;
    if (text)
        own_run(add_suppressions, (void *)text);
    return !(__lsan_is_turned_off && __lsan_is_turned_off());
}

EXPORT void __lsan_ignore_object(const void *pointer)
{
    struct block block;
    if (!block_find(pointer, &block) || !block_is_live(block))
        return;
    STORE(route_has_sticky_labels, true);
    block_relabel(block, origin_add_flags(block_origin(block), ORIGIN_IGNORED));
}

EXPORT void __lsan_disable(void)
{
    STORE(route_has_sticky_labels, true);
    locals.ignoring++;
    thread_refresh();
}

EXPORT void __lsan_enable(void)
{
    locals.ignoring -= locals.ignoring > 0;
    thread_refresh();
}

EXPORT void __lsan_register_root_region(const void *start, size_t size)
{
    roots_register((struct range){(uintptr_t)start, (uintptr_t)start + size});
}

EXPORT void __lsan_unregister_root_region(const void *start, size_t size)
{
    roots_unregister((struct range){(uintptr_t)start, (uintptr_t)start + size});
}

EXPORT int __lsan_do_recoverable_leak_check(void)
{
    struct vantage vantage;
    vantage_take(&vantage);
    struct leak_check check = {.vantage = &vantage, .only_if_leaks = true};
    if (check_settings.leaks && lsan_prepare_check())
        leaks_check(&check);
    return check.leaks > 0;
}

/* Takes the place of the check at exit. */
EXPORT void __lsan_do_leak_check(void)
{
    struct vantage vantage;
    vantage_take(&vantage);
    if (process_check(&vantage) && options.exitcode)
        exit((int)options.exitcode);
}
