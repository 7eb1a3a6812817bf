/* The CPU device, as a provider of the function table. Its one device has ordinal 0. */
#pragma once

#include "driver/table.h"

extern const driver_table cpu_table;
extern const driver_extras cpu_extras;
