/* Hands PTX to a device's compiler. */
#pragma once

#include "api/context.h"
#include "ptx/outline.h"

/* Loads clean text into the current context. May lower the text's .version in place. */
cudrv_status jit_load(context *owner, char *text, const ptx_outline *outline, CUmodule *out,
                      cudrv_error *error);
