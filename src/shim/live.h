/* live.h - the helper thread that writes live reports, for PHASE_SIGNAL, PHASE_INTERVAL and `phase mark`. */
#ifndef SHIM_LIVE_H
#define SHIM_LIVE_H

#include <stdbool.h>

/* At start-up and after fork. Does nothing unless one of the variables is set. */
void live_start(void);
/* Safe in a signal handler: these only record a request. */
void live_request_report(void);
void live_note_signal_taken(void);
/* The process is about to end with no exit check. The helper writes a report with `reason` as its message, and then
 * sends the process signal `number`, unless that is 0. False if there will be no report. */
bool live_request_last_report(const char *reason, int number);
/* Waits for that report, for a bounded time. Safe in a signal handler, if the thread holds no lock of ours. */
void live_await_last_report(void);
/* The process is exiting. */
void live_stop_reporting(void);
/* Ends the thread. False if there was none, or another caller is ending it. */
bool live_stop_listening(void);

#endif
