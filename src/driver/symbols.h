/* The Driver API functions that cudrv calls are listed once, in the public header. The table, the
 * loader, the CPU device, the stand-in and the checks against NVIDIA's headers come from that. */
#pragma once

#include "cudrv_driver.h"

#define DRIVER_SYMBOLS CUDRV_DRIVER_FUNCTIONS
