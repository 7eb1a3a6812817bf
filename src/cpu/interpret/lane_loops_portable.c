#define LANE_LOOPS portable_lane_loops
#include "cpu/interpret/lane_loops_body.h"
