/* snapshot.h - takes a census, pausing the program's other threads for as short a time as it can. Own work only. */
#ifndef CHECK_SCAN_SNAPSHOT_H
#define CHECK_SCAN_SNAPSHOT_H

#include "check/scan/census.h"

void snapshot_census(struct census *census, const struct vantage *vantage, const struct census_request *request);

#endif
