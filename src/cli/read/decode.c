/* decode.c - the inverse of report/json.c. Unknown members are ignored, since later versions may add some. */
#include "cli/read/decode.h"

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

static const char *name_in(json_t *object, const char *key)
{
    const char *name = string_in(object, key);
    return name && *name ? name : NULL;
}

/* Tools that keep every number as a double may write 8 as 8.0, or 1000000 as 1e+06. */
static bool is_whole(json_t *value)
{
    double real = json_real_value(value);
    return json_is_number(value) && real > -0x1p63 && real < 0x1p63 && real == (double)(int64_t)real;
}

static int64_t integer_in(json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_real(value) && is_whole(value) ? (int64_t)json_real_value(value) : json_integer_value(value);
}

static uint64_t count_in(json_t *object, const char *key)
{
    int64_t integer = integer_in(object, key);
    return integer < 0 ? 0 : (uint64_t)integer;
}

static bool has_count(json_t *object, const char *key)
{
    return is_whole(json_object_get(object, key)) && integer_in(object, key) >= 0;
}

static bool flag_in(json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static const struct report_frame *frame_of(struct report *report, json_t *item)
{
    struct report_frame frame = {
        .function = name_in(item, "function"),
        .file = name_in(item, "file"),
        .module = name_in(item, "module"),
        .build_id = string_in(item, "build_id"),
        .offset = count_in(item, "offset"),
        .line = (uint32_t)count_in(item, "line"),
        .inlined = flag_in(item, "inlined"),
        .unloaded = flag_in(item, "unloaded"),
    };
    return cli_must(report_intern_frame(report, &frame));
}

struct frame_item {
    const struct report_frame *frame;
    bool cut;
};

/* A large report repeats a few frames millions of times, so each text is parsed once. An object's text cannot be the
 * start of another's, so finding it again proves that a whole frame is there. */
static struct frame_item take_frame(struct cursor *cursor, struct report *report, struct table *known)
{
    const char *start = cursor_has_more(cursor) && *cursor->next == '{' ? cursor->next : NULL;
    const char *brace = start ? memchr(start, '}', (size_t)(cursor->end - start)) : NULL;
    size_t length = brace ? (size_t)(brace + 1 - start) : 0;
    struct frame_item *found = brace ? table_find(known, start, length) : NULL;
    if (found) {
        cursor->next += length;
        return *found;
    }
    json_t *value = cursor_value(cursor);
    struct frame_item item = {frame_of(report, value), flag_in(value, "cut")};
    if (value && brace && cursor->next == brace + 1)
        *(struct frame_item *)cli_must(table_get(known, start, length, sizeof item)) = item;
    json_decref(value);
    return item;
}

static struct report_stack *take_stack(struct cursor *cursor, struct report *report, struct table *known)
{
    struct buffer frames = {0};
    bool cut = false;
    for (size_t i = 0; cursor_has_item(cursor, i, ']'); i++) {
        struct frame_item item = take_frame(cursor, report, known);
        if (i < FRAMES_MAX)
            buffer_add_pointer(&frames, item.frame);
        cut = item.cut || i >= FRAMES_MAX;
    }
    return cli_must(report_stack_take(report, &frames, cut));
}

void decode_member(struct cursor *cursor, struct report *report, struct decoding *decoding, const char *name)
{
    struct report_stack **stack = strcmp(name, "stack") == 0       ? &decoding->stack
                                  : strcmp(name, "freed") == 0     ? &decoding->freed
                                  : strcmp(name, "allocated") == 0 ? &decoding->allocated
                                                                   : NULL;
    if (stack && cursor_take(cursor, '['))
        *stack = take_stack(cursor, report, decoding->known_frames);
    else
        json_object_set_new(decoding->members, name, cursor_value(cursor));
}

static const char *add_record(struct report *report, enum report_list list, const struct decoding *decoding)
{
    json_t *record = decoding->members;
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
                   .stack = decoding->stack,
               });
    return NULL;
}

static void take_record(struct cursor *cursor, struct report *report, enum report_list list, struct table *known)
{
    struct decoding record = {.members = cli_must(json_object()), .known_frames = known};
    bool is_object = cursor_take(cursor, '{');
    if (!is_object)
        json_decref(cursor_value(cursor)); /* to tell damage from a value of the wrong kind */
    for (size_t i = 0; is_object && cursor_has_item(cursor, i, '}'); i++) {
        json_t *name = cursor_name(cursor);
        if (name)
            decode_member(cursor, report, &record, json_string_value(name));
        json_decref(name);
    }
    if (!cursor->problem)
        cursor->problem = add_record(report, list, &record);
    json_decref(record.members);
}

void decode_list(struct cursor *cursor, struct report *report, enum report_list list, struct table *known_frames)
{
    cursor_expect(cursor, '[');
    for (size_t i = 0; cursor_has_item(cursor, i, ']'); i++)
        take_record(cursor, report, list, known_frames);
}

static void decode_fault(struct report *report, const struct decoding *decoding)
{
    json_t *members = decoding->members;
    const char *address = string_in(members, "address");
    report_set_fault(report, &(struct report_fault){
                                 .address = address ? strtoull(address, NULL, 16) : 0,
                                 .size = count_in(members, "size"),
                                 .phase = string_in(members, "phase"),
                                 .stack = decoding->stack,
                                 .freed = decoding->freed,
                                 .allocated = decoding->allocated,
                             });
}

bool decode_is_newer(const struct decoding *decoding)
{
    return count_in(decoding->members, "version") > REPORT_VERSION && string_in(decoding->members, "event");
}

const char *decode_finish(struct report *report, const struct decoding *decoding)
{
    json_t *members = decoding->members;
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
        decode_fault(report, decoding);
    return NULL;
}
