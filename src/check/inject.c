#include "check/inject.h"

#include "check/fault.h"
#include "stack/origin.h"

#include <inttypes.h>

struct injection injection;

bool inject_failure(size_t size, uint32_t origin, struct caller caller)
{
    static uint64_t counted;
    if (injection.by_stack && !origin_first_time(origin, SEEN_ALLOCATING))
        return false;
    uint64_t number = FETCH_ADD(counted, 1) + 1;
    if (number < injection.first || number > injection.last ||
        scramble(scramble(injection.seed) + number) % 1000000 >= injection.per_million)
        return false;
    /* Once a stack: a program that retries would otherwise write without end. */
    if (origin_first_time(origin, SEEN_FAILING)) {
        struct fault fault = {.event = REPORT_INJECTED_FAILURE, .block.size = size, .caller = caller};
        fault_report(&fault, "%s %" PRIu64 " fails on purpose; PHASE_FAIL=%s%" PRIu64 " fails it alone",
                     injection.by_stack ? "the first allocation from stack" : "allocation", number,
                     injection.by_stack ? "stack:" : "", number);
    }
    return true;
}
