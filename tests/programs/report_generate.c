/* Writes a JSON report with as many leak records as its first argument says. Each has its own stack of 16 frames, and
 * record N has N + 1 blocks of 8 bytes. */
#include <stdio.h>
#include <stdlib.h>

enum { DEPTH = 16, PHASES = 7 };

static void put_frame(long function, long line)
{
    printf("{\"function\":\"step_%ld\",\"file\":\"/src/app/unit_%ld.c\",\"line\":%ld,\"module\":\"/src/app/app\","
           "\"build_id\":\"0123456789abcdef0123456789abcdef01234567\",\"offset\":%ld},",
           function, function % 100, line, 4096 + 64 * function + line);
}

int main(int argc, char **argv)
{
    long records = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    printf("{\"version\":1,\"event\":\"exit\",\"pid\":7,\"time\":1800000000,\"program\":\"app\",\"leaks\":[");
    for (long record = 0; record < records; record++) {
        printf("%s{\"blocks\":%ld,\"bytes\":%ld,\"phase\":\"stage %ld\",\"stack\":[", record ? "," : "", record + 1,
               8 * (record + 1), record % PHASES);
        /* Each caller has two callees, so the stacks form a tree. */
        for (long level = 0; level < DEPTH - 1; level++)
            put_frame((record >> level) * DEPTH + level, 10 + level);
        printf("{\"function\":\"main\",\"file\":\"/src/app/main.c\",\"line\":5,\"module\":\"/src/app/app\"}]}");
    }
    puts("],\"survivors\":[]}");
    return 0;
}
