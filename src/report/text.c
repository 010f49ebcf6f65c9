/* text.c - a report for terminals: one line that says it all, then the evidence. */
#include "report/text.h"

#include <inttypes.h>

#include "report/escape.h"

enum { COMMAND_SHOWN = 200 };

void text_style(struct text *text, enum text_style style)
{
    static const char *const codes[] = {
        [TEXT_PLAIN] = "\033[0m",   [TEXT_ALARM] = "\033[0;1;31m", [TEXT_STRONG] = "\033[0;1m",
        [TEXT_FAINT] = "\033[0;2m", [TEXT_PLACE] = "\033[0;1;36m",
    };
    if (text->colour)
        buffer_put(&text->out, codes[style]);
}

static void put(struct text *text, const char *words)
{
    buffer_put(&text->out, words);
}

void text_number(struct text *text, uint64_t number)
{
    uint64_t scale = 1;
    while (number / scale >= 1000)
        scale *= 1000;
    buffer_format(&text->out, "%" PRIu64, number / scale);
    while ((scale /= 1000) > 0)
        buffer_format(&text->out, ",%03" PRIu64, number / scale % 1000);
}

void text_count(struct text *text, uint64_t number, const char *noun)
{
    text_number(text, number);
    buffer_format(&text->out, " %s%s", noun, number == 1 ? "" : "s");
}

void text_amount(struct text *text, uint64_t bytes, uint64_t blocks)
{
    text_count(text, bytes, "byte");
    put(text, " in ");
    text_count(text, blocks, "block");
}

static void put_change(struct text *text, int64_t change, const char *noun)
{
    put(text, change < 0 ? "-" : "+");
    text_count(text, change < 0 ? -(uint64_t)change : (uint64_t)change, noun);
}

static void put_growth(struct text *text, const struct report_record *record)
{
    put(text, " (");
    if (!record->grown_bytes && !record->grown_blocks) {
        put(text, "no change");
    } else if ((uint64_t)record->grown_bytes == record->bytes && (uint64_t)record->grown_blocks == record->blocks) {
        put(text, "all new");
    } else {
        put_change(text, record->grown_bytes, "byte");
        put(text, ", ");
        put_change(text, record->grown_blocks, "block");
    }
    put(text, ")");
}

static void put_rounded_size(struct text *text, uint64_t bytes)
{
    if (bytes < 1024) {
        text_count(text, bytes, "byte");
        return;
    }
    const char *unit = "KMGTPE";
    for (; bytes >= (uint64_t)1024 * 1024; unit++)
        bytes /= 1024;
    uint64_t tenths = (bytes * 10 + 512) / 1024;
    buffer_format(&text->out, "%" PRIu64 ".%" PRIu64 " %ciB", tenths / 10, tenths % 10, *unit);
}

static unsigned days_in_month(unsigned year, unsigned month)
{
    static const unsigned days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month] + (month == 1 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

/* gmtime would take libc's time zone lock, and load the program's time zone for it. */
static void put_time(struct text *text, uint64_t seconds)
{
    enum { DAY = 24 * 60 * 60 };
    uint64_t day = seconds / DAY;
    unsigned months = 1970 * 12;
    for (; day >= days_in_month(months / 12, months % 12); months++)
        day -= days_in_month(months / 12, months % 12);
    unsigned second = (unsigned)(seconds % DAY);
    buffer_format(&text->out, "%u-%02u-%02u %02u:%02u:%02u UTC", months / 12, months % 12 + 1, (unsigned)day + 1,
                  second / 3600, second / 60 % 60, second % 60);
}

static void put_phase(struct text *text, const char *lead, const char *phase)
{
    if (!phase)
        return;
    buffer_format(&text->out, "%sphase \"", lead);
    escape_text(&text->out, phase);
    put(text, "\"");
}

static void put_record(struct text *text, enum report_list list, const struct report_record *record, size_t number)
{
    static const char *const titles[REPORT_LISTS] = {"Leak", "Survivor", "Usage", "Phase"};
    put(text, list != REPORT_PHASE_USAGE || number == 1 ? "\n" : "");
    text_style(text, TEXT_STRONG);
    buffer_format(&text->out, "%s %zu: ", titles[list], number);
    text_amount(text, record->bytes, record->blocks);
    text_style(text, TEXT_PLAIN);
    put(text, list == REPORT_STACK_USAGE || list == REPORT_PHASE_USAGE ? " allocated" : "");
    if (list == REPORT_SURVIVORS || record->grown_bytes || record->grown_blocks)
        put_growth(text, record);
    if (record->indirect_blocks && record->indirect_blocks < record->blocks) {
        uint64_t direct = record->blocks - record->indirect_blocks;
        put(text, " (");
        text_number(text, direct);
        put(text, " lost directly, ");
        text_number(text, record->indirect_blocks);
        put(text, direct == 1 ? " through it)" : " through those)");
    }
    if (record->peak_bytes) {
        put(text, ", peak ");
        text_count(text, record->peak_bytes, "byte");
    }
    put(text, record->reachable ? ", still reachable" : "");
    put(text, list == REPORT_PHASE_USAGE && !record->phase ? ", outside every phase" : "");
    put_phase(text, ", in ", record->phase);
    put(text, "\n");
}

void text_list(struct text *text, const struct report *report, enum report_list list)
{
    const struct report_record *records = report_records(report, list);
    size_t count = report_count(report, list);
    size_t top = list == REPORT_SURVIVORS && text->top_survivors ? text->top_survivors : text->top;
    struct report_record rest = {0};
    struct table written = {0};
    for (size_t i = 0; i < count && i < top; i++) {
        put_record(text, list, &records[i], i + 1);
        if (list != REPORT_PHASE_USAGE)
            text_stack_among(text, records[i].stack, &written);
    }
    table_clear(&written);
    for (size_t i = top; i < count; i++)
        report_record_sum(&rest, &records[i]);
    if (count <= top)
        return;
    put(text, "\n... and ");
    text_number(text, count - top);
    put(text, " more, with ");
    text_amount(text, rest.bytes, rest.blocks);
    buffer_format(&text->out, ". To see all: %s\n", text->see_rest);
}

static void put_total(struct text *text, const struct report *report, enum report_list list, const char *verb)
{
    struct report_record total = report_total(report, list);
    text_amount(text, total.bytes, total.blocks);
    buffer_format(&text->out, " %s from ", verb);
    text_count(text, report_count(report, list), "place");
}

static bool lists_reachable_blocks(const struct report *report)
{
    for (size_t i = 0; i < report_count(report, REPORT_LEAKS); i++)
        if (report_records(report, REPORT_LEAKS)[i].reachable)
            return true;
    return false;
}

static void put_lists_summary(struct text *text, const struct report *report)
{
    put(text, report->event == REPORT_LIVE ? "live report: " : "");
    if (report_count(report, REPORT_LEAKS))
        put_total(text, report, REPORT_LEAKS, lists_reachable_blocks(report) ? "unfreed" : "leaked");
    else
        put(text, "no leaks");
    if (report->process.program) {
        put(text, " in ");
        escape_text(&text->out, report->process.program);
    }
    if (report->suppressed.blocks) {
        put(text, " (");
        text_amount(text, report->suppressed.bytes, report->suppressed.blocks);
        put(text, " suppressed)");
    }
    if (report_count(report, REPORT_SURVIVORS)) {
        put(text, "; ");
        put_total(text, report, REPORT_SURVIVORS, "surviving");
    }
}

static void put_fault_summary(struct text *text, const struct report *report)
{
    const struct report_fault *fault = &report->fault;
    put(text, report_event_words[report->event].title);
    if (fault->address)
        buffer_format(&text->out, " %s 0x%" PRIx64, report->event <= REPORT_UNDERFLOW ? "of" : "at", fault->address);
    if (!fault->size && !fault->phase)
        return;
    put(text, " (");
    if (fault->size)
        text_count(text, fault->size, "byte");
    put_phase(text, fault->size ? ", from " : "", fault->phase);
    put(text, ")");
}

static void put_summary(struct text *text, const struct report *report)
{
    bool is_fault = report_is_fault(report->event);
    text_style(text, is_fault || report_count(report, REPORT_LEAKS) ? TEXT_ALARM : TEXT_STRONG);
    put(text, "libphase");
    if (report->process.pid)
        buffer_format(&text->out, "[%d]", report->process.pid);
    put(text, ": ");
    if (is_fault) {
        put_fault_summary(text, report);
    } else if (report_has_lists(report->event)) {
        put_lists_summary(text, report);
    } else if (report->event == REPORT_UNCHECKED) {
        escape_text(&text->out, report->process.program ? report->process.program : "the program");
        put(text, " went unchecked");
    }
    put(text, report->message && report->event != REPORT_NOTICE ? ": " : "");
    escape_text(&text->out, report->message);
    text_style(text, TEXT_PLAIN);
    put(text, "\n");
}

static void put_process(struct text *text, const struct report_process *process)
{
    if (!process->pid)
        return;
    text_style(text, TEXT_FAINT);
    put(text, "  ");
    escape_text_up_to(&text->out, process->command, COMMAND_SHOWN);
    put(text, process->command ? " | " : "");
    if (process->time) {
        put_time(text, (uint64_t)process->time);
        put(text, " | ");
    }
    put(text, "live ");
    put_rounded_size(text, process->live_bytes);
    put(text, ", resident ");
    put_rounded_size(text, process->resident_bytes);
    text_style(text, TEXT_PLAIN);
    put(text, "\n");
}

static void put_titled_stack(struct text *text, const char *title, const struct report_stack *stack)
{
    if (!stack)
        return;
    put(text, "\n");
    text_style(text, TEXT_STRONG);
    buffer_format(&text->out, "%s:", title);
    text_style(text, TEXT_PLAIN);
    put(text, "\n");
    text_stack(text, stack);
}

static bool has_body(const struct report *report)
{
    bool any = report_is_fault(report->event) || report->event == REPORT_LIVE;
    for (enum report_list list = 0; list < REPORT_LISTS; list++)
        any |= report_count(report, list) > 0;
    return any;
}

void text_heading(struct text *text, const struct report *report)
{
    put_summary(text, report);
    if (has_body(report))
        put_process(text, &report->process);
}

void text_hints(struct text *text, const struct report *report)
{
    for (const void *hint = table_first(&report->hints); hint; hint = table_next(hint)) {
        put(text, "hint: ");
        escape_text(&text->out, table_key(hint));
        put(text, "\n");
    }
}

void text_report(struct text *text, const struct report *report)
{
    if (report->event == REPORT_START)
        return;
    text_heading(text, report);
    if (report_is_fault(report->event)) {
        bool is_free = report->event <= REPORT_MISMATCHED_FREE;
        put_titled_stack(text, report_event_words[report->event].here, report->fault.stack);
        put_titled_stack(text, is_free ? "first freed here" : "freed here", report->fault.freed);
        put_titled_stack(text, "allocated here", report->fault.allocated);
    }
    for (enum report_list list = 0; list < REPORT_LISTS; list++)
        text_list(text, report, list);
    put(text, has_body(report) && table_count(&report->hints) ? "\n" : "");
    text_hints(text, report);
}

char *report_render_text(const struct report *report, bool colour, size_t *length)
{
    if (!report)
        return NULL;
    struct text text = {
        .colour = colour,
        .top = TEXT_RECORDS_SHOWN,
        .see_rest = "set PHASE_FORMAT=json PHASE_REPORT=FILE, then run `phase report --top=all FILE`",
    };
    text_report(&text, report);
    return buffer_take(&text.out, length);
}
