/* process.h - following the process through fork and exit. */
#ifndef SHIM_PROCESS_H
#define SHIM_PROCESS_H

#include "check/own.h"

void process_start(void);
/* The check at exit, made now and only once. True if it reported anything that should fail a test. */
bool process_check(const struct vantage *vantage);

#endif
