/* text_stack.c - a stack for terminals. The user's own frame is marked, and quoted from the source. */
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "report/elf_file.h"
#include "report/escape.h"
#include "report/text.h"

enum { FUNCTION_SHOWN = 160, SOURCE_SHOWN = 110, SOURCE_FILE_MAX = 16 << 20, REPEATS_SHOWN = 2 };

static void put_address(struct buffer *out, const struct report_frame *frame)
{
    if (frame->module) {
        escape_text(out, basename(frame->module));
        buffer_put(out, "+");
    }
    buffer_format(out, "0x%" PRIx64, frame->offset);
}

void text_frame_name(struct buffer *out, const struct report_frame *frame)
{
    if (frame->function)
        escape_text(out, frame->function);
    else
        put_address(out, frame);
}

static void put_frame(struct text *text, const struct report_frame *frame, bool marked)
{
    enum text_style style = report_frame_is_own(frame) ? TEXT_PLAIN : TEXT_FAINT;
    text_style(text, marked ? TEXT_STRONG : style);
    buffer_put(&text->out, marked ? "  > " : "    ");
    if (frame->function) {
        escape_text_up_to(&text->out, frame->function, FUNCTION_SHOWN);
        buffer_put(&text->out, frame->file ? " at " : " in ");
    }
    text_style(text, marked ? TEXT_PLACE : style);
    if (frame->file)
        escape_text(&text->out, frame->file);
    else
        put_address(&text->out, frame);
    if (frame->file && frame->line)
        buffer_format(&text->out, ":%" PRIu32, frame->line);
    text_style(text, TEXT_FAINT);
    buffer_put(&text->out, frame->inlined ? " (inlined)" : "");
    buffer_put(&text->out, frame->unloaded ? " (unloaded module)" : "");
    text_style(text, TEXT_PLAIN);
    buffer_put(&text->out, "\n");
}

/* A source that was edited after the build would show the wrong line, and so would a later build's. */
static bool source_is_current(const struct report_frame *frame)
{
    struct stat source;
    struct stat module;
    struct elf_file elf;
    if (!frame->file || frame->file[0] != '/' || stat(frame->file, &source) != 0 || !S_ISREG(source.st_mode) ||
        source.st_size == 0 || !elf_open(&elf, frame->module))
        return false;
    bool is_current = strcmp(elf.build_id, frame->build_id ? frame->build_id : "") == 0 &&
                      fstat(elf.descriptor, &module) == 0 && source.st_mtime <= module.st_mtime;
    elf_close(&elf);
    return is_current;
}

static void put_source_line(struct buffer *out, const struct report_frame *frame)
{
    struct buffer source = {0};
    char *line = NULL;
    if (frame->line && source_is_current(frame) && buffer_add_file(&source, frame->file, SOURCE_FILE_MAX))
        line = source.bytes;
    for (uint32_t number = 1; line && number < frame->line; number++)
        if ((line = strchr(line, '\n')))
            line++;
    if (line) {
        line += strspn(line, " \t");
        line[strcspn(line, "\r\n")] = '\0';
        for (char *tab = line; (tab = strchr(tab, '\t'));)
            *tab = ' ';
        buffer_format(out, "    %6" PRIu32 " | ", frame->line);
        escape_text_up_to(out, line, SOURCE_SHOWN);
        buffer_put(out, "\n");
    }
    buffer_free(&source);
}

static void put_own_frame(struct text *text, const struct report_frame *frame, struct table *written)
{
    struct buffer_part *part = table_get(written, &frame, sizeof(void *), sizeof *part);
    if (buffer_repeat(&text->out, part))
        return;
    put_frame(text, frame, true);
    put_source_line(&text->out, frame);
    buffer_end_part(&text->out, part);
}

/* How many frames from `first` are templates of the C++ library that only another of them called. */
static size_t count_templates(const struct report_stack *stack, size_t first, size_t depth)
{
    size_t end = first;
    while (end < depth && report_frame_is_cxx_library(stack->frames[end]))
        end++;
    return end > first ? end - first - 1 : 0;
}

void text_stack_among(struct text *text, const struct report_stack *stack, struct table *written)
{
    size_t depth = report_depth_to_entry(stack);
    if (depth == 0) {
        buffer_put(&text->out, "    (no stack was recorded)\n");
        return;
    }
    const struct report_frame *own = report_own_frame(stack);
    for (size_t i = 0; i < depth; i++) {
        size_t templates = count_templates(stack, i, depth);
        if (templates > 1) {
            text_style(text, TEXT_FAINT);
            buffer_format(&text->out, "    ... %zu frames inside the C++ library", templates);
            text_style(text, TEXT_PLAIN);
            buffer_put(&text->out, "\n");
            i += templates;
        }
        const struct report_frame *frame = stack->frames[i];
        if (frame == own) {
            put_own_frame(text, frame, written);
            own = NULL;
        } else {
            put_frame(text, frame, false);
        }
        size_t repeats = 0;
        while (i + repeats + 1 < depth && stack->frames[i + repeats + 1] == frame)
            repeats++;
        if (repeats > REPEATS_SHOWN) {
            buffer_format(&text->out, "    ... the same frame %zu more times\n", repeats);
            i += repeats;
        }
    }
    if (report_misses_entry(stack))
        buffer_put(&text->out, "    ... stack cut short; a larger PHASE_STACKS keeps more frames\n");
}

void text_stack(struct text *text, const struct report_stack *stack)
{
    struct table written = {0};
    text_stack_among(text, stack, &written);
    table_clear(&written);
}
