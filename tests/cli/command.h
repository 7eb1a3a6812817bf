/* Runs the `cudrv` command as a user would, and keeps what it printed. */
#pragma once

#include "support/process.h"

#define CUDRV_FED(input, ...) run_program(input, (const char *[]){CUDRV_COMMAND, __VA_ARGS__, NULL})
#define CUDRV(...) CUDRV_FED("", __VA_ARGS__)
