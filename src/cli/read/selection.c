#include "cli/read/selection.h"

#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "report/elf_file.h"

enum { KEY_SUPPRESS = 256, KEY_ONLY, KEY_DEBUG_DIR };

/* A stripped program has the same build id as its debug file, so the one with DWARF wins. */
static void index_debug_file(struct table *debug_files, const char *path)
{
    struct elf_file elf;
    if (!elf_open(&elf, path))
        return;
    bool has_dwarf = elf_has_dwarf(&elf);
    if (elf.build_id[0] && (has_dwarf || elf_has_section(&elf, ".symtab"))) {
        char **known = cli_must(table_get(debug_files, elf.build_id, strlen(elf.build_id), sizeof *known));
        if (!*known || has_dwarf) {
            free(*known);
            *known = cli_format("%s", path);
        }
    }
    elf_close(&elf);
}

/* Files are known by the build id inside them, so any names and any layout will do. */
static void index_debug_folder(struct table *debug_files, char *folder)
{
    FTS *walk = fts_open((char *[]){folder, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!walk)
        cli_fail("--debug-dir %s: %s", folder, strerror(errno));
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_level == FTS_ROOTLEVEL && (entry->fts_info == FTS_NS || entry->fts_info == FTS_DNR))
            cli_fail("--debug-dir %s: %s", folder, strerror(entry->fts_errno));
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            index_debug_file(debug_files, entry->fts_path);
    }
    fts_close(walk);
}

static error_t parse(int key, char *value, struct argp_state *state)
{
    struct selection *selection = state->input;
    char error[2 * PATH_MAX];
    switch (key) {
    case ARGP_KEY_INIT:
        selection->filter = cli_must(report_filter_new());
        return 0;
    case KEY_SUPPRESS:
        if (!report_filter_suppress_file(selection->filter, value, error, sizeof error))
            cli_fail("%s", error);
        return 0;
    case KEY_ONLY:
        return report_filter_only(selection->filter, value) ? 0 : ENOMEM;
    case KEY_DEBUG_DIR:
        if (!selection->debug_files.store)
            selection->debug_files.store = cli_must(report_new(REPORT_NOTICE, &(struct report_process){0}));
        index_debug_folder(&selection->debug_files.paths, value);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp selection_argp = {
    .options =
        (const struct argp_option[]){
            {"suppress", KEY_SUPPRESS, "FILE", 0, "Leave out what FILE's leak:pattern lines match", 0},
            {"only", KEY_ONLY, "PATTERNS", 0, "Keep only records whose program, module, file or function matches", 0},
            {"debug-dir", KEY_DEBUG_DIR, "FOLDER", 0, "Name frames from the debug files in FOLDER, by build id", 0},
            {0}},
    .parser = parse,
};

struct gathering selection_gathering(struct selection *selection)
{
    return (struct gathering){.filter = selection->filter,
                              .debug_files = selection->debug_files.store ? &selection->debug_files : NULL};
}

void selection_free(struct selection *selection)
{
    for (char **path = table_first(&selection->debug_files.paths); path; path = table_next(path))
        free(*path);
    table_clear(&selection->debug_files.paths);
    symbolize_forget(&selection->debug_files);
    report_free(selection->debug_files.store);
    report_filter_free(selection->filter);
}
