/* The shape of an operation's result, from those of its inputs. */
#pragma once

#include "cpu/compile/passes.h"

value_shape shape_of_result(const ir_builder *builder, const value_shape *shapes, const ir_op *op);
bool same_shape(const value_shape *a, const value_shape *b);
