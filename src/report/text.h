/* text.h - reports for terminals, and the pieces that the command builds its own messages from. */
#ifndef REPORT_TEXT_H
#define REPORT_TEXT_H

#include "report/model.h"

enum { TEXT_RECORDS_SHOWN = 20 };

struct text {
    struct buffer out;
    bool colour;
    size_t top;           /* records shown of each list */
    size_t top_survivors; /* the same for survivors; 0 for `top` */
    const char *see_rest; /* how to see the others */
};

enum text_style { TEXT_PLAIN, TEXT_ALARM, TEXT_STRONG, TEXT_FAINT, TEXT_PLACE };

/* Holds until the next call. */
void text_style(struct text *text, enum text_style style);
/* "12,345" */
void text_number(struct text *text, uint64_t number);
/* "1 block", "2,000 blocks" */
void text_count(struct text *text, uint64_t number, const char *noun);
/* "4,096 bytes in 2 blocks" */
void text_amount(struct text *text, uint64_t bytes, uint64_t blocks);
/* The function, or else "module+0x1234". */
void text_frame_name(struct buffer *out, const struct report_frame *frame);
void text_stack(struct text *text, const struct report_stack *stack);
/* The same for one of many. `written` starts empty, and saves reading a source file again for each. */
void text_stack_among(struct text *text, const struct report_stack *stack, struct table *written);
void text_list(struct text *text, const struct report *report, enum report_list list);
/* The summary line and, unless there is nothing more to say, a line about the process. */
void text_heading(struct text *text, const struct report *report);
void text_hints(struct text *text, const struct report *report);
void text_report(struct text *text, const struct report *report);

#endif
