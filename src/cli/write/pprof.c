/* pprof.c - pprof's profile.proto, gzipped. Protocol buffers let fields come in any order, so each string,
 * function, mapping and location is written when it is first met. */
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "cli/cli.h"
#include "cli/write/view.h"
#include "report/escape.h"

enum { WIRE_VARINT = 0, WIRE_BYTES = 2 };
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION, PROFILE_STRING };
enum { PROFILE_TIME_NANOS = 9 };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_STRING };
enum { MAPPING_ID = 1, MAPPING_FILE = 5, MAPPING_BUILD_ID, MAPPING_HAS_FUNCTIONS, MAPPING_HAS_INLINES = 10 };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };

struct profile {
    struct buffer out;
    struct table strings, mappings, functions, locations; /* each gives an id, counted from 1 */
};

static void put_varint(struct buffer *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        buffer_add(out, &(uint8_t){(uint8_t)(number | 0x80)}, 1);
    buffer_add(out, &(uint8_t){(uint8_t)number}, 1);
}

static void put_number(struct buffer *out, unsigned field, uint64_t number)
{
    put_varint(out, field << 3 | WIRE_VARINT);
    put_varint(out, number);
}

/* Frees `message`. */
static void put_message(struct buffer *out, unsigned field, struct buffer *message)
{
    put_varint(out, field << 3 | WIRE_BYTES);
    put_varint(out, message->length);
    buffer_add(out, message->bytes, message->length);
    out->failed |= message->failed;
    buffer_free(message);
}

/* Returns whether the key is new. */
static bool assign_id(struct table *table, const void *key, size_t size, uint64_t *id)
{
    uint64_t *known = cli_must(table_get(table, key, size, sizeof *known));
    bool is_new = *known == 0;
    if (is_new)
        *known = table_count(table);
    *id = *known;
    return is_new;
}

/* Strings are counted from 0, which must be the empty one. */
static uint64_t string_index(struct profile *profile, const char *name)
{
    uint64_t id;
    if (assign_id(&profile->strings, name ? name : "", name ? strlen(name) : 0, &id)) {
        struct buffer text = {0};
        escape_text(&text, name);
        put_message(&profile->out, PROFILE_STRING, &text);
    }
    return id - 1;
}

static uint64_t mapping_id(struct profile *profile, const struct report_frame *frame)
{
    const char *key[] = {frame->module, frame->build_id};
    uint64_t id;
    if (assign_id(&profile->mappings, key, sizeof key, &id)) {
        struct buffer mapping = {0};
        put_number(&mapping, MAPPING_ID, id);
        put_number(&mapping, MAPPING_FILE, string_index(profile, frame->module));
        put_number(&mapping, MAPPING_BUILD_ID, string_index(profile, frame->build_id));
        /* Functions, files, lines and inlined calls are all here, so pprof must not look for the binary. */
        for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
            put_number(&mapping, field, true);
        put_message(&profile->out, PROFILE_MAPPING, &mapping);
    }
    return id;
}

static uint64_t function_id(struct profile *profile, const struct report_frame *frame)
{
    struct buffer name = {0};
    text_frame_name(&name, frame);
    uint64_t key[] = {string_index(profile, buffer_text(&name)), string_index(profile, frame->file)};
    buffer_free(&name);
    uint64_t id;
    if (assign_id(&profile->functions, key, sizeof key, &id)) {
        struct buffer function = {0};
        put_number(&function, FUNCTION_ID, id);
        put_number(&function, FUNCTION_NAME, key[0]);
        put_number(&function, FUNCTION_FILE, key[1]);
        put_message(&profile->out, PROFILE_FUNCTION, &function);
    }
    return id;
}

/* A location is one address: `count` frames, of which all but the last are inlined. */
static uint64_t location_id(struct profile *profile, const struct report_frame *const *frames, size_t count)
{
    uint64_t id;
    if (!assign_id(&profile->locations, frames, count * sizeof(void *), &id))
        return id;
    struct buffer location = {0};
    put_number(&location, LOCATION_ID, id);
    put_number(&location, LOCATION_MAPPING, mapping_id(profile, frames[0]));
    put_number(&location, LOCATION_ADDRESS, frames[0]->offset);
    for (size_t i = 0; i < count; i++) {
        struct buffer line = {0};
        put_number(&line, LINE_FUNCTION, function_id(profile, frames[i]));
        put_number(&line, LINE_NUMBER, frames[i]->line);
        put_message(&location, LOCATION_LINE, &line);
    }
    put_message(&profile->out, PROFILE_LOCATION, &location);
    return id;
}

static void put_pair(struct profile *profile, struct buffer *out, unsigned field, const char *first, const char *second)
{
    _Static_assert((int)TYPE_NAME == LABEL_KEY && (int)TYPE_UNIT == LABEL_STRING, "types and labels are both pairs");
    struct buffer pair = {0};
    put_number(&pair, TYPE_NAME, string_index(profile, first));
    put_number(&pair, TYPE_UNIT, string_index(profile, second));
    put_message(out, field, &pair);
}

static void put_sample(struct profile *profile, const struct report_record *record)
{
    static const struct report_frame no_stack = {.function = "[no stack]"};
    struct buffer sample = {0};
    size_t depth = report_depth_to_entry(record->stack);
    if (depth == 0)
        put_number(&sample, SAMPLE_LOCATION, location_id(profile, &(const struct report_frame *){&no_stack}, 1));
    for (size_t first = 0, i = 0; i < depth; i++) {
        if (record->stack->frames[i]->inlined && i + 1 < depth)
            continue;
        put_number(&sample, SAMPLE_LOCATION, location_id(profile, &record->stack->frames[first], i + 1 - first));
        first = i + 1;
    }
    put_number(&sample, SAMPLE_VALUE, record->blocks);
    put_number(&sample, SAMPLE_VALUE, record->bytes);
    if (record->phase)
        put_pair(profile, &sample, SAMPLE_LABEL, "phase", record->phase);
    put_message(&profile->out, PROFILE_SAMPLE, &sample);
}

static void put_gzipped(struct buffer *out, const struct buffer *plain)
{
    enum { GZIP_WINDOW = MAX_WBITS + 16 };
    z_stream stream = {.next_in = (Bytef *)plain->bytes, .avail_in = (uInt)plain->length};
    int result = deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY);
    while (result == Z_OK) {
        Bytef chunk[65536];
        stream.next_out = chunk;
        stream.avail_out = sizeof chunk;
        result = deflate(&stream, Z_FINISH);
        buffer_add(out, chunk, sizeof chunk - stream.avail_out);
    }
    deflateEnd(&stream);
    out->failed |= plain->failed || result != Z_STREAM_END;
}

void write_pprof(struct buffer *out, const struct report *report, enum report_list list)
{
    struct profile profile = {0};
    bool is_usage = list == REPORT_STACK_USAGE;
    string_index(&profile, "");
    put_pair(&profile, &profile.out, PROFILE_SAMPLE_TYPE, is_usage ? "alloc_objects" : "inuse_objects", "count");
    put_pair(&profile, &profile.out, PROFILE_SAMPLE_TYPE, is_usage ? "alloc_space" : "inuse_space", "bytes");
    if (report)
        put_number(&profile.out, PROFILE_TIME_NANOS, (uint64_t)report->process.time * 1000000000);
    for (size_t i = 0; i < report_count(report, list); i++)
        put_sample(&profile, &report_records(report, list)[i]);
    put_gzipped(out, &profile.out);
    buffer_free(&profile.out);
    table_clear(&profile.strings);
    table_clear(&profile.mappings);
    table_clear(&profile.functions);
    table_clear(&profile.locations);
}
