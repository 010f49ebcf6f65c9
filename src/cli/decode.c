/* decode.c - the inverse of report/json.c. Unknown members are ignored, since later versions may add some. */
#include "cli/decode.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

enum { FRAMES_MAX = 4096 };

static const double time_max = 253402300799; /* the end of the year 9999 */

static const char *string_in(json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static int64_t integer_in(json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static uint64_t count_in(json_t *object, const char *key)
{
    int64_t integer = integer_in(object, key);
    return integer < 0 ? 0 : (uint64_t)integer;
}

static bool has_count(json_t *object, const char *key)
{
    return json_is_integer(json_object_get(object, key)) && integer_in(object, key) >= 0;
}

static bool flag_in(json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static struct report_stack *stack_in(struct report *report, json_t *object, const char *key)
{
    json_t *array = json_object_get(object, key);
    if (!json_is_array(array))
        return NULL;
    struct buffer frames = {0};
    size_t count = json_array_size(array);
    for (size_t i = 0; i < count && i < FRAMES_MAX; i++) {
        json_t *item = json_array_get(array, i);
        struct report_frame frame = {
            .function = string_in(item, "function"),
            .file = string_in(item, "file"),
            .module = string_in(item, "module"),
            .build_id = string_in(item, "build_id"),
            .offset = count_in(item, "offset"),
            .line = (uint32_t)count_in(item, "line"),
            .inlined = flag_in(item, "inlined"),
            .unloaded = flag_in(item, "unloaded"),
        };
        buffer_add_pointer(&frames, cli_must(report_intern_frame(report, &frame)));
    }
    bool cut = count > FRAMES_MAX || flag_in(json_array_get(array, count - 1), "cut");
    return cli_must(report_stack_take(report, &frames, cut));
}

const char *decode_record(struct report *report, enum report_list list, json_t *record)
{
    if (!has_count(record, "blocks") || !has_count(record, "bytes"))
        return "a record's \"blocks\" and \"bytes\" must be whole numbers";
    report_add(report, list,
               &(struct report_record){
                   .blocks = count_in(record, "blocks"),
                   .bytes = count_in(record, "bytes"),
                   .indirect_blocks = count_in(record, "indirect_blocks"),
                   .indirect_bytes = count_in(record, "indirect_bytes"),
                   .grown_blocks = integer_in(record, "grown_blocks"),
                   .grown_bytes = integer_in(record, "grown_bytes"),
                   .peak_bytes = count_in(record, "peak_bytes"),
                   .reachable = flag_in(record, "reachable"),
                   .phase = string_in(record, "phase"),
                   .stack = stack_in(report, record, "stack"),
               });
    return NULL;
}

static void decode_fault(struct report *report, json_t *members)
{
    const char *address = string_in(members, "address");
    report_set_fault(report, &(struct report_fault){
                                 .address = address ? strtoull(address, NULL, 16) : 0,
                                 .size = count_in(members, "size"),
                                 .phase = string_in(members, "phase"),
                                 .stack = stack_in(report, members, "stack"),
                                 .freed = stack_in(report, members, "freed"),
                                 .allocated = stack_in(report, members, "allocated"),
                             });
}

const char *decode_members(struct report *report, json_t *members)
{
    const char *event = string_in(members, "event");
    if (!event || count_in(members, "version") == 0)
        return "not a libphase report: it has no \"version\" or no \"event\"";
    int found = 0;
    while (found < REPORT_EVENTS && strcmp(report_event_words[found].name, event) != 0)
        found++;
    if (found == REPORT_EVENTS)
        return "its \"event\" is not one that this version knows";
    report->event = found;
    double time = json_number_value(json_object_get(members, "time"));
    report->process = (struct report_process){
        .pid = (int)(count_in(members, "pid") & INT_MAX),
        .time = time >= 0 && time <= time_max ? time : 0,
        .program = report_intern(report, string_in(members, "program")),
        .command = report_intern(report, string_in(members, "command")),
        .live_blocks = count_in(members, "live_blocks"),
        .live_bytes = count_in(members, "live_bytes"),
        .resident_bytes = count_in(members, "resident_bytes"),
    };
    report->suppressed.blocks = count_in(members, "suppressed_blocks");
    report->suppressed.bytes = count_in(members, "suppressed_bytes");
    report_set_message(report, string_in(members, "message"));
    json_t *hints = json_object_get(members, "hints");
    for (size_t i = 0; i < json_array_size(hints); i++)
        report_add_hint(report, json_string_value(json_array_get(hints, i)));
    if (report_is_fault(report->event))
        decode_fault(report, members);
    return NULL;
}
