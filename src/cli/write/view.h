/* view.h - how gathered reports are shown: the formats, and the options that choose among them. */
#ifndef CLI_VIEW_H
#define CLI_VIEW_H

#include <argp.h>

#include "cli/read/gather.h"
#include "report/text.h"

enum view_format { VIEW_TEXT, VIEW_JSON, VIEW_FOLDED, VIEW_PPROF, VIEW_HTML, VIEW_SUPPRESSIONS, VIEW_FORMATS };

struct view {
    enum view_format format;
    enum report_list list; /* for the formats that hold only one; REPORT_LISTS picks the first with records */
    const char *output;    /* NULL for standard output */
    size_t top;
};

/* --format, --output, --list and --top. Its input is a struct view. */
extern const struct argp view_argp;
/* --top alone. Its input is a size_t. */
extern const struct argp view_top_argp;

/* Everything, in the format that the name ends in. */
struct view view_of_file(const char *path);
/* Empty text, coloured if `descriptor` is a terminal that wants it. */
struct text view_new_text(size_t top, int descriptor);
/* The descriptor that `view` writes to, or -1 for a file. */
int view_descriptor(const struct view *view);
void view_put_json(struct buffer *out, const struct report *report);
/* The faults, notices and unchecked processes, from the event numbered `first`. */
void view_put_events(struct text *text, const struct gathering *gathering, size_t first);
void view_put_json_events(struct buffer *out, const struct gathering *gathering, size_t first);
void view_put_text(struct text *text, const struct gathering *gathering, size_t first_event);
void view_show(const struct view *view, const struct gathering *gathering);

/* The writers that only the command needs. `report` may be NULL. */
void write_folded(struct buffer *out, const struct report *report, enum report_list list);
void write_pprof(struct buffer *out, const struct report *report, enum report_list list);
void write_suppressions(struct buffer *out, const struct report *report, enum report_list list);
void write_html(struct buffer *out, const struct gathering *gathering);

#endif
