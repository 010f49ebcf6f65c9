/* Linked with libphase and made setuid by the test. Prints whether the kernel runs it as privileged. */
#include <sys/auxv.h>

#include "fixture.h"

int main(void)
{
    lose_block(100);
    scrub_stack();
    printf("secure: %lu\n", getauxval(AT_SECURE));
    return 0;
}
