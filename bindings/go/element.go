package cudrv

import (
	"math"
	"reflect"
	"unsafe"
)

// checkPlain refuses a type that a device cannot hold.
func checkPlain(t reflect.Type) error {
	if hasPointers(t) {
		return errorf(ErrInvalidArgument, "%v holds Go pointers, which mean nothing to a device; "+
			"use numbers, and arrays and structs of them", t)
	}
	if t.Size() == 0 {
		return errorf(ErrInvalidArgument, "%v has a size of zero", t)
	}
	return nil
}

func hasPointers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return t.Len() > 0 && hasPointers(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if hasPointers(t.Field(i).Type) {
				return true
			}
		}
		return false
	case reflect.Chan, reflect.Func, reflect.Interface, reflect.Map, reflect.Pointer, reflect.Slice,
		reflect.String, reflect.UnsafePointer:
		return true
	}
	return false
}

func sizeOf[T any]() int {
	var element T
	return int(unsafe.Sizeof(element))
}

// bytesOf converts a number of elements to bytes. One that is negative or overflows is out of any
// buffer's range.
func bytesOf[T any](n *narrower, what string, elements int) uint64 {
	if (elements < 0 || elements > math.MaxInt/max(sizeOf[T](), 1)) && n.err == nil {
		n.err = errorf(ErrOutOfRange, "%s is %d, which is outside any buffer of %v",
			what, elements, reflect.TypeFor[T]())
	}
	return uint64(elements * sizeOf[T]())
}
