/* A library loaded with RTLD_DEEPBIND releases memory with the free in libc. It
 * must be able to release blocks made by the program or by strdup(). */
#include "deepbind.h"

int main(void)
{
    alarm(40);
    static struct stream z;
    load_deep_bound_zlib(&z);

    z.release(NULL, strdup("made inside libc"));
    for (size_t size = 16; size <= 1 << 20; size *= 4)
        z.release(NULL, memset(malloc(size), 0xff, size));
}
