/* leaks.h - the report at exit, and live reports. */
#ifndef CHECK_LEAKS_H
#define CHECK_LEAKS_H

#include "check/own.h"

struct leak_check {
    const struct vantage *vantage;
    bool at_exit;
    bool only_if_leaks;  /* write nothing when there is nothing wrong */
    const char *message; /* may be NULL */
    /* Also gets the report, as JSON; may be NULL. */
    void (*copy_to)(const char *text, size_t length, void *argument);
    void *argument;
    long leaks; /* the result: how many records were reported, or -1 when there was no check */
};

void leaks_check(struct leak_check *check);

/* Once any phase has a name, the report at exit lists survivors. */
extern HIDDEN bool leaks_phases_in_use;

void leaks_before_fork(void);
void leaks_after_fork_in_child(bool had_other_threads);

#endif
