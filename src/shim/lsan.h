/* lsan.h - LeakSanitizer's interface, for programs that look it up. */
#ifndef SHIM_LSAN_H
#define SHIM_LSAN_H

#include "os/base.h"

/* Asks the program for its built-in suppressions. False if it has turned checking off. */
bool lsan_prepare_check(void);

#endif
