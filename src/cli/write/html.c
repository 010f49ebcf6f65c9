/* html.c - one page with its data, script and flame graph library inside. Names reach the page only as JSON,
 * and page/page.js shows them only as text nodes. */
#include <inttypes.h>

#include "cli/cli.h"
#include "cli/write/view.h"
#include "report/escape.h"

enum { EVENTS_SHOWN = 200 };

/* From page/assets.S. */
extern const char page_markup[], page_script[], page_flame_graph[];

/* Writes and frees text that was escaped for people already. */
static void put_shown(struct buffer *out, struct buffer *shown)
{
    escape_json(out, buffer_text(shown));
    buffer_free(shown);
}

/* [name, place, is the user's own] */
static void put_frame(struct buffer *out, const struct report_frame *frame)
{
    struct buffer shown = {0};
    buffer_put(out, "[");
    text_frame_name(&shown, frame);
    put_shown(out, &shown);
    buffer_put(out, ",");
    escape_text(&shown, frame->file ? frame->file : frame->module);
    if (frame->line)
        buffer_format(&shown, ":%" PRIu32, frame->line);
    buffer_put(&shown, frame->inlined ? " (inlined)" : "");
    buffer_put(&shown, frame->unloaded ? " (unloaded module)" : "");
    put_shown(out, &shown);
    buffer_format(out, ",%d]", report_frame_is_own(frame));
}

/* Numbers the frames in order of first use, which is also the order in which the table lists them. */
static size_t frame_number(struct table *numbers, const struct report_frame *frame)
{
    size_t *number = cli_must(table_get(numbers, &frame, sizeof(void *), sizeof *number));
    if (*number == 0)
        *number = table_count(numbers);
    return *number - 1;
}

/* [bytes, blocks, growth or peak, phase, own frame's position, is cut, [frame numbers]] */
static void put_record(struct buffer *out, struct table *numbers, const struct report_record *record)
{
    buffer_format(out, "[%" PRIu64 ",%" PRIu64 ",%" PRId64 ",", record->bytes, record->blocks,
                  record->peak_bytes ? (int64_t)record->peak_bytes : record->grown_bytes);
    struct buffer phase = {0};
    escape_text(&phase, record->phase);
    put_shown(out, &phase);
    const struct report_frame *own = report_own_frame(record->stack);
    size_t position = 0;
    while (own && record->stack->frames[position] != own)
        position++;
    buffer_format(out, ",%zu,%d,[", position, report_misses_entry(record->stack));
    for (size_t i = 0, depth = report_depth_to_entry(record->stack); i < depth; i++)
        buffer_format(out, "%s%zu", i ? "," : "", frame_number(numbers, record->stack->frames[i]));
    buffer_put(out, "]]");
}

static void put_data(struct buffer *out, const struct gathering *gathering)
{
    struct text text = {.top = EVENTS_SHOWN, .see_rest = "use --format=text --top=all"};
    buffer_put(out, "{\"events\":");
    view_put_events(&text, gathering, 0);
    put_shown(out, &text.out);
    buffer_put(out, ",\"summary\":");
    if (gathering->merged) {
        text_heading(&text, gathering->merged);
        text_hints(&text, gathering->merged);
    } else {
        buffer_put(&text.out, "libphase: no process was checked for leaks\n");
    }
    put_shown(out, &text.out);
    struct table numbers = {0};
    for (enum report_list list = 0; list < REPORT_LISTS; list++) {
        buffer_format(out, ",\n\"%s\":[", report_list_names[list]);
        for (size_t i = 0; i < report_count(gathering->merged, list); i++) {
            buffer_put(out, i ? ",\n" : "");
            put_record(out, &numbers, &report_records(gathering->merged, list)[i]);
        }
        buffer_put(out, "]");
    }
    buffer_put(out, ",\n\"frames\":[");
    for (const size_t *number = table_first(&numbers); number; number = table_next(number)) {
        buffer_put(out, *number > 1 ? ",\n" : "");
        put_frame(out, *(const struct report_frame *const *)table_key(number));
    }
    buffer_put(out, "]}");
    table_clear(&numbers);
}

void write_html(struct buffer *out, const struct gathering *gathering)
{
    if (!page_flame_graph[0])
        cli_say("the page has its tables but no flame graph; in libphase's source tree, scripts/install adds that");
    buffer_put(out, page_markup);
    buffer_put(out, "<script id=\"data\" type=\"application/json\">");
    put_data(out, gathering);
    buffer_format(out, "</script>\n<script>\n%s</script>\n<script>\n%s</script>\n", page_flame_graph, page_script);
}
