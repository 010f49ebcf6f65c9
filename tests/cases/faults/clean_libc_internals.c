/* expect: clean */
/* Uses libc features that keep heap blocks until exit: stdio buffers, locale,
   getpwuid, time zone, setenv, an open dlopen handle and a dlerror string. */
#include <dlfcn.h>
#include <locale.h>
#include <pwd.h>
#include <time.h>

#include "fixture.h"

NOINLINE void use_libc(void)
{
    time_t epoch = 0;
    setlocale(LC_ALL, "C.UTF-8");
    setenv("FAULTS_EXAMPLE", "1", 1);
    printf("user known: %d\n", getpwuid(getuid()) != NULL);
    printf("year: %d\n", 1900 + localtime(&epoch)->tm_year);
    printf("library loaded: %d\n", dlopen("libresolv.so.2", RTLD_NOW | RTLD_GLOBAL) != NULL);
    if (!dlopen("libdoes-not-exist.so", RTLD_NOW))
        printf("error set: %d\n", dlerror() != NULL);
}

int main(void)
{
    use_libc();
    scrub_stack();
    return 0;
}
