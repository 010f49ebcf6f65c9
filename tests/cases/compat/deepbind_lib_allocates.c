/* A library loaded with RTLD_DEEPBIND allocates with the malloc in libc. The
 * program must be able to resize and free the blocks that it hands over. */
#include "deepbind.h"

int main(void)
{
    alarm(40);
    static struct stream z;
    load_deep_bound_zlib(&z);

    for (unsigned size = 16; size <= 1 << 20; size *= 4) {
        free(z.allocate(NULL, 1, size));
        char *p = z.allocate(NULL, 1, size);
        if (!p || !(p = realloc(memcpy(p, "kept", sizeof "kept"), size * 2)) || strcmp(p, "kept") != 0)
            errx(1, "realloc lost a %u-byte block made by the library", size);
        free(p);
    }
}
