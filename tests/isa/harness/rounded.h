/* Correctly rounded float results, from the host's own IEEE 754 arithmetic. */
#pragma once

#include "form.h"

rounding rounding_of(const trial *t);

/* The bits of `value` in the result's type, after the form's rounding, .ftz, .sat, .relu and
 * .satfinite. */
wide finished(const trial *t, double value);

/* Likewise for the infinitely precise value of one operation on doubles. */
wide rounded_once(const trial *t, double (*operation)(const trial *));

/* min or max, as the form says: a NaN loses unless `nan_wins`, and -0 is less than +0. */
double float_extreme(const trial *t, double x, double y, bool nan_wins);
