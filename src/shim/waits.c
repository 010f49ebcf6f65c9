/* The kernel does not say how much of these calls' time is left when a signal cuts them short. So we note when each
 * began, for resume.c. */
#include "check/scan/resume.h"
#include "shim/next.h"
#include "shim/signals.h"

#include <signal.h>
#include <sys/epoll.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): they are lists, and have their own */
#define TIMED(function, parameters, arguments, first) \
    DECLARE_NEXT(function)                            \
    EXPORT int function parameters                    \
    {                                                 \
        first;                                        \
        resume_begin_wait();                          \
        int result = NEXT(function) arguments;        \
        resume_end_wait();                            \
        return result;                                \
    }

/* clang-format off */
TIMED(epoll_wait, (int set, struct epoll_event *events, int count, int timeout), (set, events, count, timeout), )
TIMED(epoll_pwait, (int set, struct epoll_event *events, int count, int timeout, const sigset_t *mask),
      (set, events, count, timeout, mask), )
TIMED(epoll_pwait2, (int set, struct epoll_event *events, int count, const struct timespec *timeout, const sigset_t *mask),
      (set, events, count, timeout, mask), )
TIMED(sigtimedwait, (const sigset_t *set, siginfo_t *info, const struct timespec *timeout), (set, info, timeout),
      signals_note_awaited(set))
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */
