/* A server that answers each line of its input. It remembers every request, so it grows with nothing lost. */
#include "fixture.h"

struct session {
    struct session *next;
    char request[248];
};

static struct session *sessions;
static void *volatile settings;

static NOINLINE void load_settings(void)
{
    settings = malloc(100000);
    CHECK(settings);
}

static NOINLINE void remember_session(const char *request)
{
    struct session *session = malloc(sizeof *session);
    CHECK(session);
    snprintf(session->request, sizeof session->request, "%s", request);
    session->next = sessions;
    sessions = session;
}

int main(void)
{
    load_settings();
    setlinebuf(stdout);
    printf("%d\n", getpid());
    for (char request[100]; fgets(request, sizeof request, stdin);) {
        char *reply = strdup(request);
        remember_session(request);
        printf("served %s", reply);
        free(reply);
    }
    return 0;
}
