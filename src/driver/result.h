/* What a CUresult means, as a status and in words. */
#pragma once

#include "driver/table.h"

typedef struct {
    CUresult result;
    cudrv_status status;
    const char *name, *meaning;
} known_result;

/* NULL for a result that is not in our list. */
const known_result *find_known_result(CUresult result);

cudrv_status result_status(CUresult result);

/* Adds "meaning (NAME, number)". `table` is asked about a result that is not in our list. */
void result_describe(const driver_table *table, CUresult result, text_buffer *out);

/* As `fail`, for a driver call that gave `result` while `doing` something. */
cudrv_status result_fail(const driver_table *table, CUresult result, const char *doing,
                         cudrv_error *error);

/* Notes the CUresult behind a record that `fail` has written. */
void result_blame(cudrv_error *error, CUresult result);
