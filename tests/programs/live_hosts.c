/* Programs that know nothing of libphase, to be watched while they run. Each writes its pid to the file "ready". */
#include "fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

static void say_ready(void)
{
    FILE *file = fopen("ready", "a");
    CHECK(file && fprintf(file, "%d\n", getpid()) > 0 && fclose(file) == 0);
}

/* A wait that is cut short fails the test. A test that dies leaves nothing running for long. */
static void stay_idle(void)
{
    alarm(60);
    pause();
    errx(1, "pause returned");
}

static void idle(void)
{
    lose_block(100);
    scrub_stack();
    say_ready();
    stay_idle();
}

static void blocks_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGALRM);
    sigprocmask(SIG_BLOCK, &all, NULL);
    idle();
}

struct entry {
    struct entry *next;
    char text[120];
};

static struct entry *volatile cache, *volatile table;

static NOINLINE void add_to_cache(void)
{
    struct entry *entry = calloc(1, sizeof *entry);
    entry->next = cache;
    cache = entry;
}

static NOINLINE void load_table(void)
{
    table = calloc(10000, sizeof *table);
}

static NOINLINE void log_request(void)
{
    lose_block(40);
}

/* Answers each line with a line. Its table is large but steady, its cache grows, and its logging leaks. */
static void server(void)
{
    load_table();
    say_ready();
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        free(strdup(line));
        add_to_cache();
        log_request();
        scrub_stack();
        CHECK(puts("done") >= 0 && fflush(stdout) == 0);
    }
}

static void detach(void)
{
    pid_t child = fork();
    CHECK(child >= 0);
    if (child)
        _exit(0);
}

static NOINLINE void work(void)
{
    lose_block(200);
}

/* The classic steps, then two workers. The master and the workers all drop their privileges. */
static void real_daemon(void)
{
    enum { NOBODY = 65534 };
    lose_block(100);
    detach();
    CHECK(setsid() > 0);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    detach();
    closefrom(0);
    CHECK(open("/dev/null", O_RDWR) == 0 && dup(0) == 1 && dup(0) == 2);
    int ready = open("ready", O_WRONLY | O_APPEND | O_CREAT, 0600);
    CHECK(ready == 3 && chdir("/") == 0);
    bool is_worker = fork() == 0;
    is_worker = is_worker || fork() == 0;
    CHECK(geteuid() != 0 || (setgid(NOBODY) == 0 && setuid(NOBODY) == 0));
    if (is_worker)
        work();
    scrub_stack();
    dprintf(ready, "%d\n", getpid());
    stay_idle();
}

static void on_signal(int number)
{
    (void)number;
    CHECK(write(STDOUT_FILENO, "handled\n", 8) == 8); /* NOLINT(bugprone-signal-handler): only if it fails */
    _exit(0);
}

static void takes_signal(void)
{
    CHECK(signal(SIGUSR2, on_signal) == SIG_DFL);
    idle();
}

/* By a descriptor if there is an argument. */
static void waits_for_signal(void)
{
    sigset_t set;
    struct signalfd_siginfo info;
    int number = SIGUSR2;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    sigprocmask(SIG_BLOCK, &set, NULL);
    say_ready();
    if (scene_arguments[0])
        CHECK(read(signalfd(-1, &set, 0), &info, sizeof info) == sizeof info);
    else
        CHECK(sigwait(&set, &number) == 0);
    on_signal(number);
}

enum { WAIT_MS = 400 };

static struct timespec from_now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    long nanoseconds = time.tv_nsec + WAIT_MS * 1000000L;
    return (struct timespec){time.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

enum { TIMED_WAYS = 14, WAYS = 18 };

static int channel[2];
static unsigned timed_out;

static int with_timeout(int socket, int option, long milliseconds)
{
    struct timeval limit = {milliseconds / 1000, milliseconds % 1000 * 1000};
    CHECK(setsockopt(socket, SOL_SOCKET, option, &limit, sizeof limit) == 0);
    return socket;
}

/* A full socket that nothing arrives on. The kernel may count its timeout a tick short. */
static int stuck_socket(int option)
{
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    while (send(ends[0], "x", 1, MSG_DONTWAIT) == 1)
        continue;
    return with_timeout(ends[0], option, WAIT_MS + 20);
}

static bool wait_in_way(long way)
{
    struct timespec span = {0, WAIT_MS * 1000000L}, deadline = from_now(CLOCK_REALTIME);
    struct epoll_event event = {.events = EPOLLIN};
    struct pollfd readable = {channel[0], POLLIN, 0};
    sem_t semaphore;
    sigset_t none = {0};
    int set = epoll_create1(0);
    char byte;
    switch (way) {
    case 0:
        return nanosleep(&span, NULL) == 0;
    case 1:
        return clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &deadline, NULL) == 0;
    case 2:
        return poll(NULL, 0, WAIT_MS) == 0;
    case 3:
        return ppoll(NULL, 0, &span, NULL) == 0;
    case 4:
        return select(0, NULL, NULL, NULL, &(struct timeval){0, WAIT_MS * 1000L}) == 0 &&
               pselect(0, NULL, NULL, NULL, &span, &none) == 0;
    case 5:
        return sem_init(&semaphore, 0, 0) == 0 && sem_timedwait(&semaphore, &deadline) == -1 && errno == ETIMEDOUT;
    case 6: /* glibc then makes the call from another place */
        return pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL) == 0 && usleep(WAIT_MS * 1000) == 0;
    case 7:
        return epoll_wait(set, &event, 1, WAIT_MS) == 0;
    case 8:
        return epoll_pwait(set, &event, 1, WAIT_MS, &none) == 0;
    case 9:
        return epoll_pwait2(set, &event, 1, &span, NULL) == 0 || (errno == ENOSYS && wait_in_way(0));
    case 10:
        return sigtimedwait(&none, NULL, &span) == -1 && errno == EAGAIN;
    case 11:
        return read(stuck_socket(SO_RCVTIMEO), &byte, 1) == -1 && errno == EAGAIN;
    case 12:
        return recvfrom(stuck_socket(SO_RCVTIMEO), &byte, 1, 0, NULL, NULL) == -1 && errno == EAGAIN;
    case 13:
        return send(stuck_socket(SO_SNDTIMEO), "x", 1, 0) == -1 && errno == EAGAIN;
    /* These wait until the channel is closed. */
    case TIMED_WAYS:
        return read(channel[0], &byte, 1) == 0;
    case TIMED_WAYS + 1:
        return poll(&readable, 1, -1) == 1;
    case TIMED_WAYS + 2:
        return epoll_ctl(set, EPOLL_CTL_ADD, channel[0], &event) == 0 && epoll_wait(set, &event, 1, -1) == 1;
    default:
        return recv(with_timeout(channel[0], SO_RCVTIMEO, 600000), &byte, 1, 0) == 0;
    }
}

static void *wait_whole_time(void *way)
{
    struct timespec due = from_now(CLOCK_MONOTONIC), now;
    if (!wait_in_way((long)way))
        err(1, "wait %ld failed", (long)way);
    clock_gettime(CLOCK_MONOTONIC, &now);
    if ((long)way < TIMED_WAYS && (now.tv_sec - due.tv_sec) * 1000000000 + now.tv_nsec - due.tv_nsec < 0)
        errx(1, "wait %ld was cut short", (long)way);
    __atomic_fetch_add(&timed_out, 1, __ATOMIC_RELAXED);
    return NULL;
}

/* Waits in every way at once. With an argument, it also keeps sending each thread the signal until the times run out.
 */
static void waits(void)
{
    pthread_t threads[WAYS];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, channel) == 0);
    for (long way = 0; way < WAYS; way++)
        threads[way] = start_thread(wait_whole_time, (void *)way);
    while (__atomic_load_n(&timed_out, __ATOMIC_RELAXED) < TIMED_WAYS) {
        CHECK(usleep(WAIT_MS * 100) == 0);
        for (int way = 0; scene_arguments[0] && way < WAYS; way++)
            pthread_kill(threads[way], SIGUSR2);
    }
    close(channel[1]);
    for (int way = 0; way < WAYS; way++)
        pthread_join(threads[way], NULL);
}

static void *wait_by_raw_call(void *id)
{
    struct epoll_event event;
    int set = epoll_create1(0);
    __atomic_store_n((int *)id, gettid(), __ATOMIC_RELAXED);
    syscall(SYS_epoll_wait, set, &event, 1, 600000);
    abort();
}

static void await_its_sleep(const int *id)
{
    for (long number = -1; number != SYS_epoll_wait; usleep(1000)) {
        char path[64], text[32] = "";
        snprintf(path, sizeof path, "/proc/self/task/%d/syscall", __atomic_load_n(id, __ATOMIC_RELAXED));
        int file = open(path, O_RDONLY);
        number = read(file, text, sizeof text - 1) > 0 ? strtol(text, NULL, 10) : -1;
        close(file);
    }
}

static ssize_t flush_slowly(void *id, const char *text, size_t size)
{
    (void)text;
    await_its_sleep(id);
    return (ssize_t)size;
}

/* Streams are flushed after the check at exit, so the thread has time to see what the check did to its wait. */
static void exits_during_wait(void)
{
    static int id;
    start_thread(wait_by_raw_call, &id);
    await_its_sleep(&id);
    fputc('x', fopencookie(&id, "w", (cookie_io_functions_t){.write = flush_slowly}));
}

static void main_thread_ends(void)
{
    pthread_exit(NULL);
}

SCENES(SCENE(idle), SCENE(blocks_signals), SCENE(server), SCENE(real_daemon), SCENE(takes_signal),
       SCENE(waits_for_signal), SCENE(waits), SCENE(exits_during_wait), SCENE(main_thread_ends))
