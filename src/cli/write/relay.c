#include "cli/write/relay.h"

#include <errno.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/write/output.h"
#include "cli/write/view.h"
#include "os/report_file.h"
#include "os/sys.h"

void relay_report(struct options *options, size_t top, const struct report *report)
{
    if (!options->report[0] && options->format == FORMAT_TEXT)
        return;
    struct text text = view_new_text(top, -1);
    if (options->format == FORMAT_JSON)
        view_put_json(&text.out, report);
    else
        text_report(&text, report);
    if (!options->report[0] || text.out.length == 0) {
        output_write(STDERR_FILENO, &text.out);
        return;
    }
    char path[PATH_MAX];
    const struct report_process *process = &report->process;
    int file = report_file_open(path, options->report, process->pid,
                                process->program ? basename(process->program) : "unknown");
    int error = file < 0 ? file : text.out.failed ? -ENOMEM : sys_write_all(file, text.out.bytes, text.out.length);
    if (error) {
        cli_say("cannot write %s: %s; reports go to standard error", path, report_file_error(error));
        options->report[0] = '\0';
        options->format = FORMAT_TEXT;
    }
    sys_close(file);
    buffer_free(&text.out);
}
