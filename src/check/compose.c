#include "check/compose.h"

#include "check/own.h"
#include "check/settings.h"
#include "check/sink.h"
#include "heap/block.h"
#include "os/lock.h"
#include "os/sys.h"
#include "stack/frame.h"
#include "stack/origin.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>

enum { COMMAND_MAX = 4096 };

static void count_block(struct block block, void *totals)
{
    ((struct heap_totals *)totals)->blocks++;
    ((struct heap_totals *)totals)->bytes += block_size(block);
}

struct heap_totals compose_count_live(void)
{
    struct heap_totals totals = {0};
    lock_take(LOCK_PAGES);
    for (struct span *span = pages_next(NULL); span; span = pages_next(span))
        if (!span->own)
            span_each_live(span, count_block, &totals);
    lock_drop(LOCK_PAGES);
    return totals;
}

static void join_arguments(char *command, size_t size)
{
    size_t length = 0;
    *command = '\0';
    for (char *const *word = check_settings.arguments; word && *word && length < size; word++)
        length += (size_t)snprintf(command + length, size - length, length ? " %s" : "%s", *word);
}

void compose_begin(struct draft *draft, enum report_event event, struct heap_totals live)
{
    char command[COMMAND_MAX];
    struct timespec now = {0};
    join_arguments(command, sizeof command);
    SYSCALL(clock_gettime, CLOCK_REALTIME, &now);
    struct report_process process = {
        .pid = sys_sandboxed ? check_settings.pid : (int)SYSCALL(getpid),
        .time = (double)now.tv_sec + (double)now.tv_nsec / 1e9,
        .program = check_settings.program,
        .command = command,
        .live_blocks = live.blocks,
        .live_bytes = live.bytes,
        .resident_bytes = sys_sandboxed ? 0 : maps_resident_bytes(),
    };
    *draft = (struct draft){.report = report_new(event, &process)};
}

static const char *path_of(struct draft *draft, const struct module *module)
{
    if (module->path_is_sure || !LOAD(module->map) || sys_sandboxed)
        return *module->path ? module->path : program_invocation_name;
    if (!draft->maps.text.items)
        maps_read(&draft->maps);
    const struct mapping *mapping = maps_find(&draft->maps, module->range.start);
    if (!mapping || *mapping->name != '/')
        return *module->path ? module->path : program_invocation_name;
    /* An executable that was replaced while it ran can still be read through /proc. */
    return !*module->path && strstr(mapping->name, " (deleted)") ? "/proc/self/exe" : mapping->name;
}

struct report_stack *compose_stack(struct draft *draft, uint32_t origin)
{
    uint32_t id = origin_stack(origin);
    if (!id || !draft->report)
        return NULL;
    const struct origin *stack = origin_at(id);
    struct report_address addresses[DEPTH_MAX];
    for (size_t i = 0; i < stack->depth; i++) {
        const struct frame *frame = frame_at(origin_frame(stack, i));
        const struct module *module = frame->module;
        addresses[i] = !module ? (struct report_address){.offset = frame->address}
                               : (struct report_address){.module = path_of(draft, module),
                                                         .build_id = *module->build_id ? module->build_id : NULL,
                                                         .offset = frame->address - module->bias,
                                                         .unloaded = !LOAD(module->map)};
    }
    return report_stack_new(draft->report, addresses, stack->depth, stack->cut);
}

void compose_finish(struct draft *draft)
{
    if (!draft->report || sys_sandboxed)
        return;
    own_hold_off_fork();
    report_finish(draft->report, check_settings.filter);
    own_allow_fork();
}

static bool wants_colour(int descriptor)
{
    struct winsize window;
    const char *refusal = secure_getenv("NO_COLOR"), *terminal = secure_getenv("TERM");
    return !sys_sandboxed && !(refusal && *refusal) && !(terminal && strcmp(terminal, "dumb") == 0) &&
           SYSCALL(ioctl, descriptor, TIOCGWINSZ, &window) == 0;
}

static char *render(const struct draft *draft, bool json, bool colour, size_t *length)
{
    if (!draft->report)
        return NULL;
    return json ? report_render_json(draft->report, length) : report_render_text(draft->report, colour, length);
}

static void write_line(int descriptor, const char *text)
{
    char line[PATH_MAX + 256];
    int length = snprintf(line, sizeof line, "libphase[%d]: %s\n", check_settings.pid, text);
    sink_write(descriptor, line, min_size((size_t)length, sizeof line - 1));
}

void compose_deliver(struct draft *draft, bool dying)
{
    char error[PATH_MAX + 128] = "";
    size_t length = 0;
    char *text = check_settings.report_path ? render(draft, check_settings.json, false, &length) : NULL;
    int failure = text ? sink_write_file(text, length, error, sizeof error) : -ENOMEM;
    free(text);
    /* We have outlived the command. Nobody awaits a report any more, but a death needs its reason. */
    bool abandoned = check_settings.under_command && failure == -ENOENT;
    int descriptor = !failure || (abandoned && !dying) ? -1 : sink_stderr(dying);
    if (descriptor < 0)
        return;
    if (*error && !abandoned)
        write_line(descriptor, error);
    text = render(draft, check_settings.json && !check_settings.under_command, wants_colour(descriptor), &length);
    if (text)
        sink_write(descriptor, text, length);
    else
        write_line(descriptor, "there is not enough memory to write a report");
    free(text);
}

void compose_end(struct draft *draft)
{
    if (draft->report)
        report_free(draft->report);
    maps_free(&draft->maps);
}

struct message {
    enum report_event event;
    const char *text;
};

static void send_message(void *argument)
{
    const struct message *message = argument;
    struct draft draft;
    /* A child's first record must not cost it a pass over its parent's heap. */
    compose_begin(&draft, message->event,
                  message->event == REPORT_START ? (struct heap_totals){0} : compose_count_live());
    if (draft.report && message->text)
        report_set_message(draft.report, message->text);
    compose_deliver(&draft, false);
    compose_end(&draft);
}

void compose_message(enum report_event event, const char *message)
{
    own_run(send_message, &(struct message){event, message});
}
