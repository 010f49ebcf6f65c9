/* An ordinary program with a leak on an error path. scripts/demo runs it under libphase. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int print_setting(const char *line)
{
    char *name = strdup(line);
    char *equals = name ? strchr(name, '=') : NULL;
    if (!equals)
        return -1; /* NOLINT(clang-analyzer-unix.Malloc): the leak */
    *equals = '\0';
    printf("%s is %s\n", name, equals + 1);
    free(name);
    return 0;
}

int main(void)
{
    const char *lines[] = {"colour=blue", "a line with no value", "size=3", "another one", "depth=16"};
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++)
        if (print_setting(lines[i]) != 0)
            printf("skipped line %zu\n", i + 1);
    return 0;
}
