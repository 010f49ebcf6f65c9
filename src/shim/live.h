/* live.h - the helper thread that writes live reports, for PHASE_SIGNAL, PHASE_INTERVAL and `phase mark`. */
#ifndef SHIM_LIVE_H
#define SHIM_LIVE_H

/* At start-up and after fork. Does nothing unless one of the variables is set. */
void live_start(void);
/* Safe in a signal handler: these only record a request. */
void live_request_report(void);
void live_note_signal_taken(void);
/* The process is exiting. */
void live_stop_reporting(void);
/* Ends the thread. */
void live_stop_listening(void);

#endif
